import { services } from "../../../shared/kube/objects.ts";
import { callerAs } from "../../support/caller.ts";
import { conditions, gateway, gatewayClass, httpRoute, listener, test, through } from "../../support/gateway.ts";
import { eventually, expect, probe, service } from "../../support/index.ts";

const GATEWAY_NAME = "gateway.networking.k8s.io/gateway-name";
const SCHEME = "service.beta.kubernetes.io/aws-load-balancer-scheme";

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
  await cluster.apply(gatewayClass());
  await expect(addresses).toBecome([{ type: "Hostname", value: "edge.elb.test" }]);
  expect((await stored()).spec.selector).toEqual(spec.selector);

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
  const [own] = await eventually(async () =>
    (await servicesOf(cluster)).length > 0 ? servicesOf(cluster) : Promise.reject(),
  );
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
