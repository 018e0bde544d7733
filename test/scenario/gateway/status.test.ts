import { syncStatus } from "../../../functions/sync-status/handler.ts";
import { gatewayCrds } from "../../../infra/local/gateway-crds.ts";
import { GATEWAY_CONTROLLER_NAME } from "../../../shared/kube/gateway.ts";
import { leases } from "../../../shared/kube/objects.ts";
import { SUPPORTED_FEATURES } from "../../../shared/translate/gateway/features.ts";
import { conditions, gateway, gatewayClass, httpRoute, listener, test, through } from "../../support/gateway.ts";
import { expect, ingress, service, tlsSecret } from "../../support/index.ts";

const RESOLVED = { Accepted: "True", ResolvedRefs: "True" };
const PROGRAMMED = { ...RESOLVED, Programmed: "True" };

test("status says what the pods have loaded and which Secrets they can use, and then stays calm", async ({
  cluster,
}) => {
  const edge = gateway("edge", [listener("http"), listener("https", { secret: "shop" })]);
  const route = httpRoute("shop", "edge", { "/": "web" });
  const https = () => conditions(cluster, edge, ({ listeners }) => listeners?.[1]).read();
  await cluster.process("sidecar").stop();
  await cluster.apply(service("web"), gatewayClass(), edge, route);
  await cluster.cloud.idle();
  expect(await conditions(cluster, edge)).toMatchObject({ Accepted: "True", Programmed: "False Pending" });
  expect(await https()).toMatchObject({ ResolvedRefs: "Unknown Pending", Programmed: "False Pending" });
  expect(await conditions(cluster, route)).toEqual(RESOLVED);
  expect((await cluster.read(edge)).status.listeners.map((it) => it.attachedRoutes)).toEqual([1, 1]);
  expect(await conditions(cluster, gatewayClass())).toMatchObject({ Accepted: "True" });
  expect((await cluster.read(gatewayClass())).status.supportedFeatures.map((it) => it.name)).toEqual(
    SUPPORTED_FEATURES,
  );

  cluster.process("sidecar").start();
  await expect(conditions(cluster, edge)).toBecome({ ...PROGRAMMED, ResolvedRefs: "False ListenersNotResolved" });
  expect(await through(cluster, edge, "shop.example.com/")).toBeServedBy("web");
  expect(await https()).toMatchObject({ ResolvedRefs: "False InvalidCertificateRef", Programmed: "False Invalid" });
  await cluster.apply(tlsSecret("shop", "shop.example.com"));
  await expect.poll(https).toMatchObject(PROGRAMMED);
  expect(await through(cluster, edge, "https://shop.example.com/")).toBeServedBy("web");

  await cluster.cloud.idle();
  await cluster.cloud.forget();
  const renewal = { spec: { renewTime: new Date().toISOString().replace("Z", "001Z") } };
  await cluster.kube.patch(leases, { namespace: cluster.namespace, name: cluster.podName }, renewal);
  await cluster.cloud.idle();
  expect(await cluster.cloud.invocations()).toEqual([]);
  await cluster.nextSecond();
  expect((await cluster.invoke("sync-status", { dryRun: true })).clusters[0].changes).toEqual([]);
});

test("other controllers' and other installations' entries in a route's status stay as they are", async ({
  cluster,
}) => {
  const foreign = (name: string, controllerName: string) => ({
    parentRef: { name },
    controllerName,
    conditions: [{ type: "Accepted", status: "False", reason: "Theirs", message: "", observedGeneration: 0 }],
  });
  const theirs = [foreign("edge", "example.com/other"), foreign("inner", GATEWAY_CONTROLLER_NAME)];
  const route = (...parents) => httpRoute("shop", parents, { "/": "web" });
  const parents = async () => (await cluster.read(route())).status.parents;
  await cluster.setOptions({ gatewayClassNames: ["caddy"] });
  await cluster.apply(gatewayClass(), gatewayClass("internal"), gateway("inner", undefined, { className: "internal" }));
  await cluster.apply(service("web"), { ...route("edge", "inner"), status: { parents: theirs } }, gateway("edge"));
  await expect(conditions(cluster, route(), (status) => status.parents[2])).toBecome(RESOLVED);
  expect((await parents()).slice(0, 2)).toEqual(theirs);

  await cluster.apply(route("inner"));
  await expect.poll(parents).toEqual(theirs);
  await expect.poll(async () => (await cluster.read(gateway("edge"))).status.listeners[0].attachedRoutes).toBe(0);
  expect((await cluster.read(gateway("inner"))).status).toBeUndefined();
});

test("an invocation with old inputs does not take a newer status back", async ({ cluster }) => {
  const route = httpRoute("shop", "edge", { "/": "web" });
  await cluster.apply(gatewayClass(), gateway("edge"), route);
  await expect(conditions(cluster, route)).toBecome({ ...RESOLVED, ResolvedRefs: "False BackendNotFound" });
  await cluster.cloud.idle();

  // It lists the Services before `web` exists, and the routes after another invocation has written that it does.
  const [servicesRead, overtaken] = [Promise.withResolvers(), Promise.withResolvers()];
  const kube = cluster.kube.until(new AbortController().signal);
  const written = [];
  kube.call = async (call) => {
    if (call.path.endsWith("/httproutes")) await overtaken.promise;
    if (call.method !== "GET") written.push(call.path);
    const answer = await cluster.kube.call(call);
    if (call.path === "/api/v1/services") servicesRead.resolve();
    return answer;
  };
  const late = syncStatus({ name: cluster.name, namespace: cluster.namespace, kube }, { trigger: { cause: "resync" } });
  await servicesRead.promise;
  await cluster.apply(service("web"));
  await expect(conditions(cluster, route)).toBecome(RESOLVED);
  overtaken.resolve();
  await late;
  expect(written).toEqual([]);
});

test("CRDs that are missing, old or installed later disturb no Ingress", async ({ cluster }) => {
  const crds = gatewayCrds();
  const install = async (some) => (await cluster.apply(some)).map((crd) => cluster.keep(crd));
  const { newer, older } = Object.groupBy(crds, ({ spec }) => (spec.versions.length > 1 ? "older" : "newer"));
  try {
    await cluster.delete(crds);
    for (const crd of crds) await expect(cluster.read(crd)).toBecome(undefined);
    await cluster.process("forwarder").kill();
    await cluster.apply(service("web"), ingress("shop", { "/": "web" }));
    await expect(cluster.get("shop.example.com/")).toBeServedBy("web");
    await expect(cluster.status("shop")).toBecome(["127.0.0.1"]);
    await cluster.cloud.resync();
    expect((await fetch(`http://127.0.0.1:${cluster.ports.forwarder}/readyz`)).status).toBe(200);

    await install(older);
    await cluster.apply(gatewayClass(), gateway("edge"), httpRoute("blog", "edge", { "/": "web" }));
    await expect(through(cluster, gateway("edge"), "blog.example.com/")).toBeServedBy("web");
    expect((await cluster.cloud.invocations()).filter(({ error }) => error)).toEqual([]);
  } finally {
    await install([...older, ...newer]);
  }
});
