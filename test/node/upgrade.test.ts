// From the first release's chart and image, with its Caddy, to this checkout's, and back.
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, test } from "vitest";
import { NEWEST_CADDY } from "../../infra/tooling/catalog.mjs";
import { buildRelease, hasRelease } from "../support/release.ts";
import { buildProduct } from "./machine/images.ts";
import { upgrade } from "./support/chart.ts";
import { helm } from "./support/cluster.ts";
import {
  assignAddress,
  caddyPods,
  explainFailure,
  forecaddie,
  install,
  rolledOut,
  uninstall,
} from "./support/installation.ts";
import { losingNothing, type Target } from "./support/load.ts";

const OWNERSHIP = "each host belongs to one namespace";
/** The config changes on the way, and a reload can drop a connection that has sent nothing yet: see docs/traffic.md. */
const KINDS = ["keep-alive"];

const status = () => forecaddie("status");

async function expectImages(sidecar: string, caddy: string) {
  const tags = ({ spec }) => [...spec.initContainers, ...spec.containers].map(({ image }) => image.split(":")[1]);
  expect((await caddyPods()).map(tags)).toEqual(Array(2).fill([sidecar, `${caddy}-alpine`]));
}

describe.runIf(await hasRelease())("the first release", () => {
  let target: Target;
  afterEach(explainFailure);
  afterAll(uninstall);

  test("serves under today's functions", async () => {
    const release = await buildRelease();
    await buildProduct(release, "released");
    target = await install({ chart: join(release, "infra/chart"), flags: ["--set=image.tag=released"] });
    await assignAddress();
    await expectImages("released", "2.11.2");
    await expect.poll(status).toMatchObject({ code: 0, text: expect.stringContaining(OWNERSHIP) });
  });

  test("is upgraded with no request lost, which turns the new protections on", async () => {
    const work = async () => {
      await upgrade();
      await rolledOut();
      await expect.poll(status).toMatchObject({ code: 0, text: expect.not.stringContaining(OWNERSHIP) });
    };
    await losingNothing(target, work, KINDS);
    await expectImages("checkout", NEWEST_CADDY);
    await expect.poll(() => forecaddie("doctor")).toMatchObject({ code: 0 });
  });

  test("is rolled back to with no request lost", async () => {
    await losingNothing(target, () => helm("rollback", "forecaddie").then(rolledOut), KINDS);
    await expectImages("released", "2.11.2");
    await expect.poll(status).toMatchObject({ code: 0, text: expect.stringContaining(OWNERSHIP) });
  });
});
