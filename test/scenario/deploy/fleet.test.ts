import net from "node:net";
import { EventBridgeClient, PutEventsCommand } from "@aws-sdk/client-eventbridge";
import {
  CreateSecretCommand,
  DeleteSecretCommand,
  PutSecretValueCommand,
  SecretsManagerClient,
} from "@aws-sdk/client-secrets-manager";
import { DeleteParameterCommand, PutParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { onTestFinished, vi } from "vitest";
import { listen } from "../../../infra/local/ports.ts";
import { Fleet } from "../../../shared/fleet/connect.ts";
import { Registry, UnknownClusterError } from "../../../shared/fleet/registry.ts";
import { CredentialError } from "../../../shared/fleet/token.ts";
import { readHosts } from "../../../shared/installation/stored-config.ts";
import { configMaps, ingresses } from "../../../shared/kube/objects.ts";
import { decodePublished } from "../../../shared/protocol/published.ts";
import { renderChart } from "../../support/chart.ts";
import { startEks } from "../../support/eks.ts";
import { eventually, expect, freePort, ingress, service, test } from "../../support/index.ts";

const REGISTRY = "/forecaddie/local/clusters";
const ROLE = "arn:aws:iam::222222222222:role/forecaddie/us-east-1/local/clusters/access";
const signal = new AbortController().signal;

/** Adds an entry for the length of the test, and returns the function that removes it sooner. */
async function register({ cloud }, name, entry, token?) {
  const [ssm, secrets] = [new SSMClient(cloud.clientConfig), new SecretsManagerClient(cloud.clientConfig)];
  const [Name, secretId] = [`${REGISTRY}/${name}`, `forecaddie/local/clusters/${name}`];
  const Value = JSON.stringify({ version: 1, namespace: "forecaddie", auth: { type: "token", secretId }, ...entry });
  if (token) await secrets.send(new CreateSecretCommand({ Name: secretId, SecretString: token }));
  await ssm.send(new PutParameterCommand({ Name, Value }));
  const remove = async () => {
    await ssm.send(new DeleteParameterCommand({ Name })).catch(() => {});
    await secrets.send(new DeleteSecretCommand({ SecretId: secretId })).catch(() => {});
  };
  onTestFinished(remove);
  return remove;
}

/** A warm function's fleet, and a clock that the test can move on. */
function warmFleet({ cloud }, endpoint = cloud.endpoint) {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const fleet = new Fleet(new Registry(REGISTRY, cloud.clientConfig), { ...cloud.clientConfig, endpoint });
  return {
    list: async (name) => (await fleet.connect(name, signal)).kube.list(ingresses),
    minutesPass: (minutes) => vi.setSystemTime(Date.now() + minutes * 60_000),
  };
}

const own = (cluster) => ({ server: cluster.server, certificateAuthority: btoa(cluster.ca) });
const eksEntry = ({ server, certificateAuthority }, clusterName = "main") => ({
  server,
  certificateAuthority,
  auth: { type: "eks", clusterName, region: "ap-south-1", roleArn: ROLE },
});

test("EKS in another account and region takes a token signed by the assumed role, renewed while warm", async ({
  cluster,
}) => {
  using eks = await startEks(cluster, { region: "ap-south-1" });
  eks.groupsOf = async (role) => role === ROLE && ["forecaddie:forecaddie:functions"];
  await register(cluster, "far", eksEntry(eks));
  await register(cluster, "misnamed", eksEntry(eks, "other"));
  await cluster.apply(ingress("shop", { "/": "web" }));
  const { list, minutesPass } = warmFleet(cluster, eks.endpoint);

  expect(await list("far")).toMatchObject([{ metadata: { name: "shop" } }]);
  minutesPass(9);
  await list("far");
  expect([eks.sessions.size, eks.tokens.size]).toEqual([1, 1]);
  minutesPass(2);
  await list("far");
  expect([eks.sessions.size, eks.tokens.size]).toEqual([2, 2]);
  await expect(list("misnamed")).rejects.toMatchObject({ status: 401 });
});

test("a warm function picks up a replaced token as soon as the old one is refused", async ({ cluster }) => {
  await register(cluster, "rotated", own(cluster), "revoked");
  const { list } = warmFleet(cluster);
  await expect(list("rotated")).rejects.toMatchObject({ status: 401 });
  const put = (SecretString) =>
    new SecretsManagerClient(cluster.cloud.clientConfig).send(
      new PutSecretValueCommand({ SecretId: "forecaddie/local/clusters/rotated", SecretString }),
    );
  await put('{"token": "very-secret"}');
  const error = await list("rotated").catch((it) => it);
  expect(error).toBeInstanceOf(CredentialError);
  expect(error.message).toMatch(/^(?!.*very-secret).*must hold the bare token/);
  await put(`${await cluster.tokenFor("forecaddie", "forecaddie-functions")}\r\n`);
  expect(await list("rotated")).toEqual([]);
});

test("a server that its entry's CA and name do not vouch for never sees the token", async ({ cluster }) => {
  using eks = await startEks(cluster);
  const { server, certificateAuthority } = eks;
  await register(cluster, "wrong-ca", { ...own(cluster), server }, "token");
  await register(cluster, "no-ca", { server }, "token");
  await register(cluster, "wrong-name", { server, certificateAuthority, serverName: "other.example.com" }, "token");
  await register(cluster, "named", { server, certificateAuthority, serverName: "kubernetes" }, "token");
  const { list } = warmFleet(cluster);
  await Promise.all(
    ["wrong-ca", "no-ca", "wrong-name"].map((name) => expect(list(name)).rejects.toThrow(/certificate/)),
  );
  expect(eks.tokens.size).toBe(0);
  await expect(list("named")).rejects.toMatchObject({ status: 401 });
});

test("a warm function rides out Parameter Store's silence, and forgets a cluster that was removed", async ({
  cluster,
}) => {
  const remove = await register(
    cluster,
    "leaving",
    own(cluster),
    await cluster.tokenFor("forecaddie", "forecaddie-functions"),
  );
  const { list, minutesPass } = warmFleet(cluster);
  await list("leaving");
  cluster.process("cloud").freeze();
  minutesPass(1);
  expect(await list("leaving")).toEqual([]);
  cluster.process("cloud").thaw();
  await remove();
  await expect(list("leaving")).rejects.toBeInstanceOf(UnknownClusterError);
});

test("an event for an unknown cluster is refused", async ({ cluster }) => {
  const detail = {
    version: 1,
    apiVersion: "v1",
    kind: "Service",
    statusOnly: false,
    ownNamespace: false,
    objects: [],
    cluster: "local",
  };
  const entry = {
    EventBusName: "forecaddie-local",
    Source: "forecaddie.cluster.stranger",
    DetailType: "Objects Changed",
    Detail: JSON.stringify(detail),
  };
  await new EventBridgeClient(cluster.cloud.clientConfig).send(new PutEventsCommand({ Entries: [entry] }));
  await eventually(async () => {
    const refused = (await cluster.cloud.invocations("reconcile-config")).find(
      ({ event }) => event.source === entry.Source,
    );
    expect(refused.error.errorMessage).toContain('Cluster "stranger" is not in the fleet');
  });
});

test("a cluster that hangs, and an entry that is broken, delay no other cluster's resync", async ({ cluster }) => {
  const held = [];
  const silent = net.createServer((socket) => held.push(socket));
  const port = await freePort();
  await listen(silent, port);
  const removeHung = await register(
    cluster,
    "a-hung",
    { ...own(cluster), server: `https://127.0.0.1:${port}` },
    "token",
  );
  await register(cluster, "a-broken", { version: 99 });
  await cluster.process("forwarder").stop();
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }));

  await cluster.cloud.fireSchedule();
  await expect(cluster.get("shop.example.com/")).toBeServedBy("web");
  await expect(cluster.status("shop")).toBecome(["127.0.0.1"]);
  await expect.poll(() => held.length).toBeGreaterThan(0);
  const ended = (await cluster.cloud.invocations()).filter(({ error }) => error);
  expect(ended.filter(({ event }) => event.detail?.cluster === "a-hung")).toEqual([]);

  await removeHung();
  silent.close();
  for (const socket of held) socket.destroy();
  await cluster.cloud.idle();
});

