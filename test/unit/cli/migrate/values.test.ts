// From the old controller's objects, through `migrate`'s values and the chart, to the new ones.
import { describe, expect, test } from "vitest";
import { renderChart } from "../../../support/chart.ts";
import { ingressNginx } from "../../../support/cli.ts";
import { AWS, beside, front, guards, ingressNginxWith, migration, nginx, subjects } from "../../../support/migrate.ts";

const OLD_PODS = { matchLabels: { app: "controller" } };
const OLD_HOME = { matchLabels: { "kubernetes.io/metadata.name": "ingress-nginx" } };
const portsOf = ({ spec }) => spec.ports.map(({ port, targetPort }) => `${port} ${targetPort}`);

const autoscaler = (spec, version = "v2", name = "controller") =>
  beside(`autoscaling/${version}`, "HorizontalPodAutoscaler", name, {
    scaleTargetRef: { kind: "Deployment", name },
    ...spec,
  });
const budget = (spec) => beside("policy/v1", "PodDisruptionBudget", "budget", { selector: OLD_PODS, ...spec });
const policy = (name, spec, metadata?) => beside("networking.k8s.io/v1", "NetworkPolicy", name, spec, metadata);

describe("the pods", () => {
  test("keep their number, resources and places", async () => {
    const cache = { topologyKey: "zone", labelSelector: { matchLabels: { app: "cache" } } };
    const byExpression = { matchExpressions: [{ key: "app", operator: "In", values: ["controller"] }] };
    const pod = {
      nodeSelector: { pool: "edge" },
      tolerations: [{ key: "edge", operator: "Exists" }],
      priorityClassName: "high",
      affinity: {
        podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [cache] },
        podAntiAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            {
              weight: 9,
              podAffinityTerm: { topologyKey: "host", namespaces: ["ingress-nginx"], labelSelector: byExpression },
            },
          ],
        },
      },
      topologySpreadConstraints: [
        { topologyKey: "zone", maxSkew: 2, whenUnsatisfiable: "DoNotSchedule", labelSelector: OLD_PODS },
      ],
    };
    const resources = { requests: { cpu: 1 }, limits: { memory: "100Mi" } };
    const cpu = {
      type: "Resource",
      resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 55 } },
    };
    const behavior = { scaleDown: { stabilizationWindowSeconds: 900 } };
    const { printed, settings } = await migration([
      ...ingressNginxWith({ pod, container: { resources } }),
      autoscaler({ minReplicas: 40, maxReplicas: 50 }, "v1", "another"),
      autoscaler({ minReplicas: 4, maxReplicas: 12, metrics: [cpu, { type: "Pods" }], behavior }),
      budget({ minAvailable: "50%" }),
    ]);
    const { find, caddyPod } = await renderChart(printed);
    const labelSelector = find("Deployment", "forecaddie").spec.selector;
    expect(caddyPod).toMatchObject({
      nodeSelector: pod.nodeSelector,
      tolerations: pod.tolerations,
      priorityClassName: "high",
    });
    expect(caddyPod.affinity).toEqual({
      podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ ...cache, namespaces: ["ingress-nginx"] }] },
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [
          { weight: 9, podAffinityTerm: { topologyKey: "host", labelSelector } },
        ],
      },
    });
    expect(caddyPod.topologySpreadConstraints).toEqual([{ ...pod.topologySpreadConstraints[0], labelSelector }]);
    expect(caddyPod.containers[0].resources).toEqual({
      requests: { cpu: 1, memory: "100Mi" },
      limits: { memory: "100Mi" },
    });
    expect(find("HorizontalPodAutoscaler").spec).toMatchObject({
      minReplicas: 4,
      maxReplicas: 12,
      behavior,
      metrics: [{ containerResource: { name: "cpu", target: { averageUtilization: 55 } } }],
    });
    expect(find("PodDisruptionBudget").spec.minAvailable).toBe("50%");
    expect(subjects(settings)).toEqual(
      expect.arrayContaining(["resources.limits.memory", "HorizontalPodAutoscaler ingress-nginx/controller"]),
    );
  });

  test("a budget that the chart would refuse beside the autoscaler is reported instead", async () => {
    const scaler = autoscaler({ maxReplicas: 5, targetCPUUtilizationPercentage: 60 }, "v1");
    const { printed, settings } = await migration([...ingressNginx(), scaler, budget({ minAvailable: 1 })]);
    expect(printed.autoscaling).toEqual({
      enabled: true,
      minReplicas: 1,
      maxReplicas: 5,
      targetCPUUtilizationPercentage: 60,
    });
    expect((await renderChart(printed)).find("PodDisruptionBudget").spec.maxUnavailable).toBe(1);
    expect(subjects(settings)).toContain("PodDisruptionBudget ingress-nginx/budget");
  });

  test("what cannot be read is reported, and never dropped in silence", async () => {
    const broken = [autoscaler({ maxReplicas: "5" }), policy("p", { ingress: { from: [] } })];
    const result = await migration([...ingressNginx(), ...broken]);
    expect(result.settings).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining("spec.maxReplicas") }),
    );
    expect(guards(result)).toEqual(["NetworkPolicy ingress-nginx/p"]);
  });

  test("hold the same host ports, and no more", async () => {
    const withPorts = (...ports) => migration(ingressNginxWith({ kind: "DaemonSet", container: { ports } }));
    const secureOnly = await withPorts({ containerPort: 80 }, { containerPort: 443, hostPort: 4443 });
    const { caddyPod, find, options } = await renderChart(secureOnly.printed);
    expect(caddyPod.containers[0].ports.map(({ hostPort }) => hostPort)).toEqual([undefined, 4443, undefined]);
    expect([find("DaemonSet").kind, find("Service").spec.type, options.publicHttpPort]).toEqual([
      "DaemonSet",
      "ClusterIP",
      "80",
    ]);

    const oneAddress = await withPorts({ containerPort: 80, hostPort: 80, hostIP: "10.0.0.5" });
    expect([oneAddress.printed.hostPort, guards(oneAddress)]).toEqual([undefined, ["hostIP"]]);
    const onNode = await migration(ingressNginxWith({ pod: { hostNetwork: true }, flags: ["--http-port=8000"] }));
    expect(onNode.printed.hostPort).toEqual({ enabled: true, ports: { http: 8000, https: 443 } });
  });

  test("stay behind their network policies", async () => {
    const office = { ipBlock: { cidr: "10.8.0.0/16" } };
    const tunnel = { podSelector: { matchLabels: { app: "tunnel" } } };
    const { printed, settings } = await migration([
      ...ingressNginx(),
      policy("clients", {
        podSelector: OLD_PODS,
        ingress: [{ from: [office, tunnel], ports: [{ port: "http" }, { port: 443 }] }],
      }),
      policy("metrics", { podSelector: {}, ingress: [{ ports: [{ port: 10254 }] }] }),
      policy(
        "backend",
        { podSelector: {}, ingress: [{ from: [{ namespaceSelector: OLD_HOME }] }] },
        { namespace: "shop" },
      ),
    ]);
    const [clients] = (await renderChart(printed)).find("NetworkPolicy", "forecaddie").spec.ingress;
    expect(clients.from).toEqual([office, { ...tunnel, namespaceSelector: OLD_HOME }]);
    expect(subjects(settings)).toContain("NetworkPolicy shop/backend");

    const policyFor = async (spec) =>
      (await migration([...ingressNginx(), policy("p", { podSelector: {}, ...spec })])).printed.networkPolicy;
    expect(await policyFor({ ingress: [{ ports: [{ port: 80 }, { port: 443 }] }], egress: [{}] })).toBeUndefined();
    expect(await policyFor({})).toEqual({ enabled: true, from: [{ podSelector: {} }] });
  });

  test("leave plain HTTP closed if they admit only HTTPS", async () => {
    const { printed } = await migration([
      ...ingressNginxWith({ container: { ports: [80, 443].map((port) => ({ containerPort: port, hostPort: port })) } }),
      front("edge"),
      policy("p", { podSelector: {}, ingress: [{ ports: [{ port: 443 }] }] }),
    ]);
    const { find, caddyPod } = await renderChart(printed);
    expect(portsOf(find("Service", "forecaddie"))).toEqual(["443 https"]);
    expect(caddyPod.containers.flatMap(({ ports = [] }) => ports.flatMap(({ hostPort }) => hostPort ?? []))).toEqual([
      443,
    ]);
  });
});

