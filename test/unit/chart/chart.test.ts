import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT } from "../../../infra/aws/package.ts";
import { parseFlags } from "../../../infra/forwarder/flags.ts";
import { CONFIG_FORMATS } from "../../../shared/protocol/published.ts";
import { parseOptions } from "../../../shared/translate/ingress/options.ts";
import { CHART, renderChart } from "../../support/chart.ts";

const named = (objects, kind) => objects.filter((it) => it.kind === kind).map(({ metadata }) => metadata.name);

test("by default, two spread Caddy pods from the official image, with a budget and a drain", async () => {
  const { find, caddyPod, options } = await renderChart();
  const [caddy] = caddyPod.containers;
  expect(find("Deployment", "forecaddie").spec.replicas).toBe(2);
  expect(caddy.image).toMatch(/^docker.io\/library\/caddy:2\./);
  expect(find("PodDisruptionBudget").spec.maxUnavailable).toBe(1);
  expect(caddyPod.topologySpreadConstraints).toHaveLength(2);
  expect(caddy.lifecycle.preStop.exec.command).toEqual(["sleep", "90"]);
  expect(caddyPod.terminationGracePeriodSeconds).toBe(120);
  expect(caddy.securityContext.capabilities).toEqual({ drop: ["ALL"], add: ["NET_BIND_SERVICE"] });
  expect(parseOptions(options)).toMatchObject({ options: { configFormats: CONFIG_FORMATS }, warnings: [] });
});

test("only the sidecar has a token, and only Caddy has a readiness probe", async () => {
  const { caddyPod } = await renderChart();
  const [[caddy], [sidecar]] = [caddyPod.containers, caddyPod.initContainers];
  const mounts = ({ volumeMounts }) => volumeMounts.map(({ name }) => name);
  const probes = (container) => Object.keys(container).filter((key) => key.endsWith("Probe"));
  expect(caddyPod.automountServiceAccountToken).toBe(false);
  expect(caddyPod.shareProcessNamespace).toBeUndefined();
  expect([mounts(caddy), mounts(sidecar)]).toEqual([
    ["run", "data"],
    ["run", "data", "token"],
  ]);
  expect([probes(caddy), probes(sidecar)]).toEqual([
    ["startupProbe", "livenessProbe", "readinessProbe"],
    ["livenessProbe"],
  ]);
});

test("a GitOps tool gets the same objects every time, and the published config is not among them", async () => {
  const [first, second] = await Promise.all([renderChart(), renderChart()]);
  expect(second.text).toBe(first.text);
  expect(named(first.objects, "ConfigMap")).toEqual(["forecaddie-options"]);
  const templates = readdirSync(join(CHART, "templates")).map((file) => readFileSync(join(CHART, "templates", file)));
  expect(templates.join()).not.toContain("helm.sh/hook");
  // The manual says what each look at the cluster is for, and what a tool that cannot look gets.
  const looks = [...templates.join().matchAll(/\blookup "\S+" "(\w+)"/g)].map(([, kind]) => kind);
  const manual = readFileSync(join(ROOT, "docs", "chart.md"), "utf8");
  const documented = [...manual.matchAll(/^\| Its (\w+) \|/gm)].map(([, kind]) => kind);
  expect(looks.sort()).toEqual(documented.sort());
});

test("the image holds every bundle that the containers run, and has the package's version", async () => {
  const { caddyPod, forwarderPod } = await renderChart();
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const copied = /^COPY --from=build (.*) dist\/$/m.exec(readFileSync(join(ROOT, "Dockerfile"), "utf8"))[1].split(" ");
  for (const { command, image } of [...caddyPod.initContainers, ...forwarderPod.containers]) {
    expect(copied.map((pattern) => pattern.replace("*", ""))).toContain(command.at(-1));
    expect(image).toBe(`registry.example.com/forecaddie:${version}`);
  }
});

test("options reach the functions as they were typed", async () => {
  const pem = "-----BEGIN CERTIFICATE-----\nAAAA {{ .Release.Name }} <&>\n-----END CERTIFICATE-----";
  const typed = { reloadDrainMs: 0, updateStatus: false, statusAddresses: ["192.0.2.1"], acmeTrustedRoots: pem };
  const { options, find } = await renderChart({
    options: { ...typed, later: 30_000_000, debug: null },
    service: { httpsPort: 8443 },
    podLabels: null,
  });
  expect(parseOptions(options).options).toMatchObject({ ...typed, debug: false, publicHttpsPort: 8443 });
  expect(options.later).toBe("30000000");
  expect(find("Service").spec.ports[1].port).toBe(8443);
});

