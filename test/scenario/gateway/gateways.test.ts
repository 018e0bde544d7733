import { syncStatus } from "../../../functions/sync-status/handler.ts";
import { gatewayCrds } from "../../../infra/local/gateway-crds.ts";
import { GATEWAY_CONTROLLER_NAME } from "../../../shared/kube/gateway.ts";
import { leases, services } from "../../../shared/kube/objects.ts";
import { SUPPORTED_FEATURES } from "../../../shared/translate/gateway/features.ts";
import { callerAs } from "../../support/caller.ts";
import {
  backendRef,
  conditions,
  gateway,
  gatewayClass,
  grpcRoute,
  httpRoute,
  listener,
  test,
  through,
} from "../../support/gateway.ts";
import { request } from "../../support/http.ts";
import { expect, ingress, probe, service, tlsSecret } from "../../support/index.ts";

const RESOLVED = { Accepted: "True", ResolvedRefs: "True" };
const PROGRAMMED = { ...RESOLVED, Programmed: "True" };
const GATEWAY_NAME = "gateway.networking.k8s.io/gateway-name";
const SCHEME = "service.beta.kubernetes.io/aws-load-balancer-scheme";

/** What a function is run with for this object's change. */
function causedBy({ kind, metadata: { namespace, name } }) {
  const change = { kind, gatewayApi: true, objects: [{ namespace, name }] };
  return { trigger: { cause: "change", change }, remainingMs: () => 60_000 };
}

/** Runs sync-status here. Each of its requests goes through `around`, which may delay or note it. */
function syncThrough(cluster, run, around) {
  const kube = cluster.kube.until(new AbortController().signal);
  kube.call = (call) => around(call, () => cluster.kube.call(call));
  return syncStatus({ name: cluster.name, namespace: cluster.namespace, kube }, run);
}

function servicesOf(cluster, name?: string) {
  const labelSelector = name ? `${GATEWAY_NAME}=${name}` : GATEWAY_NAME;
  return probe(() => cluster.kube.list(services, { namespace: cluster.namespace, labelSelector }));
}

test("a Gateway's Service follows it, keeps its address through a mistake, and goes with it", async ({ cluster }) => {
  const infrastructure = {
    labels: { team: "shop", "app.kubernetes.io/instance": "other" },
    annotations: { "example.com/owner": "alice", [SCHEME]: "internet-facing" },
  };
  const edge = gateway("edge", undefined, { spec: { infrastructure } });
  const stored = async () => (await servicesOf(cluster, "edge"))[0];
  await cluster.apply(service("web"), gatewayClass(), edge, httpRoute("shop", "edge", { "/": "web" }));
  await expect(through(cluster, edge, "shop.example.com/")).toBeServedBy("web");
  const { metadata, spec } = await stored();
  expect(spec).toMatchObject({ type: "LoadBalancer", ports: [{ port: 80, targetPort: expect.any(Number) }] });
  expect(metadata).toMatchObject({ labels: { team: "shop" }, annotations: { "example.com/owner": "alice" } });
  expect(metadata.ownerReferences).toMatchObject([{ kind: "ConfigMap", name: "forecaddie-gateways" }]);
  expect(JSON.stringify([metadata.labels, metadata.annotations])).not.toMatch(/internet-facing|other/);
  expect((await cluster.read(edge)).status.conditions[0].message).toContain(`app.kubernetes.io/instance, ${SCHEME}`);

  await cluster.kube.patch(services, metadata, { metadata: { annotations: { "balancer.test/id": "7" } } });
  await cluster.apply(gateway("edge", [listener("http"), listener("other", { port: 8080 })]));
  await expect(through(cluster, edge, "shop.example.com:8080/")).toBeServedBy("web");
  const after = await stored();
  expect(after.spec.ports[0]).toEqual(spec.ports[0]);
  expect(after.metadata.labels.team ?? after.metadata.annotations["example.com/owner"]).toBeUndefined();
  expect(after.metadata.annotations["balancer.test/id"]).toBe("7");

  const addresses = probe(async () => (await cluster.read(edge)).status.addresses);
  const named = { status: { loadBalancer: { ingress: [{ hostname: "edge.elb.test" }] } } };
  await cluster.kube.patch(services, metadata, named, { subresource: "status" });
  await expect(addresses).toBecome([{ type: "Hostname", value: "edge.elb.test" }]);
  await cluster.delete(gatewayClass());
  await expect(conditions(cluster, edge)).toBecome({ Accepted: "Unknown Pending", Programmed: "False Pending" });
  await expect.poll(async () => (await stored()).spec.selector).toHaveProperty(["forecaddie.io/parked"]);
  const ask = () => request({ address: spec.clusterIP, http: 80 }, "shop.example.com/").catch(({ code }) => code);
  await expect.poll(ask).toBe("ECONNREFUSED");
  await cluster.apply(gatewayClass());
  await expect(addresses).toBecome([{ type: "Hostname", value: "edge.elb.test" }]);
  expect((await stored()).spec.selector).toEqual(spec.selector);
  for (const [option, typo] of [
    ["gatewayClassNames", "cady"],
    ["watchNamespaces", "defualt"],
  ]) {
    await cluster.setOptions({ [option]: [typo] });
    await expect.poll(async () => (await stored()).spec.selector).toHaveProperty(["forecaddie.io/parked"]);
    await cluster.setOptions({ [option]: null });
    await expect.poll(stored).toMatchObject({
      metadata: { uid: metadata.uid },
      spec: { selector: expect.toSatisfy((it) => !it["forecaddie.io/parked"]) },
    });
  }

  await cluster.delete(edge);
  await expect(servicesOf(cluster)).toBecome([]);
});

