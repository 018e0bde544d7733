import { CONFIG_NAME, HOSTS_NAME } from "../../../shared/kube/names.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { conditions, gateway, gatewayClass, httpRoute, test, through } from "../../support/gateway.ts";
import { expect, service } from "../../support/index.ts";
import { probe } from "../../support/probe.ts";

const edge = gateway("edge");
const shop = (backend) => httpRoute("shop", "edge", { "/": backend });

async function start(cluster, ...objects) {
  await cluster.apply(service("a"), service("b"), gatewayClass(), edge, shop("a"), ...objects);
  await expect(through(cluster, edge, "shop.example.com/")).toBeServedBy("a");
  await cluster.settled();
}

/** Applies an object, and invokes a function as its event would. */
async function change(cluster, name, object) {
  const [{ apiVersion, kind, metadata }] = await cluster.apply(object);
  const objects = [{ namespace: metadata.namespace, name: metadata.name, resourceVersion: metadata.resourceVersion }];
  const detail = { version: 1, apiVersion, kind, statusOnly: false, ownNamespace: false, gatewayApi: true, objects };
  const event = { id: "1", source: "forecaddie.cluster.local", "detail-type": "Objects Changed", detail };
  return (await cluster.cloud.invoke(name, event)).clusters[0];
}

test("a route, its status and its Warnings follow with no listing of routes, and an undone edit is taken out", async ({
  cluster,
}) => {
  await start(cluster);
  await cluster.process("forwarder").stop();
  await cluster.cloud.idle();
  cluster.proxy.requests = [];
  const blog = httpRoute("blog", "edge", { "/": "gone" });
  await change(cluster, "reconcile-config", blog);
  await change(cluster, "sync-status", blog);
  expect(
    cluster.proxy.requests.filter(
      ({ caller, path }) => caller === "functions" && /\/(httproutes|ingresses)$/.test(path),
    ),
  ).toEqual([]);
  expect(await conditions(cluster, blog)).toEqual({ Accepted: "True", ResolvedRefs: "False BackendNotFound" });
  expect((await cluster.read(edge)).status.listeners[0].attachedRoutes).toBe(2);
  await expect(cluster.warnings("blog")).toMention('Service "gone"');

  // The invocation for the undoing finds nothing to write, so the one that is held must look again.
  const moved = gateway("edge", [{ name: "http", protocol: "HTTP", port: 80, hostname: "other.example.com" }]);
  for (const [edit, undoing] of [
    [shop("b"), shop("a")],
    [moved, edge],
  ]) {
    const held = cluster.proxy.hold({ caller: "functions", method: "PUT", path: /forecaddie-config$/ });
    const late = change(cluster, "reconcile-config", edit);
    await held.arrived;
    expect(await change(cluster, "reconcile-config", undoing)).toMatchObject({ changed: false });
    held.release();
    await late;
    expect((await cluster.invoke("reconcile-config")).clusters[0].changed).toBe(false);
  }
});

test("Gateways keep their pod ports when the config and the record are both deleted", async ({ cluster }) => {
  // It would be first in line, were the numbers handed out anew.
  const other = gateway("before");
  await start(cluster);
  await cluster.apply(other, httpRoute("own", "before", { "/": "b" }, { hostnames: ["shop.example.com"] }));
  await expect(through(cluster, other, "shop.example.com/")).toBeServedBy("b");
  const key = (name) => ({ namespace: "forecaddie", name });
  const ports = probe(async () => {
    const { ports = {} } = JSON.parse(
      (await cluster.kube.get(configMaps, key(HOSTS_NAME)))?.data["gateway-ports"] ?? "{}",
    );
    return ["edge", "before"].map((name) => ports[`default/${name}:80`]?.podPort);
  });
  const before = await ports;

  for (const name of [HOSTS_NAME, CONFIG_NAME]) await cluster.kube.delete(configMaps, key(name));
  await cluster.invoke("reconcile-config");
  await cluster.settled();
  await expect(ports).toBecome(before);
  expect(await through(cluster, edge, "shop.example.com/")).toBeServedBy("a");
  expect(await through(cluster, other, "shop.example.com/")).toBeServedBy("b");
});
