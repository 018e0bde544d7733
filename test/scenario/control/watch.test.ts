import { eventually, expect, ingress, refusal, service, testWith } from "../../support/index.ts";

const test = testWith({ proxy: true });
const web = { "/": "web" };
const ingressRequests = { caller: "forwarder", path: /\/ingresses$/ };
const watching = (cluster) => eventually(() => expect(cluster.proxy.watches(ingressRequests)).toHaveLength(1));

test("a connection that goes silent is replaced, and the route appears", async ({ cluster }) => {
  await cluster.apply(service("web"));
  await watching(cluster);
  await cluster.cloud.idle();
  cluster.proxy.silenceWatches(ingressRequests);
  await cluster.apply(ingress("shop", web));
  await eventually(async () => expect((await cluster.get("shop.example.com/")).status).toBe(200), {
    timeout: 90_000,
    interval: 500,
  });
  expect(cluster.process("forwarder").log()).toContain("silent for 40 s");
});

test("after a cut there is one watch a kind, with bookmarks, and retries back off", async ({ cluster }) => {
  await watching(cluster);
  const before = cluster.proxy.watches({ caller: "forwarder" }).length;
  const attempts = [];
  const restore = cluster.proxy.intercept(ingressRequests, (request) => {
    attempts.push(request.at);
    return refusal(403);
  });
  cluster.proxy.cutWatches({ caller: "forwarder" });
  await eventually(() => expect(attempts.length).toBeGreaterThanOrEqual(4));
  // The least that three pauses of doubling length add up to.
  expect(attempts[3] - attempts[0]).toBeGreaterThanOrEqual(250 + 500 + 1000);
  restore();
  await cluster.apply(service("web"), ingress("shop", web));
  await eventually(() => expect(cluster.proxy.watches({ caller: "forwarder" })).toHaveLength(before));
  expect(cluster.proxy.watches(ingressRequests)).toMatchObject([{ query: { allowWatchBookmarks: "true" } }]);
  await expect(cluster.get("shop.example.com/")).toBeServedBy("web");
});

test("an Ingress deleted while the watch is down loses its route after a 410", async ({ cluster }) => {
  await cluster.apply(service("web"), ingress("shop", web), ingress("blog", web));
  await expect(cluster.status("blog")).toBecome(["127.0.0.1"]);
  await cluster.settled();
  await cluster.cloud.idle();
  await watching(cluster);
  const relist = cluster.proxy.hold(ingressRequests);
  cluster.proxy.expireWatches(ingressRequests);
  await relist.arrived;
  await cluster.delete(ingress("shop", web));
  await cluster.cloud.forget();
  relist.release();
  await expect(cluster.get("shop.example.com/")).toAnswer(404);
  const sent = (await cluster.cloud.events()).flatMap(({ detail }) => detail.objects ?? []);
  expect(sent).toMatchObject([{ namespace: "default", name: "shop", deleted: true }]);
});
