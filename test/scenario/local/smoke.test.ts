import { expect, ingress, service, test, tlsSecret } from "../../support/index.ts";

test("api", async ({ api, caddy }) => {
  await api.apply(service("web", {pods: 2}), ingress("shop", { "/": "web" }), tlsSecret("t", ["a.example.com"]));
  await caddy.load({});
  await expect(api.status("shop")).toBecome([]);
});
for (const n of [1,2,3]) test("stack", async ({ cluster }) => {
  await cluster.apply(service("web"), ingress("shop", { "/": "web", "/cart": "gone" }));
  await expect(cluster.get("shop.example.com/")).toBeServedBy("web");
  await expect(cluster.get("shop.example.com/cart")).toAnswer(503);
  await expect(cluster.warnings("shop")).toMention('Service "gone"');
  await expect(cluster.status("shop")).toBecome(["127.0.0.1"]);
  await cluster.settled(); await cluster.cloud.resync(); await cluster.cloud.idle();
});
