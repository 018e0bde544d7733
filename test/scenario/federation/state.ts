// Federation's table: an earlier release's, a lost one, and writers that race for it.
import { ingresses } from "../../../shared/kube/objects.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import { dnsRecord } from "../../support/federation.ts";
import { describe, expect, ingress, refusal } from "../../support/index.ts";
import released from "../../unit/fixtures/formats/dns-stack-1.json" with { type: "json" };
import { functions, ONE, setCaddyReady, THREE, test } from "./fleet.ts";

test("the released commit's table and zone are taken up as they are, and failover goes on", async ({
  fleet,
  clusters,
  cloud,
}) => {
  const [hub, second] = clusters;
  const zone = zoneAt(cloud.route53Endpoint, (await cloud.zones())[0].id);
  await cloud.idle();
  await cloud.setFaults({ dropEvent: 1 });
  await hub.apply(...["plain", "taken", "shop"].map((name) => ingress(name, { "/": "web" })));
  await second.apply(ingress("shop", { "/": "web" }));
  await hub.apply(dnsRecord("shop", { weights: "local=5", recordTTL: 30 }));
  await cloud.invoke("sync-status");
  await cloud.idle();
  await zone.change(await zone.records(), released.records);
  await fleet.loseTable();
  await fleet.restoreTable(released.items);
  const before = await zone.lines();
  expect((await cloud.invoke("inspect")).federation.records).toMatchObject([{ hosts: ["shop.example.com"] }]);

  await cloud.invoke("federate");
  const [outcome] = (await hub.invoke("sync-dns")).clusters;
  expect(outcome.summary).toBe("DNS: 7 hosts owned, 1 blocked, 1 federated, 6 to delete, held until --force");
  expect(await zone.lines()).toEqual(before);
  await setCaddyReady(second, false);
  await fleet.checkTwice(second);
  expect(await fleet.addresses("shop")).toEqual([ONE]);
  await hub.invoke("sync-dns", { force: true });
  expect(await zone.hosts()).toEqual(["plain", "shop", "taken"].map((name) => `${name}.example.com`));
});

describe("a lost table", () => {
  test("is rebuilt with no change in DNS, and failover goes on", async ({ fleet, clusters, cloud }) => {
    const [hub, second, third] = clusters;
    await fleet.serve("lost", { weights: "local=5" });
    const before = [await fleet.sets("lost.example.com"), await fleet.status("lost")];
    await fleet.loseTable();
    await cloud.forget();

    await cloud.invoke("sync-dns");
    await fleet.check(second, third);
    await fleet.check(hub);
    await cloud.resync();
    expect((await cloud.calls()).map(({ action }) => action)).not.toContain("route53:ChangeResourceRecordSets");
    expect([await fleet.sets("lost.example.com"), await fleet.status("lost")]).toEqual(before);
    expect((await second.invoke("sync-dns", { cluster: second.name })).clusters[0].problems).toEqual([]);

    await setCaddyReady(second, false);
    await fleet.checkTwice(second);
    expect(await fleet.addresses("lost")).toEqual([ONE, THREE]);
  });

  test("costs no host its records while the hub, or its only cluster, cannot be read", async ({ fleet, clusters }) => {
    const [hub, second] = clusters;
    await fleet.serve("only", { from: [second] });
    const before = await fleet.sets("only.example.com");
    const [hubReturns] = [hub, second].map(({ proxy }) => proxy.intercept(functions, () => refusal(401)));
    await fleet.loseTable();
    await expect(fleet.check(hub)).rejects.toThrow("401");
    hubReturns();
    await fleet.check(hub);
    expect(await fleet.member("local-2")).toMatchObject({ ready: false, verdict: "refused" });
    expect(await fleet.sets("only.example.com")).toEqual(before);
  });
});

test("a late writer never wins", async ({ fleet, clusters: [hub, second], cloud }) => {
  await fleet.serve("race");
  await cloud.setFaults({ dropEvent: 1 });
  const move = (ip) => {
    const status = { loadBalancer: { ingress: [{ ip }] } };
    return second.kube.patch(ingresses, ingress("race").metadata, { status }, { subresource: "status" });
  };
  /** Holds one run at a request while `meanwhile` and a second run go ahead. */
  async function overtake(cluster, held, meanwhile) {
    const late = fleet.check(cluster);
    const request = await held.arrived;
    await meanwhile();
    await fleet.check(cluster);
    held.release();
    await late;
    return request;
  }
  async function expectAddress(ip) {
    expect(await fleet.addresses("race")).toEqual([ONE, THREE, ip].sort());
    expect((await fleet.status("race")).dns[1].loadBalancer.ingress).toEqual([{ ip }]);
  }
  const reading = () => second.proxy.hold({ ...functions, path: /ingresses$/ }, "after");
  const writing = () => hub.proxy.hold({ ...functions, method: "PATCH", path: /ingressdnsrecords\/race\/status$/ });

  await move("192.0.2.1");
  await overtake(second, reading(), () => move("192.0.2.2"));
  await expectAddress("192.0.2.2");

  // Undone: the second run finds nothing to write.
  await move("192.0.2.3");
  await overtake(second, reading(), () => move("192.0.2.2"));
  await expectAddress("192.0.2.2");

  await move("192.0.2.4");
  expect(await overtake(second, writing(), () => move("192.0.2.5"))).toMatchObject({ status: 409 });
  await expectAddress("192.0.2.5");

  await move("192.0.2.6");
  await overtake(second, writing(), () => move("192.0.2.5"));
  await expectAddress("192.0.2.5");

  const listing = hub.proxy.hold({ ...functions, path: /ingressdnsrecords$/ }, "after");
  await hub.apply(dnsRecord("race", { recordTTL: 10 }));
  await overtake(hub, listing, () => hub.apply(dnsRecord("race", { recordTTL: 20 })));
  expect((await fleet.sets("race.example.com")).map(({ TTL }) => TTL)).toEqual([20, 20, 20]);
});
