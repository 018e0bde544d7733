// A killed, a crash-looping and a frozen container of each kind, with the kubelet to put it right.
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { ingress } from "../support/builders.ts";
import { request } from "../support/http.ts";
import { rollApplication } from "./support/application.ts";
import { apply, cloud, kubectl } from "./support/cluster.ts";
import { assignAddress, caddyPods, explainFailure, forecaddie, install, uninstall } from "./support/installation.ts";
import { losingNothing, type Target } from "./support/load.ts";
import { Container, podsOf } from "./support/pods.ts";

let target: Target;
let first: Target;
let second: Target;
let forwarder: Container;

beforeAll(async () => {
  target = await install();
  await assignAddress();
  [first, second] = await caddyPods();
  forwarder = new Container((await podsOf("forwarder"))[0], "forwarder");
}, 300_000);
afterEach(explainFailure);
afterAll(uninstall);

const status = () => forecaddie("status");
const doctor = () => forecaddie("doctor");
const failing = (cause: RegExp) => ({ code: 1, text: expect.stringMatching(cause) });
const both = (name) => [first, second].map((pod) => new Container(pod, name));
const all = (recoveries) => Promise.all(recoveries.map((recovery) => recovery()));

/** Whether the next resync feeds the alarm. */
async function alarms(): Promise<boolean> {
  await cloud.forget();
  await cloud.resync();
  return (await cloud.metrics("NoPodServing")).length > 0;
}

/** Whether a new Ingress reaches both pods. */
async function expectChangesToFlow(name: string) {
  await apply(ingress(name, { "/": "web" }));
  for (const pod of [first, second])
    await expect.poll(async () => (await request(pod, `${name}.example.com/`)).status).toBe(200);
}

test("a killed sidecar and a killed forwarder cost no request", async () => {
  await losingNothing([target, first], async () => {
    await all([await new Container(first, "sidecar").signal("SIGKILL"), await forwarder.signal("SIGKILL")]);
  });
  await expectChangesToFlow("after-kill");
});

test("a frozen sidecar and a frozen forwarder are restarted, and a backend's pods can change meanwhile", async () => {
  await losingNothing([target, first], async () => {
    const sidecar = new Container(first, "sidecar");
    // The worst moment is in the middle of a liveness probe, which then freezes too.
    await expect.poll(() => sidecar.commands(), { interval: 100 }).toContain("sleep 1");
    const recoveries = [await sidecar.signal("SIGSTOP"), await forwarder.signal("SIGSTOP")];
    await rollApplication();
    await all(recoveries);
  });
  await expectChangesToFlow("after-freeze");
});

test("while a sidecar and the forwarder crash-loop, doctor names both, and a backend's pods can change", async () => {
  await losingNothing([target, first], async () => {
    const recoveries = await Promise.all([new Container(first, "sidecar").crashLoop(), forwarder.crashLoop()]);
    await rollApplication();
    await expect
      .poll(doctor)
      .toMatchObject(failing(/^(?=.*container sidecar has restarted)(?=.*container forwarder has restarted)/s));
    await all(recoveries);
  });
  await expectChangesToFlow("after-loop");
});

test("a killed Caddy gets its config back, and costs the other pod's clients nothing", async () => {
  await losingNothing(second, async () => all([await new Container(first, "caddy").signal("SIGKILL")]));
  await losingNothing([target, first], () => expect.poll(status).toMatchObject({ code: 0 }));
});

test("while both Caddys are frozen, status fails, and then they are restarted", async () => {
  const recoveries = await Promise.all(both("caddy").map((caddy) => caddy.signal("SIGSTOP")));
  await expect.poll(status).toMatchObject(failing(/No Caddy pod is serving/));
  await all(recoveries);
  expect(await kubectl("--namespace=forecaddie", "get", "events")).toContain("Container caddy failed liveness probe");
  await losingNothing([first, second], () => expect.poll(status).toMatchObject({ code: 0 }));
});

test("while both Caddys crash-loop, status and doctor give the cause, and the alarm's metric shows it", async () => {
  const recoveries = await Promise.all(both("caddy").map((caddy) => caddy.crashLoop()));
  await expect.poll(status).toMatchObject(failing(/CrashLoopBackOff/));
  await expect.poll(doctor).toMatchObject(failing(/container caddy has restarted.*Event on Pod/s));
  expect(await alarms()).toBe(true);
  await all(recoveries);
  await losingNothing([first, second], () => expect.poll(status).toMatchObject({ code: 0 }));
  await expect.poll(alarms).toBe(false);
});