test("a namespace's load balancers are limited, those of its invalid Gateways included", async ({ cluster }) => {
  const names = probe(async () => (await servicesOf(cluster)).map(({ metadata }) => metadata.labels[GATEWAY_NAME]));
  await cluster.setOptions({ gatewayLoadBalancers: 1 });
  await cluster.apply(gatewayClass(), gateway("a"));
  await expect(names).toBecome(["a"]);
  await cluster.apply(gateway("b"), gateway("c", undefined, { namespace: "blog" }));
  await expect.poll(() => conditions(cluster, gateway("b")).read()).toMatchObject({ Programmed: "False NoResources" });
  await expect(names).toBecome(["a", "c"]);
  await cluster.apply(gateway("a", [listener("raw", { protocol: "TCP" })]));
  await expect(names).toBecome(["b", "c"]);
});

test("the functions' right to write Services reaches only those of Gateways, and only their ports", async ({
  cluster,
}) => {
  await cluster.apply(gatewayClass(), gateway("edge"));
  await expect.poll(servicesOf(cluster).read).toHaveLength(1);
  const [own] = await servicesOf(cluster);
  const caddy = await cluster.kube.get(services, { namespace: cluster.namespace, name: "forecaddie" });
  const statusOf = await callerAs(cluster, "functions");
  const attempt = (method: string, name: string, spec = {}) => {
    const metadata = { name, labels: own.metadata.labels };
    const { selector, ports } = own.spec;
    const body = { metadata, spec: { selector, ports: [{ port: 80, targetPort: ports[0].targetPort }], ...spec } };
    const path = `/namespaces/${cluster.namespace}/services${method === "POST" ? "" : `/${name}`}`;
    return statusOf(path, { dryRun: "All" }, method, method === "DELETE" ? undefined : body);
  };
  const to = (targetPort, protocol = "TCP") => ({ ports: [{ port: 80, targetPort, protocol }] });
  const forbidden = [
    ...[cluster.ports.metrics, cluster.ports.http, "metrics"].map((port) => to(port)),
    to(own.spec.ports[0].targetPort, "UDP"),
    { externalIPs: ["192.0.2.1"] },
    { type: "LoadBalancer", loadBalancerIP: "192.0.2.1" },
    { type: "ExternalName", externalName: "example.com" },
    { selector: { "app.kubernetes.io/name": "forecaddie" } },
  ];
  await expect.poll(() => attempt("DELETE", caddy.metadata.name)).toBe(403);
  expect(await attempt("PUT", caddy.metadata.name)).toBe(403);
  expect(await attempt("POST", "kubernetes-dashboard")).toBe(403);
  for (const spec of forbidden)
    expect(await attempt("POST", "forecaddie-gateway-new", spec), JSON.stringify(spec)).toBe(403);
  expect(await attempt("POST", "forecaddie-gateway-new")).toBe(200);
  expect(await attempt("DELETE", own.metadata.name)).toBe(200);
});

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
  const attached = probe(async () => (await cluster.read(gateway("edge"))).status.listeners[0].attachedRoutes);
  await cluster.apply(gatewayClass(), gateway("edge"));
  await expect(conditions(cluster, gateway("edge"))).toBecome(PROGRAMMED);

  // It lists the routes before there is one, and the Gateways after another invocation has counted it.
  const [routesRead, overtaken] = [Promise.withResolvers(), Promise.withResolvers()];
  const written = [];
  const late = syncThrough(cluster, { trigger: { cause: "resync" } }, async (call, send) => {
    if (call.path.endsWith("/gateways")) await overtaken.promise;
    if (call.method !== "GET") written.push(call.path);
    const answer = await send();
    if (call.path.endsWith("/httproutes")) routesRead.resolve();
    return answer;
  });
  await routesRead.promise;
  await cluster.apply(httpRoute("shop", "edge", { "/": "web" }));
  await expect(attached).toBecome(1);
  overtaken.resolve();
  await late;
  expect(written).toEqual([]);
});

