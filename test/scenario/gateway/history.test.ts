import { PORTS_KEY } from "../../../shared/installation/gateway/port-record.ts";
import { HOSTS_NAME } from "../../../shared/kube/names.ts";
import { configMaps, services } from "../../../shared/kube/objects.ts";
import { backendRef, conditions, gateway, gatewayClass, httpRoute, listener, test } from "../../support/gateway.ts";
import { expect, service, slice, tlsSecret } from "../../support/index.ts";

const view = (cluster, request) => cluster.invoke("inspect", { request });

test("routes, explain and history show a Gateway's routes, and no rollback gives them another's port", async ({
  cluster,
}) => {
  const edge = gateway("edge", [listener("https", { secret: "edge-tls" })]);
  const shop = (weight: number) =>
    httpRoute("shop", "edge", [
      { matches: [{ method: "POST" }], backendRefs: [backendRef("idle")] },
      {
        matches: [{ path: { value: "/cart" } }],
        backendRefs: [backendRef("web", { weight: 90 }), backendRef("idle", { weight })],
      },
    ]);
  const wide = httpRoute("wide", "edge", { "/help": "web" }, { hostnames: ["*.example.com"] });
  const backends = [service("web", { pods: 1 }), service("idle"), slice("idle", [])];
  await cluster.apply(backends, tlsSecret("edge-tls", "*.example.com"), gatewayClass(), edge, wide, shop(0));
  await expect.poll(() => conditions(cluster, edge)).toMatchObject({ Programmed: "True" });
  await cluster.cloud.idle();
  await cluster.apply(shop(10));
  await cluster.cloud.idle();

  const certificate = { source: "secret", secret: "default/edge-tls" };
  await expect
    .poll(async () => (await view(cluster, { view: "routes" })).routes)
    .toMatchObject([
      {
        host: "*.example.com",
        path: "/help",
        listener: { gateway: "default/edge", port: 443 },
        certificate,
        state: "ok",
      },
      { host: "shop.example.com", conditions: ["the method is POST"], source: { kind: "HTTPRoute" }, state: "failing" },
      { path: "/cart", backends: [{ share: 0.9, pods: { ready: 1 } }, { pods: { ready: 0 } }], state: "degraded" },
    ]);
  const posted = await cluster.cli(["explain", "https://shop.example.com/", "-X", "POST"]);
  expect(posted).toMatchObject({ code: 1, stdout: expect.stringContaining("Service default/idle has no pods") });

  const { entries } = await view(cluster, { view: "history" });
  expect(entries[0].causes).toEqual([{ kind: "HTTPRoute", namespace: "default", name: "shop" }]);
  expect((await view(cluster, { view: "diff" })).changes).toEqual([
    expect.stringMatching(
      /^- shop\.example\.com:443\/cart .*-> Service default\/web at \S+, from HTTPRoute default\/shop, on/,
    ),
    expect.stringMatching(
      /^\+ .*-> 90% Service default\/web .* and 10% Service default\/idle .*on Gateway default\/edge$/,
    ),
  ]);

  // A number passes to another Gateway only after ten minutes, so the record is edited instead.
  const record = { namespace: cluster.namespace, name: HOSTS_NAME };
  const ports = async () => (await cluster.kube.get(configMaps, record)).data[PORTS_KEY];
  const { podPort } = JSON.parse(await ports()).ports["default/edge:443"];
  await cluster.delete(edge);
  await expect.poll(async () => JSON.stringify(await cluster.kube.list(services))).not.toContain("default/edge");
  await cluster.cloud.idle();
  const taken = { ports: { "default/other:80": { podPort, releasedAt: new Date().toISOString() } } };
  await cluster.kube.patch(configMaps, record, { data: { [PORTS_KEY]: JSON.stringify(taken) } });
  const rollback = cluster.invoke("reconcile-config", { request: { pin: "rollback", to: entries[0].digest } });
  await expect(rollback).rejects.toThrow("now belongs to default/other:80");
});
