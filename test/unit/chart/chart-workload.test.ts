import { expect, test } from "vitest";
import { parseOptions } from "../../../shared/translate/ingress/options.ts";
import { faultsOf, renderChart } from "../../support/chart.ts";

test("the autoscaler watches Caddy's container, and the Deployment leaves the count to it", async () => {
  const behavior = { scaleDown: { stabilizationWindowSeconds: 600 } };
  const targets = { targetCPUUtilizationPercentage: 60, targetMemoryUtilizationPercentage: 70 };
  const { find } = await renderChart({
    replicaCount: 5,
    autoscaling: { enabled: true, minReplicas: 3, maxReplicas: 9, behavior, ...targets },
    podDisruptionBudget: { minAvailable: "66%" },
  });
  const metric = (name, averageUtilization) => ({
    containerResource: { container: "caddy", name, target: { averageUtilization } },
  });
  expect(find("Deployment", "forecaddie").spec).not.toHaveProperty("replicas");
  expect(find("HorizontalPodAutoscaler").spec).toMatchObject({
    minReplicas: 3,
    maxReplicas: 9,
    behavior,
    metrics: [metric("cpu", 60), metric("memory", 70)],
  });
});

test("a DaemonSet on host ports is reached on its nodes, and replaces a pod before it starts the next", async () => {
  const hostPort = { enabled: true, ports: { https: 444 } };
  const { find, caddyPod, options } = await renderChart({ kind: "DaemonSet", hostPort, options: { http3: true } });
  const ports = caddyPod.containers.flatMap(({ ports }) => ports).filter(({ hostPort }) => hostPort);
  expect(ports.map((it) => `${it.hostPort} ${it.protocol ?? "TCP"} ${it.containerPort}`)).toEqual([
    "80 TCP 8080",
    "444 TCP 8443",
    "444 UDP 8443",
  ]);
  expect(find("DaemonSet", "forecaddie").spec.updateStrategy.rollingUpdate).toEqual({ maxSurge: 0, maxUnavailable: 1 });
  expect([find("Deployment", "forecaddie"), find("PodDisruptionBudget")]).toEqual([undefined, undefined]);
  expect(find("Service").spec.type).toBe("ClusterIP");
  expect(parseOptions(options).options).toMatchObject({ statusFromNodes: true, publicHttpsPort: 444 });

  const balanced = await renderChart({ kind: "DaemonSet", hostPort, service: { type: "LoadBalancer" } });
  expect(parseOptions(balanced.options).options).toMatchObject({ statusFromNodes: false, publicHttpsPort: 443 });
});

test("extras reach their own container, and no label replaces the chart's", async () => {
  const extras = (name) => ({ extraEnvs: [{ name, value: "1" }], extraVolumeMounts: [{ name, mountPath: "/x" }] });
  const volumes = (...names) => ({ extraVolumes: names.map((name) => ({ name, emptyDir: {} })) });
  const { objects, find, caddyPod, forwarderPod } = await renderChart({
    ...extras("a"),
    ...volumes("a", "b"),
    sidecar: extras("b"),
    forwarder: { ...extras("c"), ...volumes("c"), podLabels: { team: "events" } },
    commonLabels: { team: "edge", cost: 7 },
    labels: { tier: "front" },
    podLabels: { "app.kubernetes.io/name": "other" },
  });
  const added = (items) => items.flatMap(({ name }) => (name.length === 1 ? name : [])).join("");
  const containers = [...caddyPod.containers, ...caddyPod.initContainers, ...forwarderPod.containers];
  expect(containers.map(({ env, volumeMounts }) => added([...env, ...volumeMounts]))).toEqual(["aa", "bb", "cc"]);
  expect([added(caddyPod.volumes), added(forwarderPod.volumes)]).toEqual(["ab", "c"]);
  for (const { metadata } of objects) expect(metadata.labels).toMatchObject({ team: "edge", cost: "7" });
  const { metadata, spec } = find("Deployment", "forecaddie");
  expect(metadata.labels.tier).toBe("front");
  expect(spec.template.metadata.labels).toMatchObject({ team: "edge", "app.kubernetes.io/name": "forecaddie" });
  expect(Object.keys(spec.selector.matchLabels)).toHaveLength(2);
  expect(find("Deployment", "forecaddie-forwarder").spec.template.metadata.labels.team).toBe("events");
});

test("the network policies admit traffic and scrapes, and let each part reach what it needs", async () => {
  const backends = { to: [{ namespaceSelector: { matchLabels: { team: "shop" } } }] };
  const rendered = (networkPolicy) =>
    renderChart({ networkPolicy: { enabled: true, ...networkPolicy }, options: { http3: true } });
  const [usual, narrow] = await Promise.all([rendered({}), rendered({ egress: [backends], apiServerPorts: [8443] })]);
  const portsOf = (rules) => rules.map(({ ports }) => ports?.map(({ port, protocol }) => `${port}/${protocol}`).join());

  const caddy = usual.find("NetworkPolicy", "forecaddie").spec;
  expect(caddy.podSelector.matchLabels).toEqual(usual.find("Service").spec.selector);
  expect(portsOf(caddy.ingress)).toEqual(["8080/TCP,8443/TCP,8443/UDP", "9765/TCP"]);
  expect(caddy.ingress.map(({ from }) => from)).toEqual([undefined, [{ namespaceSelector: {} }]]);
  expect(caddy.egress).toEqual([{}]);

  const forwarder = usual.find("NetworkPolicy", "forecaddie-forwarder").spec;
  expect(portsOf(forwarder.ingress)).toEqual(["9767/TCP"]);
  expect(portsOf(forwarder.egress)).toEqual(["53/UDP,53/TCP,443/TCP,6443/TCP", "443/TCP", "80/TCP"]);

  const [basics, ...own] = narrow.find("NetworkPolicy", "forecaddie").spec.egress;
  expect([portsOf([basics]), own]).toEqual([["53/UDP,53/TCP,8443/TCP"], [backends]]);
});

test.for([
  [
    {
      replicaCount: 1,
      options: { email: "ops@example.com" },
      certificates: { existingClaim: "old" },
      autoscaling: { enabled: true, minReplicas: 3, maxReplicas: 2 },
      resources: { requests: { cpu: null } },
      podDisruptionBudget: { minAvailable: "67%" },
    },
    ["ReadWriteMany", "minReplicas is above", "resources.requests.cpu", "no node drain"],
  ],
  [
    {
      kind: "DaemonSet",
      autoscaling: { enabled: true },
      hostPort: { enabled: true, ports: { http: 443 } },
      functions: { readNodes: false },
      ports: { metrics: 9766 },
    },
    ["needs kind: Deployment", "must differ", "functions.readNodes", "the same number"],
  ],
  [
    {
      kind: "DaemonSet",
      replicaCount: 1,
      options: { email: "ops@example.com" },
      certificates: { existingClaim: "old" },
      extraEnvs: [{ name: "CADDY_ADMIN", value: ":2019" }],
      extraVolumes: [{ name: "run", emptyDir: {} }],
      extraVolumeMounts: [{ name: "token", mountPath: "/token" }],
      commonLabels: { "app.kubernetes.io/name": "edge" },
    },
    ["ReadWriteMany", "cannot set CADDY_ADMIN", "named run", "the volume token", "commonLabels cannot"],
  ],
])("contradictions are refused, all at once (%#)", async ([values, faults]) => {
  expect(await faultsOf(values)).toEqual(faults.map((fault) => expect.stringContaining(fault)));
});