test("two installations in one cluster never serve each other's hosts", async ({ cluster }) => {
  const values = { cluster: { name: "inner" }, options: { classNames: ["inner"], statusAddresses: ["10.0.0.9"] } };
  const { objects } = await renderChart(values, { namespace: "inner" });
  await cluster.apply(objects.filter(({ kind }) => kind !== "Deployment"));
  await register(
    cluster,
    "inner",
    { ...own(cluster), namespace: "inner" },
    await cluster.tokenFor("inner", "forecaddie-functions"),
  );
  await cluster.apply(
    service("web"),
    ingress("shop", { "/": "web" }),
    ingress("plain", { "/": "web" }, { className: null }),
    ingress("admin", { "/": "web" }, { className: "inner" }),
  );
  await eventually(() => cluster.invoke("reconcile-config", { cluster: "inner" }));
  await cluster.cloud.resync();
  await cluster.settled();

  const config = await cluster.kube.get(configMaps, { namespace: "inner", name: "forecaddie-config" });
  const hosts = await readHosts({ ...cluster, namespace: "inner" }, decodePublished(config));
  expect([...hosts.keys()].filter(Boolean)).toEqual(["admin.example.com"]);
  await expect(cluster.get("plain.example.com/")).toBeServedBy("web");
  await expect(cluster.get("admin.example.com/")).toAnswer(404);
  await expect(cluster.status("admin")).toBecome(["10.0.0.9"]);
  await expect(cluster.status("shop")).toBecome(["127.0.0.1"]);

  const token = await cluster.tokenFor("inner", "forecaddie-functions");
  // It may get a ConfigMap by name wherever it serves Ingresses, for their headers, but no more.
  for (const verb of [
    ["delete", "configmap", "forecaddie-config"],
    ["annotate", "configmap", "forecaddie-config", "a=b"],
    ["get", "configmaps"],
  ]) {
    expect((await cluster.kubectl(["--token", token, "-n", "forecaddie", ...verb])).stderr).toContain("Forbidden");
  }
});
