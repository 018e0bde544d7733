import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { CHART, renderChart } from "../../support/chart.ts";
import { releaseIn } from "../../support/helm.ts";
import { expect, test } from "../../support/index.ts";
import { hasRelease, unpackRelease } from "../../support/release.ts";

const AUTOSCALING = "--set=autoscaling.enabled=true";

function deploymentIn(api, namespace) {
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments/forecaddie`;
  return {
    spec: async () => (await api.kube.call({ method: "GET", path })).spec,
    /** As the autoscaler does it. */
    scale: (replicas) =>
      api.kube.call({
        method: "PATCH",
        path: `${path}/scale`,
        query: { fieldManager: "kube-controller-manager" },
        headers: { "content-type": "application/merge-patch+json" },
        body: { spec: { replicas } },
      }),
  };
}

test("--reuse-values from the first release gives what a fresh install does", async ({ api, onTestFinished, skip }) => {
  skip(!(await hasRelease()), "It reads that release from git: run `git fetch --unshallow`");
  const namespace = "reused";
  const { upgrade } = releaseIn(api, namespace, onTestFinished);
  // These values are reused too, so they are the same on both sides.
  const caddy = { image: { tag: "2.11.2-alpine" } };
  await upgrade(join(await unpackRelease("infra/chart"), "infra", "chart"));
  const same = { aws: { bus: "b" }, image: { repository: "r" }, ingressClass: { create: false }, caddy };
  const cases = [
    {},
    { autoscaling: { enabled: true }, networkPolicy: { enabled: true } },
    { kind: "DaemonSet", hostPort: { enabled: true } },
  ];
  const compare = async (values) => {
    const flags = ["--reuse-values", `--set-json=${JSON.stringify(values)}`, "--dry-run=client", "--output=json"];
    const { manifest } = JSON.parse(await upgrade(CHART, ...flags));
    const reused = parseAllDocuments(manifest, { version: "1.1" }).flatMap((document) => document.toJS() ?? []);
    expect(reused).toEqual((await renderChart({ ...same, ...values }, { namespace })).objects);
  };
  await Promise.all(cases.map(compare));
  await upgrade(CHART, "--reuse-values");
  const [sidecar] = (await deploymentIn(api, namespace).spec()).template.spec.initContainers;
  expect(sidecar.livenessProbe).toHaveProperty("exec");
});

test.for([
  ["server", true],
  ["client", false],
])("%s-side upgrades keep the count as the autoscaler takes over", async ([side, flag], { api, onTestFinished }) => {
  const release = releaseIn(api, `scaled-${side}`, onTestFinished);
  const { spec, scale } = deploymentIn(api, `scaled-${side}`);
  const countAfter = async (...flags) => {
    await release.upgrade(CHART, `--server-side=${flag}`, ...flags);
    return (await spec()).replicas;
  };
  expect(await countAfter("--set=replicaCount=4")).toBe(4);
  expect(await countAfter(AUTOSCALING)).toBe(4);
  expect(await countAfter(AUTOSCALING)).toBe(4);
  await scale(7);
  expect(await countAfter(AUTOSCALING)).toBe(7);
});

test("a rollout waits longer until the namespace has the label that the notes ask for", async ({
  api,
  onTestFinished,
}) => {
  const { upgrade } = releaseIn(api, "gated", onTestFinished);
  const { spec } = deploymentIn(api, "gated");
  const nlb = [`--values=${join(CHART, "values-nlb.yaml")}`, "--set=options.proxyProtocolFrom=10.0.0.0/24"];
  const [, remedy] = /kubectl (label namespace .*)/.exec(await upgrade(CHART, ...nlb));
  expect((await spec()).minReadySeconds).toBe(120);
  await api.kubectl(remedy.split(" "));
  expect(await upgrade(CHART, ...nlb)).not.toContain("kubectl label");
  expect((await spec()).minReadySeconds).toBe(20);
});

test("the first release's volume stays mounted for the import, until it is given up", async ({
  api,
  onTestFinished,
  skip,
}) => {
  skip(!(await hasRelease()), "It reads that release from git: run `git fetch --unshallow`");
  const { upgrade } = releaseIn(api, "volume", onTestFinished);
  const data = async () =>
    (await deploymentIn(api, "volume").spec()).template.spec.volumes.find(({ name }) => name === "data");
  const email = "--set=options.email=ops@example.com";
  await upgrade(join(await unpackRelease("infra/chart"), "infra", "chart"), email, "--set=replicaCount=1");
  await expect(upgrade(CHART, email)).rejects.toThrow("Upgrade once with replicaCount: 1");
  await upgrade(CHART, email, "--set=replicaCount=1");
  expect((await data()).persistentVolumeClaim).toEqual({ claimName: "forecaddie-certificates" });
  await upgrade(CHART, email, "--set=certificates.persist=false");
  expect(await data()).toEqual({ name: "data", emptyDir: {} });
});
