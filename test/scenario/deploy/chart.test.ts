import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { configMaps } from "../../../shared/kube/objects.ts";
import { callerAs } from "../../support/caller.ts";
import { ACM_VALUES, CHART, renderChart } from "../../support/chart.ts";
import { expect, run, secret, temporaryDirectory, test, tool } from "../../support/index.ts";
import { succeeds } from "../../support/programs.ts";

const roleArn = "arn:aws:iam::111111111111:role/forwarder";
const senders = { proxyProtocolFrom: ["10.0.0.0/24"] };
const extras = {
  extraEnvs: [{ name: "A", value: "b" }],
  extraVolumes: [{ name: "roots", configMap: { name: "roots" } }],
  extraVolumeMounts: [{ name: "roots", mountPath: "/roots" }],
};
const enforcing = (level, name) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, labels: { "pod-security.kubernetes.io/enforce": level } },
});
const podOf = (namespace, spec) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace, generateName: "p" },
  spec,
});
const tryOut = (api, items) =>
  api.kubectl(["create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"], {
    input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  });

test.for([
  ["the defaults", {}],
  [
    "a public NLB with HTTP/3",
    { aws: { credentials: "webIdentity", roleArn }, networkPolicy: { enabled: true } },
    "values-nlb.yaml",
    "values-nlb-http3.yaml",
  ],
  [
    "an NLB that ends TLS, with an autoscaler and extras",
    {
      ...ACM_VALUES,
      ...extras,
      sidecar: { extraVolumeMounts: extras.extraVolumeMounts },
      forwarder: extras,
      commonLabels: { team: 7 },
      autoscaling: { enabled: true, targetMemoryUtilizationPercentage: 70, behavior: { scaleDown: {} } },
      networkPolicy: {
        enabled: true,
        from: [{ ipBlock: { cidr: "10.0.0.0/24" } }],
        egress: [{ to: [{ podSelector: {} }] }],
      },
    },
    "values-nlb.yaml",
    "values-nlb-acm.yaml",
  ],
  ["a DaemonSet", { kind: "DaemonSet" }],
  [
    "an internal NLB",
    { aws: { credentials: "instance", roleArn }, federation: { hub: true }, options: senders },
    "values-nlb-internal.yaml",
  ],
  [
    "everything else",
    {
      aws: { credentials: "secret", roleArn },
      functions: { createToken: true },
      replicaCount: 1,
      options: { email: "ops@example.com", acmeEABMacKey: "key", watchNamespaces: ["default"] },
      service: { type: "NodePort", nodePorts: { http: 30080 }, externalTrafficPolicy: "Local" },
      podDisruptionBudget: { minAvailable: "50%" },
      podAnnotations: { count: 1 },
      imagePullSecrets: [{ name: "registry" }],
      forwarder: {
        kinds: [{ kind: "apps/v1/Deployment" }],
        env: [{ name: "A", value: "b" }],
        nodeSelector: { a: "b" },
      },
    },
  ],
])("the API server accepts %s, pods included, in a restricted namespace", async ([, values, ...files], { api }) => {
  await api.apply(enforcing("restricted", "strict"));
  const { objects, caddyPod, forwarderPod } = await renderChart(values, { namespace: "strict", files });
  await succeeds(tryOut(api, [...objects, podOf("strict", caddyPod), podOf("strict", forwarderPod)]));
});

test("that namespace does refuse a pod that is not restricted", async ({ api }) => {
  await api.apply(enforcing("restricted", "strict"));
  const { caddyPod } = await renderChart({ podSecurityContext: { runAsNonRoot: false } });
  expect((await tryOut(api, [podOf("strict", caddyPod)])).stderr).toContain("violates PodSecurity");
});

test("host ports need the privileged level, and nothing else about the pod does", async ({ api }) => {
  await api.apply(enforcing("restricted", "strict"), enforcing("baseline", "usual"), enforcing("privileged", "open"));
  const values = { kind: "DaemonSet", hostPort: { enabled: true }, options: { http3: true } };
  const { objects, caddyPod } = await renderChart(values, { namespace: "open" });
  const refused = ["strict", "usual"].map((namespace) => podOf(namespace, caddyPod));
  const [{ stderr }] = await Promise.all([
    tryOut(api, refused),
    succeeds(tryOut(api, [...objects, podOf("open", caddyPod)])),
  ]);
  expect(stderr).toMatch(/"restricted:latest": hostPort \([^)]*\)\n.*"baseline:latest": hostPort \([^)]*\)\n/);
});