test.for([[["a", "b"]], ["a, b"], ["a b a"], ["[a, b]"], ["- a\n- b\n"]])(
  "watchNamespaces %j gives Roles there, and nothing namespaced across the cluster",
  async ([watchNamespaces]) => {
    const { objects, options, caddyPod } = await renderChart({
      options: { watchNamespaces },
      federation: { hub: true },
    });
    const of = (kind) => objects.filter((it) => it.kind === kind);
    expect(new Set(parseOptions(options).options.watchNamespaces)).toEqual(new Set(["a", "b"]));
    expect(new Set(of("Role").map(({ metadata }) => metadata.namespace))).toEqual(new Set(["a", "b", "forecaddie"]));
    const everywhere = of("ClusterRole").flatMap(({ rules }) => rules.flatMap(({ resources }) => resources));
    expect(new Set(everywhere)).toEqual(new Set(["ingressclasses", "nodes"]));
    expect(caddyPod.initContainers[0].args).toContain("--watch-namespaces=a,b");
  },
);

test("with watchNamespaces, ConfigMaps can also be read and watched where the options name some", async () => {
  const options = { watchNamespaces: ["a"], sharedConfigMaps: ["b/*", "a/c"], responseHeadersFrom: "d/headers" };
  const { objects, forwarderPod } = await renderChart({ options });
  const rights = (part) =>
    objects
      .filter(
        ({ kind, metadata }) =>
          /Role$/.test(kind) && metadata.name.endsWith(part) && metadata.namespace !== "forecaddie",
      )
      .flatMap(({ metadata, rules }) =>
        rules
          .filter(({ resources }) => resources.includes("configmaps"))
          .map(({ verbs }) => `${metadata.namespace} ${verbs}`),
      );
  expect(rights("functions")).toEqual(["a get", "b get", "d get"]);
  expect(rights("forwarder")).toEqual(["a list,watch", "b list,watch", "d list,watch"]);
  expect(parseFlags(forwarderPod.containers[0].args).configMapNamespaces).toEqual(["a", "b", "d"]);
});

test.for([
  ["values-nlb.yaml", "internet-facing"],
  ["values-nlb-internal.yaml", "internal"],
])("%s speaks PROXY protocol at both ends, and drains for longer than deregistration takes", async ([file, scheme]) => {
  await expect(renderChart({}, { files: [file] })).rejects.toThrow("name the load balancer's subnets");
  const values = { options: { proxyProtocolFrom: ["10.0.0.0/24"] } };
  const { find, options, caddyPod } = await renderChart(values, { files: [file] });
  const setting = (name) =>
    find("Service").metadata.annotations[`service.beta.kubernetes.io/aws-load-balancer-${name}`];
  expect(setting("scheme")).toBe(scheme);
  expect(setting("target-group-attributes")).toMatch(/proxy_protocol_v2.enabled=true.*timeout_seconds=120/);
  expect(parseOptions(options).options.proxyProtocol).toBe(true);
  expect(caddyPod.containers[0].lifecycle.preStop.exec.command).toEqual(["sleep", "150"]);
  expect(caddyPod.terminationGracePeriodSeconds).toBe(180);
});

describe("automatic HTTPS", () => {
  const email = { email: "ops@example.com" };
  const secretVerbs = ({ find }) =>
    find("Role", "forecaddie:forecaddie:sidecar").rules.flatMap(({ resources, verbs }) =>
      resources.includes("secrets") ? verbs : [],
    );

  test("takes one value, with two replicas and no volume", async () => {
    const { find, caddyPod } = await renderChart({ options: email });
    expect([find("PersistentVolumeClaim"), caddyPod.volumes.find(({ name }) => name === "data").emptyDir]).toEqual([
      undefined,
      {},
    ]);
    expect(find("Deployment", "forecaddie").spec).toMatchObject({
      replicas: 2,
      strategy: { rollingUpdate: { maxUnavailable: 0 } },
    });
  });

  test("lets the sidecar write Secrets only under a policy", async () => {
    await expect(renderChart({ options: email, admissionPolicy: false })).rejects.toThrow("certificates.ownPolicy");
    expect(secretVerbs(await renderChart({ admissionPolicy: false }))).toEqual(["get", "list", "watch"]);
    expect(
      secretVerbs(await renderChart({ options: email, admissionPolicy: false, certificates: { ownPolicy: true } })),
    ).toContain("create");
  });

  test("mounts a former volume for the import, in one pod unless it can be shared", async () => {
    const values = { options: email, certificates: { existingClaim: "forecaddie-certificates", size: "1Gi" } };
    await expect(renderChart(values)).rejects.toThrow("certificates.persist to false");
    const { find, caddyPod } = await renderChart({ ...values, replicaCount: 1 });
    expect(caddyPod.initContainers[0].volumeMounts).toContainEqual({
      name: "data",
      mountPath: "/data",
      readOnly: true,
    });
    expect(find("Deployment", "forecaddie").spec.strategy.rollingUpdate.maxSurge).toBe(0);
  });

  test("shares an existing claim, and keeps the account's key out of the ConfigMap", async () => {
    const { find, caddyPod, options, text } = await renderChart({
      options: { email: "ops@example.com", acmeEABKeyId: "id", acmeEABMacKey: "very-secret" },
      certificates: { existingClaim: "shared", accessMode: "ReadWriteMany" },
    });
    expect(caddyPod.volumes).toContainEqual({ name: "data", persistentVolumeClaim: { claimName: "shared" } });
    expect(find("PersistentVolumeClaim")).toBeUndefined();
    expect(text).not.toContain("very-secret");
    const secret = find("Secret", parseOptions(options).options.acmeEABSecret);
    expect(atob(secret.data.acmeEABMacKey)).toBe("very-secret");
  });
});