test("an edited route's status takes one pass, and loses to the invocation for an undone change", async ({
  cluster,
}) => {
  const route = (path: string) => httpRoute("shop", "edge", { [path]: "web" });
  const verdict = conditions(cluster, route("/"), (status) => status.parents[0]);
  await cluster.apply(gatewayClass(), gateway("edge"), service("web"), route("/"));
  await expect(verdict).toBecome(RESOLVED);
  await expect(conditions(cluster, gateway("edge"))).toBecome(PROGRAMMED);
  await cluster.cloud.idle();
  cluster.process("forwarder").freeze();

  /** Edits the route, and returns the requests for it that sync-status then makes. */
  const edit = async (path: string, beforeWrite = async () => {}) => {
    await cluster.apply(route(path));
    await cluster.invoke("reconcile-config");
    const methods = [];
    await syncThrough(cluster, causedBy(route(path)), async (call, send) => {
      if (call.path.includes("/httproutes/")) methods.push(call.method);
      if (call.method === "PATCH") await beforeWrite();
      return send();
    });
    return methods;
  };
  expect(await edit("/a")).toEqual(["GET", "PATCH"]);

  await cluster.delete(service("web"));
  await edit("/b", async () => {
    await cluster.apply(service("web"));
    await syncStatus(cluster, causedBy(service("web")));
  });
  await expect(verdict).toBecome(RESOLVED);
});

// The change of an HTTPRoute is counted from the index, and that of a GRPCRoute from a listing.
test.for([httpRoute, grpcRoute].map((build) => build("late", "edge", [{ backendRefs: [backendRef("web")] }])))(
  "a count that was taken back is put right once the index has the $kind",
  async (late, { cluster }) => {
    const attached = probe(async () => (await cluster.read(gateway("edge"))).status.listeners[0].attachedRoutes);
    const shop = httpRoute("shop", "edge", { "/": "web" });
    await cluster.apply(gatewayClass(), gateway("edge"), shop);
    await expect(conditions(cluster, gateway("edge"))).toBecome(PROGRAMMED);
    await cluster.cloud.idle();
    cluster.process("forwarder").freeze();
    await cluster.apply(late);
    await cluster.invoke("sync-status");
    expect(await attached).toBe(2);

    // To see whether the index has it, an HTTPRoute is read by name, and a GRPCRoute in a second listing.
    const [waiting, indexed] = [Promise.withResolvers(), Promise.withResolvers()];
    let listings = 0;
    const own = syncThrough(cluster, causedBy(late), async ({ path }, send) => {
      if (path.endsWith("/httproutes/late") || (path.endsWith("/httproutes") && ++listings === 2)) {
        waiting.resolve();
        await indexed.promise;
      }
      return send();
    });
    await waiting.promise;
    await syncStatus(cluster, causedBy(shop));
    expect(await attached).toBe(1);
    await cluster.invoke("reconcile-config");
    indexed.resolve();
    await own;
    expect(await attached).toBe(2);
  },
);

test("a pod's report does not take a count back while the index is behind", async ({ cluster }) => {
  const attached = probe(async () => (await cluster.read(gateway("edge"))).status.listeners[0].attachedRoutes);
  await cluster.apply(gatewayClass(), gateway("edge"));
  await expect(conditions(cluster, gateway("edge"))).toBecome(PROGRAMMED);
  await cluster.cloud.idle();

  // With no events, only this listing learns of the route.
  cluster.process("forwarder").freeze();
  await cluster.apply(httpRoute("shop", "edge", { "/": "web" }));
  await cluster.invoke("sync-status");
  expect(await attached).toBe(1);
  const objects = [{ namespace: cluster.namespace, name: cluster.podName }];
  const change = { kind: leases.kind, gatewayApi: true, ownNamespace: true, objects };
  await syncStatus(cluster, { trigger: { cause: "change", change } });
  expect(await attached).toBe(1);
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

test("a Gateway is no way around a guard on every Ingress, unless the operator says so", async ({ cluster }) => {
  const edge = gateway("edge");
  await cluster.setOptions({ allowlistSourceRange: ["192.0.2.0/24"] });
  await cluster.apply(service("web"), gatewayClass(), edge, httpRoute("shop", "edge", { "/": "web" }));
  await expect.poll(() => conditions(cluster, edge).read()).toMatchObject({ Accepted: "False Pending" });
  expect(await servicesOf(cluster)).toEqual([]);
  await cluster.setOptions({ gatewayUnguarded: true });
  await expect(through(cluster, edge, "shop.example.com/")).toBeServedBy("web");
});