describe("the Services", () => {
  test("keep their types, ports and ranges, and not what only one can have", async () => {
    const annotations = {
      [`${AWS}type`]: "external",
      [`${AWS}name`]: "edge",
      [`${AWS}healthcheck-port`]: "10254",
      [`${AWS}healthcheck-interval`]: "10",
      "meta.helm.sh/release-name": "old",
    };
    const ranges = { loadBalancerSourceRanges: ["192.0.2.0/24"], externalTrafficPolicy: "Local" };
    const { printed, settings } = await migration([
      ...ingressNginx({}, ["--publish-service=ingress-nginx/edge"]),
      front("edge-office", {
        labels: { pool: "office" },
        annotations: { "metallb.io/ip-allocated-from-pool": "lan" },
        ports: { 8080: 80 },
      }),
      front("edge", { annotations, ports: { 443: "https" }, loadBalancerIP: "10.0.2.7", ...ranges }),
      front("edge-metrics", { ports: { 10254: "metrics" } }),
      front("edge-admission", { type: "ClusterIP", ports: { 443: "webhook" } }),
    ]);
    // An earlier values file must not make an internal load balancer public.
    const { objects } = await renderChart(
      { ...printed, options: { proxyProtocolFrom: ["10.0.0.0/24"] } },
      { files: ["values-nlb.yaml"] },
    );
    const [main, office, ...others] = objects.filter(({ kind }) => kind === "Service");
    expect([portsOf(main), portsOf(office), others]).toEqual([["443 https"], ["8080 http"], []]);
    expect(main).toMatchObject({
      metadata: { annotations: { [`${AWS}scheme`]: "internal" } },
      spec: { type: "LoadBalancer", ...ranges },
    });
    expect(printed.service.annotations).toEqual({
      [`${AWS}type`]: "external",
      [`${AWS}scheme`]: "internal",
      [`${AWS}healthcheck-interval`]: "10",
    });
    expect(main.spec.loadBalancerIP).toBeUndefined();
    expect(settings.map(({ message }) => message).join()).toMatch(/10.0.2.7.*another private address/);
    expect(office).toMatchObject({
      metadata: {
        name: "forecaddie-office",
        labels: { pool: "office" },
        annotations: { "metallb.io/address-pool": "lan" },
      },
      spec: { selector: main.spec.selector },
    });
    expect(office.metadata.annotations[`${AWS}scheme`]).toBeUndefined();
    expect(subjects(settings)).toEqual(
      expect.arrayContaining([`${AWS}name`, `${AWS}healthcheck-port`, "Service ingress-nginx/edge"]),
    );
  });

  test.for([
    ["a ClusterIP", [front("edge", { type: "ClusterIP" })], "ClusterIP"],
    ["node ports", [front("edge", { type: "NodePort" })], "NodePort"],
    ["no Service", [], "ClusterIP"],
    ["another proxy's Service in status", [front("edge", { selector: { app: "firewall" } })], "ClusterIP"],
  ])("%s gives no load balancer", async ([, services, type]) => {
    const { printed } = await migration([...ingressNginx({}, ["--publish-service=ingress-nginx/edge"]), ...services]);
    expect(printed.service).toEqual({ type });
  });
});

