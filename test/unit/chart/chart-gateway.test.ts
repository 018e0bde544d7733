import { expect, test } from "vitest";
import { parseOptions } from "../../../shared/translate/ingress/options.ts";
import { ACM_VALUES, faultsOf, renderChart } from "../../support/chart.ts";

const AWS = "service.beta.kubernetes.io/aws-load-balancer-";
const gateway = { enabled: true };

test("without gateway.enabled, nothing in the release speaks of Gateways", async () => {
  expect((await renderChart({ networkPolicy: { enabled: true } })).text).not.toMatch(/gateway|namespaces\b|20000/i);
});

test("with watched namespaces, only classes and namespaces are read across the cluster", async () => {
  const values = { gateway, options: { watchNamespaces: ["shop"] }, networkPolicy: { enabled: true } };
  const { objects, find } = await renderChart(values);
  const everywhere = objects.filter(({ kind }) => kind === "ClusterRole").flatMap(({ rules }) => rules);
  expect(new Set(everywhere.flatMap(({ resources }) => resources))).toEqual(
    new Set(["ingressclasses", "nodes", "gatewayclasses", "gatewayclasses/status", "namespaces"]),
  );
  expect(find("NetworkPolicy", "forecaddie").spec.ingress[0].ports.at(-1)).toMatchObject({
    port: 20000,
    endPort: 29999,
  });
});

test("the class is created only where its CRD is, so that the release never fails for lack of it", async () => {
  expect((await renderChart({ gateway })).find("GatewayClass")).toBeUndefined();
  const { find } = await renderChart(
    { gateway },
    { flags: ["--api-versions=gateway.networking.k8s.io/v1/GatewayClass"] },
  );
  expect(find("GatewayClass", "caddy").spec).toEqual({ controllerName: "forecaddie.io/gateway-controller" });
});

test("behind an internal load balancer, a Gateway's is internal too, but has no name or certificate of Caddy's", async () => {
  const single = { [`${AWS}name`]: "main", "external-dns.alpha.kubernetes.io/hostname": "lb.example.com" };
  const values = {
    options: ACM_VALUES.options,
    service: {
      annotations: { ...ACM_VALUES.service.annotations, ...single },
      loadBalancerSourceRanges: ["10.0.0.0/8"],
    },
    gateway: {
      ...gateway,
      service: { annotations: { [`${AWS}healthcheck-interval`]: 5, [`${AWS}attributes`]: null } },
    },
  };
  const { options } = await renderChart(values, { files: ["values-nlb-internal.yaml", "values-nlb-acm.yaml"] });
  const { annotations, ...spec } = parseOptions(options).options.gatewayService;
  expect(spec).toMatchObject({ type: "LoadBalancer", loadBalancerSourceRanges: ["10.0.0.0/8"] });
  expect(annotations).toMatchObject({ [`${AWS}scheme`]: "internal", [`${AWS}healthcheck-interval`]: "5" });
  expect(Object.keys(annotations).filter((key) => /name$|ssl|balancer-attributes/.test(key))).toEqual([]);
});

test.for([
  [{}, {}, "true"],
  [{ type: "ClusterIP" }, {}, "false"],
  [{ annotations: { [`${AWS}target-group-attributes`]: null } }, {}, "false"],
  [{}, { "gateway-proxy-protocol": false }, "false"],
])(
  "behind an NLB, with the Service %j and the options %j, Gateways' PROXY protocol is %s",
  async ([service, given, on]) => {
    const values = { gateway: { ...gateway, service }, options: { ...ACM_VALUES.options, ...given } };
    expect((await renderChart(values, { files: ["values-nlb.yaml"] })).options.gatewayProxyProtocol).toBe(on);
  },
);

test("refuses values that would give a Gateway or the functions too much", async () => {
  const values = { gateway: { ...gateway, ports: { first: 9700, last: 9765 } }, options: { GatewayAPI: true } };
  expect(await faultsOf(values, { flags: ["--kube-version=1.29.0"] })).toEqual([
    expect.stringContaining("GatewayAPI is set by the chart"),
    expect.stringContaining("includes ports.metrics"),
    expect.stringContaining("needs Kubernetes 1.30"),
  ]);
});
