// When a cluster leaves DNS, when it returns, and when nothing must move.
import { DeleteParameterCommand, GetParameterCommand, PutParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { expect, probe, refusal } from "../../support/index.ts";
import { ALL, alarms, functions, ONE, setCaddyReady, THREE, TWO, test } from "./fleet.ts";

async function whileUnregistered(cloud, { name }, action) {
  const [ssm, Name] = [new SSMClient(cloud.clientConfig), `/forecaddie/local/clusters/${name}`];
  const { Value } = (await ssm.send(new GetParameterCommand({ Name }))).Parameter;
  await ssm.send(new DeleteParameterCommand({ Name }));
  await action().finally(() => ssm.send(new PutParameterCommand({ Name, Value })));
}

test("a stopped cluster leaves DNS after the delay, and returns", async ({ fleet, clusters, cloud }) => {
  const apiserver = clusters[1].process("apiserver");
  await fleet.serve("app");
  const stopped = Date.now();
  await apiserver.stop();
  await cloud.setTime({ timeScale: 20, schedule: true });
  await expect(fleet.addresses("app")).toBecome([ONE, THREE]);
  expect(Date.parse((await fleet.member("local-2")).since) - stopped).toBeGreaterThanOrEqual(8000);
  await expect(fleet.serving("app")).toBecome("local,local-3");
  expect((await fleet.status("app")).dns.map(({ cluster }) => cluster)).toEqual(["local", "local-3"]);

  apiserver.start();
  await clusters[1].plane.ready();
  await expect(fleet.addresses("app")).toBecome(ALL);
  await expect(fleet.serving("app")).toBecome("local,local-2,local-3");
});

test("traffic moves off a dead hub, and then off a cluster with no Caddy", async ({ fleet, clusters }) => {
  const [hub, second] = clusters;
  await fleet.serve("headless");
  await hub.process("apiserver").stop();
  await fleet.checkTwice(hub);
  expect(await fleet.addresses("headless")).toEqual([TWO, THREE]);
  await setCaddyReady(second, false);
  await fleet.checkTwice(second);
  expect(await fleet.addresses("headless")).toEqual([THREE]);

  const { stdout } = await second.cli(["status"]);
  expect(stdout).toContain("the API server does not answer");
  expect(stdout).toContain("Caddy has no ready pod");
});

test("blips move nothing", async ({ fleet, clusters: [, second] }) => {
  await fleet.serve("blip");
  const { since } = await fleet.member("local-2");
  for (const _ of [1, 2]) {
    const recover = second.proxy.intercept(functions, () => undefined);
    await fleet.check(second);
    expect(await fleet.member("local-2")).toMatchObject({ ready: true, verdict: "unreachable" });
    expect(await fleet.addresses("blip")).toEqual(ALL);
    await fleet.delaysPass();
    recover();
    await fleet.check(second);
  }
  expect(await fleet.member("local-2")).toMatchObject({ ready: true, verdict: "healthy", since });
});

test("a hanging cluster keeps its answer, and blocks no new record", async ({ fleet, clusters }) => {
  const [hub, second, third] = clusters;
  await fleet.serve("old");
  third.proxy.intercept({ ...functions, path: /endpointslices$/ }, () => new Promise(() => {}));
  await fleet.serve("new", { from: [hub, second] });
  expect(await fleet.serving("new")).toBe("local,local-2");
  const answers = { "default/old": { status: [{ ip: THREE }] } };
  expect(await fleet.member("local-3")).toMatchObject({ verdict: "unreachable", answers });
});

test("a refused credential raises an alarm and moves nothing", async ({ fleet, clusters: [, second], cloud }) => {
  await fleet.serve("refused");
  second.proxy.intercept(functions, () => refusal(401));
  await fleet.checkTwice();
  expect(await alarms(cloud, "CredentialRefused")).toEqual(["local-2", "local-2"]);
  expect(await fleet.addresses("refused")).toEqual(ALL);
  expect(await fleet.serving("refused")).toBe("local,local-2,local-3");
});

test("when no cluster looks ready, records stay and an alarm is raised", async ({ fleet, clusters, cloud }) => {
  await fleet.serve("open");
  for (const cluster of clusters) await setCaddyReady(cluster, false);
  await fleet.check();
  await fleet.delaysPass();
  for (const cluster of clusters.toReversed()) await fleet.check(cluster);
  expect(await fleet.addresses("open")).toEqual(ALL);
  expect(await fleet.serving("open")).toBe("local,local-2,local-3");
  expect(await alarms(cloud, "NoClusterReady")).toEqual(["local"]);
});

test("a cluster that leaves the fleet is forgotten, and waits when it joins", async ({ fleet, clusters, cloud }) => {
  const [hub, , third] = clusters;
  await fleet.serve("fleet");
  await whileUnregistered(cloud, third, async () => {
    await fleet.checkTwice(hub);
    expect(await fleet.addresses("fleet")).toEqual([ONE, TWO]);
    expect(await fleet.member("local-3")).toBeUndefined();
  });
  const joined = Date.now();
  await expect(probe(() => fleet.check(third).then(() => fleet.addresses("fleet")))).toBecome(ALL);
  expect(Date.parse((await fleet.member("local-3")).since) - joined).toBeGreaterThanOrEqual(2000);
});

test("with the hub out of the fleet, the others act on its stored state", async ({ fleet, clusters, cloud }) => {
  const [hub, second, third] = clusters;
  await fleet.serve("orphan", { from: [second, third] });
  await whileUnregistered(cloud, hub, async () => {
    await fleet.checkTwice(second);
    await fleet.edit("local-3", { drained: true });
    await fleet.check(second);
    expect(await fleet.addresses("orphan")).toEqual([TWO]);
  });
});

test("a drain lasts until it is undone, and spares a host's last cluster", async ({ fleet, clusters }) => {
  const [hub, second] = clusters;
  await fleet.serve("drained", { from: [hub, second] });
  expect((await hub.cli(["cluster", "drain", "local-2", "--dry-run"])).stdout).toContain(TWO);
  expect(await fleet.member("local-2")).toMatchObject({ drained: false });
  expect(await fleet.addresses("drained")).toEqual([ONE, TWO]);

  expect(await hub.cli(["cluster", "drain", "local-2"])).toMatchObject({ code: 0 });
  await fleet.check();
  expect(await fleet.addresses("drained")).toEqual([ONE]);
  expect((await hub.cli(["status"])).stdout).toMatch(/local-2.*drained/);
  const stderr = expect.stringContaining("No other ready cluster serves default/drained");
  expect(await hub.cli(["cluster", "drain", "local"])).toMatchObject({ code: 1, stderr });
  const stdout = expect.stringContaining(
    '"local" still gets the traffic of hosts that have no other cluster: drained.',
  );
  expect(await hub.cli(["cluster", "drain", "local", "--force"])).toMatchObject({ code: 0, stdout });
  expect(await fleet.member("local")).toMatchObject({ drained: true });
  expect(await fleet.addresses("drained")).toEqual([ONE]);
  expect(await hub.cli(["cluster", "undrain", "local"])).toMatchObject({ code: 0 });
  await expect(hub.invoke("federate", { cluster: "nowhere" })).rejects.toThrow("not in the fleet");

  expect(await hub.cli(["cluster", "undrain", "local-2"])).toMatchObject({ code: 0 });
  expect(await fleet.addresses("drained")).toEqual([ONE, TWO]);
});