test("installing, upgrading, pruning and uninstalling leave the published config alone", async ({ api }) => {
  const values = "cluster.name=prod,aws.bus=b,aws.region=eu-west-1,image.repository=r,options.classNames=kept";
  const env = { KUBECONFIG: api.kubeconfig, HOME: temporaryDirectory() };
  const helm = (...args) => succeeds(run(tool("helm"), [...args, "--namespace", "kept"], { env }));
  await helm("install", "forecaddie", CHART, "--create-namespace", "--set", values);
  const metadata = { namespace: "kept", name: "forecaddie-config" };
  const [published] = await api.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { a: "b" } });
  await helm("upgrade", "forecaddie", CHART, "--set", `${values},options.debug=true`);
  const input = (await helm("get", "manifest", "forecaddie")).stdout;
  const prune = ["--prune", "--selector=app.kubernetes.io/instance=forecaddie", "--prune-allowlist=core/v1/ConfigMap"];
  await succeeds(api.kubectl(["apply", "--namespace=kept", "-f", "-", ...prune], { input }));
  await helm("uninstall", "forecaddie");
  expect(await api.kube.list(configMaps, { namespace: "kept" })).toMatchObject([{ metadata: published.metadata }]);
});

test("with watched namespaces, no part reads anything in another", async ({ api }) => {
  await api.apply(secret("tls", { key: "a" }, { namespace: "watched" }));
  const options = { watchNamespaces: ["watched"], classNames: ["narrow"] };
  await api.apply((await renderChart({ options }, { namespace: "narrow" })).objects);
  const may = async (part, resource, namespace, group = "") => {
    const user = `system:serviceaccount:narrow:forecaddie-${part}`;
    const spec = { user, resourceAttributes: { verb: "list", group, resource, namespace } };
    const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    return (await api.kube.call({ method: "POST", path, body: { spec } })).status.allowed;
  };
  for (const [part, resource, group] of [
    ["sidecar", "secrets"],
    ["forwarder", "ingresses", "networking.k8s.io"],
    ["functions", "ingresses", "networking.k8s.io"],
  ]) {
    await expect.poll(() => may(part, resource, "watched", group)).toBe(true);
    expect([await may(part, resource, "default", group), await may(part, resource, "", group)]).toEqual([false, false]);
  }
});

test.for([
  [
    "functions",
    ["PUT config", "PUT hosts", "POST shard-hosts-2", "PUT shard-hosts-1", "DELETE shard-hosts-1"],
    ["PUT options", "DELETE options", "DELETE hosts", "DELETE config", "PUT loaded", "DELETE loaded", "POST other"],
  ],
  ["sidecar", ["PUT loaded"], ["PUT config", "POST shard-hosts-2", "PUT shard-hosts-1", "DELETE shard-hosts-1"]],
])("the %s can write only its own ConfigMaps", async ([part, allowed, denied], { cluster }) => {
  const named = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "forecaddie", name } });
  await cluster.apply(named("forecaddie-shard-hosts-1"));
  await cluster.loaded();
  const statusOf = await callerAs(cluster, part);
  const isAllowed = async (attempt: string) => {
    const [method, name] = attempt.replace(" ", " forecaddie-").split(" ");
    const path = `/namespaces/forecaddie/configmaps${method === "POST" ? "" : `/${name}`}`;
    return { 200: true, 403: false }[
      await statusOf(path, { dryRun: "All" }, method, method === "DELETE" ? undefined : named(name))
    ];
  };
  const answers = async () => Promise.all([...allowed, ...denied].map(async (it) => [it, await isAllowed(it)]));
  await expect.poll(answers).toEqual([...allowed.map((it) => [it, true]), ...denied.map((it) => [it, false])]);
});

test.for(["forwarder", "functions"])("the cluster denies Secrets to the %s", async (part, { cluster }) => {
  const namespaces = ["default", "forecaddie"];
  await cluster.apply(namespaces.map((namespace) => secret("tls", { key: "a" }, { namespace })));
  const statusOf = await callerAs(cluster, part);
  expect(await statusOf("/services")).toBe(200);
  const refused = [await statusOf("/secrets"), await statusOf("/secrets", { watch: "1" })];
  for (const namespace of namespaces) {
    const path = `/namespaces/${namespace}`;
    refused.push(await statusOf(`${path}/secrets`), await statusOf(`${path}/secrets/tls`));
    // Indirect ways to read a Secret: a pod that mounts the Secret, a token Secret, or the sidecar's own token.
    for (const made of ["pods", "secrets", "serviceaccounts/forecaddie-sidecar/token"]) {
      refused.push(await statusOf(`${path}/${made}`, {}, "POST", {}));
    }
  }
  expect(new Set(refused)).toEqual(new Set([403]));
});

test("the local stack runs the chart's container commands", async ({ cluster }) => {
  const { caddyPod, forwarderPod } = await renderChart();
  const shape = (words) => words.map((word) => basename(word.replace(/=.*/, "")));
  for (const { name, command, args = [] } of [
    ...caddyPod.initContainers,
    ...caddyPod.containers,
    ...forwarderPod.containers,
  ]) {
    const running = readFileSync(`/proc/${cluster.process(name).pid}/cmdline`, "utf8");
    const words = shape(running.split("\0").filter(Boolean));
    // The sidecar's command turns into its supervisor, which keeps the arguments.
    if (name === "sidecar") expect(words.slice(-args.length)).toEqual(shape(args));
    else expect(words).toEqual(shape([...command, ...args]));
  }
});