describe("a load balancer that ends TLS", () => {
  const certificate = {
    [`${AWS}ssl-cert`]: "arn:aws:acm:eu-west-1:111111111111:certificate/a",
    [`${AWS}ssl-ports`]: "p443",
  };
  const forwarded = { "use-forwarded-headers": "true", "proxy-real-ip-cidr": "10.4.0.0/24" };
  const behind = (annotations, data = forwarded, ports = { 80: "http", 443: "http" }, ...others) =>
    migration([
      ...ingressNginx(data),
      front("edge", { annotations: { ...certificate, ...annotations }, ports }),
      ...others,
    ]);

  test("an NLB gets the PROXY protocol, and stays as internal as it was", async () => {
    const { printed, lostGuards } = await behind({ [`${AWS}type`]: "nlb", [`${AWS}internal`]: "true" });
    const { find, options } = await renderChart(printed);
    expect(portsOf(find("Service"))).toEqual(["80 http", "443 http"]);
    expect(find("Service").metadata.annotations).toMatchObject({
      [`${AWS}type`]: "external",
      [`${AWS}scheme`]: "internal",
      [`${AWS}ssl-ports`]: "https",
      [`${AWS}target-group-attributes`]: "proxy_protocol_v2.enabled=true,preserve_client_ip.enabled=false",
    });
    expect(find("Service").spec.externalTrafficPolicy).toBe("Local");
    expect(options).toMatchObject({ tlsOffload: "true", proxyProtocol: "true", proxyProtocolFrom: '["10.4.0.0/24"]' });
    expect(lostGuards).toBe(0);
  });

  test("is known by the container's port, whatever that is named", async () => {
    const ports = ["http", "https"].map((name) => ({ name, containerPort: 80 }));
    const { printed } = await migration([
      ...ingressNginxWith({ data: forwarded, container: { ports } }),
      front("edge"),
    ]);
    expect(printed.service.targetPorts).toEqual({ https: "http" });
  });

  test("a classic one keeps its protocol", async () => {
    const [http, tcp] = await Promise.all([behind({ [`${AWS}backend-protocol`]: "http" }), behind({})]);
    expect([http.printed.options.proxyProtocol, http.printed.options.trustedProxies]).toEqual([
      undefined,
      ["10.4.0.0/24"],
    ]);
    expect([tcp.printed.options.proxyProtocol, tcp.printed.service.annotations[`${AWS}proxy-protocol`]]).toEqual([
      true,
      "*",
    ]);
  });

  test("a port that only redirected goes on redirecting, or it is a lost guard", async () => {
    const open = nginx("open", { "ssl-redirect": "false", "force-ssl-redirect": "false" });
    const result = await behind(
      {},
      { ...forwarded, "ssl-redirect": "false" },
      { 80: "tohttps", 443: 80 },
      open,
      nginx("a"),
    );
    expect(result.printed.options).toMatchObject({
      sslRedirect: true,
      annotationDefaults: { "force-ssl-redirect": "true" },
    });
    expect(guards(result)).toEqual(["Ingress default/open"]);
  });

  test("a second load balancer that sends no PROXY header is a lost guard", async () => {
    expect(guards(await behind({}, forwarded, undefined, front("office")))).toEqual(["Service ingress-nginx/office"]);
  });
});