test("the PodMonitor turns request metrics on, and the alerts use metrics that the sidecar has", async () => {
  const { find, options } = await renderChart(
    { podMonitor: { enabled: true }, prometheusRule: { enabled: true } },
    { namespace: "edge" },
  );
  expect(options.metrics).toBe("true");
  expect(find("PodMonitor").spec.podMetricsEndpoints).toMatchObject([{ port: "metrics", honorLabels: true }]);
  const folder = join(ROOT, "infra", "sidecar");
  const sources = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".ts"));
  const sidecar = sources.map((file) => readFileSync(join(folder, file), "utf8")).join();
  const expressions = find("PrometheusRule").spec.groups[0].rules.map(({ expr }) => expr);
  for (const expression of expressions) expect(expression).toContain('job="edge/forecaddie"');
  for (const [, name] of expressions.join().matchAll(/forecaddie_(\w+?)(_bucket|_count)?\{/g))
    expect(sidecar).toContain(name);
});

describe("caddyserver/ingress's values", () => {
  test("keep their meaning", async () => {
    const { find, options, caddyPod, objects } = await renderChart({
      replicaCount: 3,
      options: { trustedProxies: "10.0.0.0/24" },
      minikube: false,
      nameOverride: "",
      ingressController: {
        className: "web",
        classNameRequired: true,
        watchNamespace: "shop",
        verbose: true,
        rbac: { create: true },
        leaseId: "",
        config: { email: "", acmeEABMacKey: "", debug: false, metrics: true, proxyProtocol: true },
      },
      loadBalancer: {
        enabled: true,
        annotations: { a: 1 },
        labels: { b: "c" },
        loadBalancerIP: "192.0.2.9",
        externalTrafficPolicy: "Local",
      },
      service: { type: "ClusterIP" },
      serviceAccount: { create: true, annotations: {} },
      podDisruptionBudget: { minAvailable: 2, maxUnavailable: null },
      resources: { limits: { memory: "1Gi" } },
      nodeSelector: { pool: "edge" },
      tolerations: [{ key: "edge", operator: "Exists" }],
      affinity: { nodeAffinity: {} },
    });
    expect(parseOptions(options)).toMatchObject({
      options: {
        classNames: ["web"],
        classRequired: true,
        watchNamespaces: ["shop"],
        debug: true,
        metrics: true,
        proxyProtocol: true,
      },
      warnings: [],
    });
    expect(named(objects, "IngressClass")).toEqual(["web"]);
    expect(find("Service")).toMatchObject({
      metadata: { annotations: { a: "1" }, labels: { b: "c" } },
      spec: { type: "LoadBalancer", loadBalancerIP: "192.0.2.9", externalTrafficPolicy: "Local" },
    });
    expect(find("PodDisruptionBudget").spec.minAvailable).toBe(2);
    expect(find("Deployment", "forecaddie").spec.replicas).toBe(3);
    expect(caddyPod).toMatchObject({
      nodeSelector: { pool: "edge" },
      tolerations: [{ key: "edge" }],
      affinity: { nodeAffinity: {} },
    });
    expect(caddyPod.containers[0].resources.limits).toEqual({ memory: "1Gi" });
  });

  test("give a plain Service when the load balancer is off", async () => {
    const service = { externalTrafficPolicy: "Cluster", ipDualStack: { enabled: true, ipFamilies: ["IPv6", "IPv4"] } };
    const { spec } = (await renderChart({ loadBalancer: { enabled: false }, service })).find("Service");
    expect(spec).toMatchObject({ type: "ClusterIP", ipFamilies: ["IPv6", "IPv4"], ipFamilyPolicy: "PreferDualStack" });
    expect(spec.externalTrafficPolicy).toBeUndefined();
  });

  test("or fail, all at once, with their replacements", async () => {
    const { message } = await renderChart({
      image: { repository: "caddy/ingress" },
      minikube: true,
      fullnameOverride: "edge",
      ingressController: { leaseId: "x", config: { onDemandRateLimitBurst: 5 } },
      serviceAccount: { name: "old", annotations: { a: "b" } },
      securityContext: { runAsUser: 0 },
    }).catch((error) => error);
    const replacements = ["Dockerfile", "service.type", "--namespace", "cluster.name", "options.onDemandAsk"];
    replacements.push("forecaddie-sidecar", "forwarder.serviceAccountAnnotations", "podSecurityContext");
    for (const replacement of replacements) expect(message).toContain(replacement);
  });
});

