// Traffic does not depend on AWS. New pods, rollouts and renewals without it are tested in ../traffic.
import { expect, ingress, service, test } from "../../support/index.ts";

test.for(["freeze", "stop"])("while AWS is gone (%s), only routing changes wait", async (fault, { cluster }) => {
  const [shop, old] = [ingress("shop", { "/": "web" }), ingress("old", { "/": "web" })];
  await cluster.apply(service("web", { pods: 2 }), shop, old);
  await expect(cluster.status("shop")).toBecome(["127.0.0.1"]);
  await cluster.settled();
  await cluster.cloud.idle();

  const cloud = cluster.process("cloud");
  await cloud[fault]();
  await cluster.apply(ingress("new", { "/": "web" }));
  await cluster.delete(old);
  expect((await cluster.get("shop.example.com/")).status).toBe(200);

  // Every program in the cluster can start without AWS.
  await Promise.all(["forwarder", "sidecar", "caddy"].map((name) => cluster.process(name).kill()));
  await expect(cluster.get("shop.example.com/")).toBeServedBy("web");
  expect(await cluster.status("shop")).toEqual(["127.0.0.1"]);
  expect((await cluster.get("old.example.com/")).status).toBe(200);
  expect((await cluster.get("new.example.com/")).status).toBe(404);

  // What waited arrives by itself, with no resync.
  cloud.thaw();
  cloud.start();
  await expect(cluster.get("new.example.com/")).toBeServedBy("web");
  await expect(cluster.get("old.example.com/")).toAnswer(404);
  await expect(cluster.status("new")).toBecome(["127.0.0.1"]);
});
