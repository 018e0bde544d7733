import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PodTable } from "../../../../infra/sidecar/pods/pod-table.ts";
import { KubeError } from "../../../../shared/kube/errors.ts";
import { slice } from "../../../support/builders.ts";
import { memoryDirectory } from "../../../support/programs.ts";

const KEY = "0123456789ab";
const WEB = { namespace: "default", service: "web", port: 80, portName: "http", address: "10.96.0.1:80" };
const SYNCED = { type: "synced" };
const REFUSED = { type: "failed", error: new KubeError("Forbidden", 403) };
const ON_POD = `few,${KEY},8080,10.244.0.1`;

const web = (spec = {}) => ({
  metadata: { namespace: "default", name: "web" },
  spec: { clusterIP: "10.96.0.1", ports: [{ name: "http", port: 80, targetPort: "app" }], ...spec },
});
const webSlice = (ports = [{ name: "http", port: 8080 }]) => ({ ...slice("web", ["10.244.0.1"]), ports });

async function tableWith(backend = WEB, dir = memoryDirectory()) {
  const table = new PodTable(dir);
  table.view.putService(web());
  table.view.putSlice(webSlice());
  for (const kind of ["services", "slices"]) await table.watched(kind, undefined, SYNCED);
  table.use("host", { [KEY]: backend });
  table.offer();
  const changes = [];
  table.onChange((key) => changes.push(table.stateOf(key)));
  const filesIn = (folder) => (existsSync(join(dir, folder, KEY)) ? readdirSync(join(dir, folder, KEY)) : []);
  return { table, dir, changes, filesIn, stale: () => readdirSync(join(dir, "stale")) };
}

test("a backend stays while any owner uses it, and its changes are announced", async () => {
  const { table, changes, filesIn } = await tableWith();
  table.use("other", { [KEY]: { ...WEB } });
  table.use("host", {});
  expect([table.stateOf(KEY), filesIn("pods"), table.podsOf(KEY)]).toEqual([ON_POD, [ON_POD], ["10.244.0.1"]]);
  table.view.putSlice(webSlice());
  table.view.putSlice(slice("web", []));
  expect([changes, filesIn("pods")]).toEqual([["none"], ["none"]]);
  table.use("other", {});
  expect([table.stateOf(KEY), filesIn("pods"), table.podsOf(KEY)]).toEqual([undefined, [], undefined]);
  expect(() => table.use("host", { "../x": WEB })).toThrow(`"../x" is not a backend's key`);
});

test("a new worker removes the folder of the one before", async () => {
  const { table: earlier, dir } = await tableWith();
  const table = new PodTable(dir);
  await expect.poll(() => existsSync(earlier.directory)).toBe(false);
  expect(existsSync(table.directory)).toBe(true);
});

test("a namespace's pods are withdrawn when its watch is refused, or has failed for 30 s, until it is listed again", async () => {
  const dir = memoryDirectory();
  const table = new PodTable(dir);
  const offered = () => readdirSync(join(dir, "pods")).filter((name) => name.endsWith(":80"));
  for (const namespace of ["shop", "blog"]) {
    table.view.putSlice(slice("web", ["10.244.0.1"], { namespace }));
    await table.watched("slices", namespace, SYNCED);
  }
  await table.add({ "shop:80": "shop/web:http", "blog:80": "blog/web:http" });

  const unreachable = { type: "failed", error: new Error("ECONNREFUSED") };
  await table.watched("slices", "shop", REFUSED, 0);
  expect(offered()).toEqual(["blog:80"]);
  await table.watched("slices", "shop", SYNCED);
  for (const now of [60_000, 89_000]) await table.watched("slices", "shop", unreachable, now);
  expect(offered()).toEqual(["blog:80", "shop:80"]);
  await table.watched("slices", "shop", unreachable, 90_000);
  expect(offered()).toEqual(["blog:80"]);
});

test.for([WEB, { ...WEB, direct: true }])("a deleted Service's address stays out of use: %j", async (backend) => {
  const { table, dir, stale } = await tableWith(backend);
  table.view.deleteService(web());
  expect([table.stateOf(KEY), stale()]).toEqual(["none", [KEY]]);
  await table.watched("services", undefined, REFUSED);
  expect(table.stateOf(KEY)).toBe("none");

  const next = new PodTable(dir);
  next.use("host", { [KEY]: backend });
  expect(next.stateOf(KEY)).toBe("none");
  next.view.putService(web());
  await next.watched("services", undefined, SYNCED);
  expect([next.stateOf(KEY), stale()]).toEqual([backend.direct && "direct", []]);
});

test.for([
  ["another ClusterIP", { clusterIP: "10.96.0.2" }, `few,${KEY},80,10.96.0.2`],
  ["no ClusterIP", { clusterIP: "None" }, ON_POD],
  ["an ExternalName", { type: "ExternalName", externalName: "example.com", clusterIP: undefined }, "none"],
  ["other ports", { ports: [{ name: "http", port: 81 }] }, "none"],
])("a Service that comes back with %s is not dialled at its old address", async ([, spec, state]) => {
  const { table, stale } = await tableWith({ ...WEB, direct: true });
  table.view.putService(web(spec));
  expect([table.stateOf(KEY), stale()]).toEqual([state, [KEY]]);
});

test("a Service in a namespace that is not watched is not taken for a deleted one", async () => {
  const table = new PodTable(memoryDirectory());
  for (const kind of ["services", "slices"]) await table.watched(kind, "shop", SYNCED);
  table.use("host", { [KEY]: WEB });
  expect(table.stateOf(KEY)).toBeUndefined();
});

test.for(["Service", "slice"])("a port is renamed with no change of state, if the %s is seen first", async (first) => {
  const { table, changes } = await tableWith();
  const steps = [
    () => table.view.putService(web({ ports: [{ name: "web", port: 80, targetPort: "app" }] })),
    () => table.view.putSlice(webSlice([{ name: "web", port: 8080 }])),
  ];
  for (const step of first === "Service" ? steps : steps.reverse()) step();
  expect([changes, table.stateOf(KEY)]).toEqual([[], ON_POD]);
});

test("when two ports swap names, a rule keeps the number or follows the name, as it asked", async () => {
  const ports = [
    { name: "admin", port: 80, targetPort: 8080 },
    { name: "http", port: 81, targetPort: 9000 },
  ];
  for (const [backend, port] of [
    [WEB, 8080],
    [{ ...WEB, byName: true }, 9000],
  ]) {
    const { table } = await tableWith(backend);
    table.view.putSlice(
      webSlice([
        { name: "http", port: 8080 },
        { name: "admin", port: 9000 },
      ]),
    );
    table.view.putService(web({ selector: { app: "web" }, ports }));
    expect(table.stateOf(KEY)).toBe(`few,${KEY},${port},10.244.0.1`);
  }
});
