// How a failing federation or cluster shows in the commands, Warnings and alarms.
import { mark, record } from "../../support/dns/builders.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import { expect, ingress, refusal } from "../../support/index.ts";
import { alarms, functions, ONE, TWO, test } from "./fleet.ts";

test("a record that others' weighted sets block fails a drain, status and doctor, until they are adopted", async ({
  fleet,
  clusters,
  cloud,
}) => {
  const [hub, second] = clusters;
  const zone = zoneAt(cloud.route53Endpoint, (await cloud.zones())[0].id);
  for (const [owner, address] of [
    ["blue", ONE],
    ["green", TWO],
  ]) {
    const sets = [record("old.example.com", "A", address), mark("a-old.example.com", owner, "ingress/default/old")];
    await zone.add(...sets.map((set) => ({ ...set, setId: owner, weight: 50 })));
  }
  await fleet.serve("old", { from: [hub, second] });
  await fleet.check(hub);
  const cause = /old.example.com.* belongs to the owner "blue"/;
  const [drain, status, doctor] = [
    await hub.cli(["cluster", "drain", "local-2"]),
    ...(await Promise.all([hub.cli(["status"]), hub.cli(["doctor", "--cluster", "local", "--json"])])),
  ];
  expect(drain).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/is not drained/) });
  expect([drain.stderr, status.stdout]).toEqual([expect.stringMatching(cause), expect.stringMatching(cause)]);
  expect([status.code, doctor.code, JSON.parse(doctor.stdout).broken.link]).toEqual([1, 1, "federation"]);
  expect(await alarms(cloud, "FederationFailing")).toContain("local");
  await expect(hub.warnings("forecaddie-options", hub.namespace)).toMention("does not fail over");

  await hub.setOptions({ dnsOwnerId: "blue" });
  await second.setOptions({ dnsOwnerId: "green" });
  await expect(fleet.addresses("old")).toBecome([ONE]);
  await cloud.idle();
  expect((await hub.cli(["cluster", "drain", "local-2"])).stdout).toContain('"local-2" is drained');
  await fleet.check(hub);
  await expect(hub.warnings("forecaddie-options", hub.namespace)).not.toMention("does not fail over");
});

test("two clusters with one owner id and different hosts fail status, with the cause", async ({ clusters, cloud }) => {
  const sharing = clusters.slice(0, 2);
  await Promise.all(sharing.map((cluster) => cluster.setOptions({ dnsOwnerId: "prod" })));
  for (const cluster of sharing) await cluster.apply(ingress(`of-${cluster.name}`, { "/": "web" }));
  await expect(cloud.invoke("sync-dns")).rejects.toThrow("already used");
  const stdout = expect.stringContaining('dnsOwnerId "prod" is already used by cluster');
  expect(await clusters[0].cli(["status"])).toMatchObject({ code: 1, stdout });
});

test("runs that keep failing show in status, with the cause", async ({ fleet, clusters: [hub], cloud }) => {
  await fleet.serve("failing");
  const recover = hub.proxy.intercept({ ...functions, path: /ingressdnsrecords$/ }, () => refusal(403));
  for (const _ of [1, 2]) await expect(fleet.check(hub)).rejects.toThrow("does not let us list IngressDNSRecords");
  const stdout = expect.stringMatching(/Federation is failing: .*federation.hub=true/);
  expect(await hub.cli(["status"])).toMatchObject({ code: 1, stdout });
  await expect(hub.warnings("forecaddie-options", hub.namespace)).toMention("Federation is failing");
  recover();
  await fleet.check(hub);
  expect((await cloud.invoke("inspect")).federation.faults).toEqual([]);
});

test("status shows the other clusters without waiting for a frozen one", async ({ clusters: [hub, second] }) => {
  second.process("apiserver").freeze();
  const { code, stdout } = await hub.cli(["status"]);
  expect(stdout).toMatch(/^local-3 .*\n +Config .*^local-2 +needs attention\n +Cluster +cannot be read: no answer/ms);
  expect(code).toBe(1);
});