test("ingress-nginx's class is left to its release until asked for", async () => {
  const options = { classNames: ["caddy", "nginx"], nginxClasses: ["nginx"] };
  expect(named((await renderChart({ options })).objects, "IngressClass")).toEqual(["caddy"]);
  const later = await renderChart({ options, ingressClass: { createNginx: true, default: true } });
  expect(named(later.objects, "IngressClass")).toEqual(["caddy", "nginx"]);
  expect(later.text.match(/is-default-class/g)).toHaveLength(1);
});

test("further kinds reach the forwarder with the RBAC for exactly where it watches", async () => {
  const kinds = [
    { kind: "example.com/v1/Policy", labelSelector: "team in (a, b)", writeStatus: true },
    { kind: "v1/Node", clusterScoped: true },
    { kind: "example.com/v1/Mouse", resource: "mice", namespace: "lab" },
  ];
  const { objects, forwarderPod } = await renderChart({ forwarder: { kinds }, options: { watchNamespaces: ["shop"] } });
  expect(parseFlags(forwarderPod.containers[0].args).kinds).toEqual([
    { apiVersion: "example.com/v1", kind: "Policy", namespace: "shop", labelSelector: "team in (a, b)" },
    { apiVersion: "v1", kind: "Node", labelSelector: "" },
    { apiVersion: "example.com/v1", kind: "Mouse", namespace: "lab", labelSelector: "" },
  ]);
  const grants = objects.flatMap(({ rules = [], metadata: { name, namespace = "*" } }) =>
    rules.map(({ resources, verbs }) => `${name.split(":")[2]} ${verbs} ${resources} in ${namespace}`),
  );
  expect(grants.filter((grant) => /policies|mice|forwarder.*nodes|functions.*events/.test(grant)).sort()).toEqual([
    "forwarder list,watch mice in lab",
    "forwarder list,watch nodes in *",
    "forwarder list,watch policies in shop",
    "functions get,list mice in lab",
    "functions get,list policies in shop",
    "functions list,create,update,delete events in default",
    "functions list,create,update,delete events in forecaddie",
    "functions list,create,update,delete events in lab",
    "functions list,create,update,delete events in shop",
    "functions patch policies/status in shop",
  ]);
});

test.for([
  [{ forwarder: { kinds: [{ kind: "v1/Secret" }] } }, /may read Secrets/],
  [{ forwarder: { kinds: [{ kind: "core/v1/Pod", resource: "secrets" }] } }, /may read Secrets/],
  [{ forwarder: { kinds: [{ kind: "v1/Pod", resource: "*" }] } }, /resource/],
  [{ forwarder: { kinds: [{ kind: "Widget" }] } }, /kind/],
  [{ cluster: { name: "" } }, /forecaddie cluster add/],
  [{ cluster: { name: "Prod" } }, /cluster.name/],
  [{ image: { repository: "" } }, /image.repository is required/],
  [{ aws: { credentials: "webIdentity" } }, /aws.roleArn is required/],
  [{ replicas: 3 }, /replicas/],
  [{ sidecar: { resources: { limits: { cpu: "100m" } } } }, /stalls requests/],
  [{ podDisruptionBudget: { minAvailable: 1, maxUnavailable: "50%" } }, /not both/],
])("refuses %j", async ([values, message]) => {
  await expect(renderChart(values)).rejects.toThrow(message);
});
