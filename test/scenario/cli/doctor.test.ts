import {
  DisableRuleCommand,
  EnableRuleCommand,
  EventBridgeClient,
  ListRulesCommand,
} from "@aws-sdk/client-eventbridge";
import { GetSecretValueCommand, PutSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { GetParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { onTestFinished } from "vitest";
import { readReports } from "../../../shared/installation/reports.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { ANNOTATIONS, encodePublished, pack } from "../../../shared/protocol/published.ts";
import { bareCli, cliJson } from "../../support/cli.ts";
import { eventually, expect, ingress, service, test } from "../../support/index.ts";

const LINKS = [
  "credentials",
  "stack",
  "bus",
  "function",
  "cluster access",
  "config",
  "pods",
  "forwarder",
  "sidecars",
  "address",
  "resync",
];

/** Checks that everything before the link works, and that nothing after it is blamed. */
async function expectBroken(cluster, link, detail, remedy, args = [], options = {}) {
  const { code, broken, links } = await cliJson(cluster, ["doctor", ...args], options);
  expect(broken).toMatchObject({ link, detail: expect.stringMatching(detail), remedy: expect.stringMatching(remedy) });
  expect(code).toBe(1);
  expect(links.slice(LINKS.indexOf(link) + 1).filter(({ state }) => state !== "skipped")).toEqual([]);
}

test("the probe goes round the loop, is timed, and causes no reload", async ({ cluster }) => {
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }));
  await cluster.settled();
  await cluster.cloud.resync();
  await cluster.cloud.idle();
  // The sidecar withdraws an earlier test's Warnings in its own time.
  await expect.poll(async () => (await cliJson(cluster, ["status"])).clusters[0].problems).toEqual([]);
  const state = async () => {
    const read = (name) => cluster.kube.get(configMaps, { namespace: cluster.namespace, name });
    // The spare listener's address alternates with each load.
    return [await cluster.caddyConfig(), (await read("forecaddie-config")).binaryData, await read("forecaddie-loaded")];
  };
  const before = await state();

  const { code, links, roundTripMs } = await cliJson(cluster, ["doctor"]);
  expect(links.map(({ link, state }) => [link, state])).toEqual(LINKS.map((link) => [link, "ok"]));
  expect(code).toBe(0);
  expect(roundTripMs.local).toBeGreaterThan(0);
  expect(JSON.stringify(await cluster.cloud.events())).toContain("forecaddie-probe");
  expect(await state()).toEqual(before);

  const together = await Promise.all([
    cluster.cli(["doctor"]),
    bareCli(["doctor", "--kubeconfig", cluster.kubeconfig]),
  ]);
  for (const { stdout } of together)
    expect(stdout).toMatch(
      /through the bus and reconcile-config in \d+ ms.*1 pod saw the probe; round trip \d+ ms.*Every link works/s,
    );
});

test("credentials and the stack", async ({ cluster }) => {
  const elsewhere = ["--stage", "prod", "--region", "us-east-1"];
  const anonymous = await bareCli(["doctor", ...elsewhere], { env: cluster.cloud.env });
  expect(anonymous).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/first broken link: credentials.*Sign in/s),
  });
  await expectBroken(cluster, "stack", /forecaddie-prod does not exist/, /serverless deploy --stage prod/, elsewhere, {
    env: cluster.cloud.env,
  });
});

test("a disabled rule on the bus", async ({ cluster }) => {
  const [events, EventBusName] = [new EventBridgeClient(cluster.cloud.clientConfig), "forecaddie-local"];
  const { Rules } = await events.send(new ListRulesCommand({ EventBusName }));
  const rule = { EventBusName, Name: Rules.find(({ Name }) => Name.includes("reconcile-config")).Name };
  await events.send(new DisableRuleCommand(rule));
  onTestFinished(() => events.send(new EnableRuleCommand(rule)));
  await expectBroken(cluster, "bus", /wakes reconcile-config, is disabled/, /aws events enable-rule/);
});

test("a function that cannot read the fleet", async ({ cluster }) => {
  await cluster.cloud.setFaults({ fail: { ssm: 1 } });
  await expectBroken(cluster, "function", /inspect cannot read the fleet/, /logs/);
});

test("a credential that the cluster refuses", async ({ cluster }) => {
  const { clientConfig } = cluster.cloud;
  const entry = await new SSMClient(clientConfig).send(
    new GetParameterCommand({ Name: "/forecaddie/local/clusters/local" }),
  );
  const [secrets, SecretId] = [new SecretsManagerClient(clientConfig), JSON.parse(entry.Parameter.Value).auth.secretId];
  const store = async (SecretString) => {
    await secrets.send(new PutSecretValueCommand({ SecretId, SecretString }));
    await cluster.cloud.cool();
  };
  const { SecretString: token } = await secrets.send(new GetSecretValueCommand({ SecretId }));
  await store("revoked");
  try {
    await expectBroken(cluster, "cluster access", /401/, /credential was refused/);
    expect(await cluster.cli(["status"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/cannot be read.*401/),
    });
  } finally {
    await store(token);
  }
});

test("missing RBAC", async ({ cluster }) => {
  const bindings = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRoleBinding",
    plural: "clusterrolebindings",
  };
  const { metadata, subjects } = (await cluster.kube.list(bindings)).find(({ metadata }) =>
    /forecaddie.*functions/.test(metadata.name),
  );
  await cluster.kube.patch(bindings, metadata, { subjects: [] });
  try {
    await expectBroken(
      cluster,
      "cluster access",
      /RBAC does not allow: list ingressclasses, get ingresses in all/,
      /helm upgrade/,
    );
  } finally {
    await cluster.kube.patch(bindings, metadata, { subjects });
  }
});

test("invalid options", async ({ cluster }) => {
  await cluster.setOptions({ updateStatus: "perhaps" });
  await expectBroken(cluster, "config", /updateStatus: "perhaps"/, /Mend/);
});

test("a dead forwarder, although resyncs go on", async ({ cluster }) => {
  await cluster.process("forwarder").stop("SIGKILL");
  await cluster.cloud.setTime({ timeScale: 120, schedule: true });
  await expectBroken(cluster, "forwarder", /did not wake reconcile-config within 2 s/, /forecaddie-forwarder/, [
    "--timeout",
    "2",
  ]);
});

test("a dead sidecar", async ({ cluster }) => {
  await cluster.process("sidecar").stop("SIGKILL");
  await expectBroken(cluster, "sidecars", `${cluster.podName} did not see the probe`, /-c sidecar/, ["--timeout", "8"]);
});

test("a config that the sidecars refuse", async ({ cluster }) => {
  const refused = encodePublished(pack(JSON.stringify({ caddy: { apps: { exec: {} } } }), 1));
  const metadata = { annotations: { [ANNOTATIONS.pin]: "pause" } };
  await cluster.kube.patch(
    configMaps,
    { namespace: cluster.namespace, name: "forecaddie-config" },
    { ...refused, metadata },
  );
  await eventually(async () => expect((await readReports(cluster))[0].error).toBeDefined());
  await expectBroken(cluster, "sidecars", new RegExp(`${cluster.podName} serves \\w{12}: .`), /-c sidecar/);
});
