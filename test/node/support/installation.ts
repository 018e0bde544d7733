// Forecaddie in the cluster, handled as an operator would: with helm, kubectl and the command line.
import { globSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, type TestContext, vi } from "vitest";
import { STAGE } from "../../../infra/local/cloud/account.ts";
import { services } from "../../../shared/kube/objects.ts";
import { request } from "../../support/http.ts";
import { runCli } from "../../support/programs.ts";
import { WORK } from "../machine/inside.ts";
import { deployApplication, SHOP } from "./application.ts";
import { installChart } from "./chart.ts";
import { cloud, helm, kubectl, plane } from "./cluster.ts";
import { isReady, podsIn, podsOf } from "./pods.ts";

const namespace = "forecaddie";
/** For waits that hooks use too, where `expect.poll` is not allowed. */
export const PATIENCE = { timeout: 100_000, interval: 250 };
export const SERVICE = { namespace, name: "forecaddie" };

/** Installs a chart, and waits until the application is served. Returns where Caddy's Service is. */
export async function install(options = {}) {
  await installChart(options);
  await deployApplication();
  const { spec } = await plane.kube.get(services, SERVICE);
  const target = { address: spec.clusterIP, http: 80, https: 443 };
  await vi.waitFor(async () => {
    expect(new Set((await podsIn(namespace)).map(isReady))).toEqual(new Set([true]));
    expect((await request(target, SHOP)).echo?.service).toBe("web");
  }, PATIENCE);
  return target;
}

/** As a load balancer's controller would. */
export function assignAddress() {
  const status = { loadBalancer: { ingress: [{ hostname: "balancer.example.com" }] } };
  return plane.kube.patch(services, SERVICE, { status }, { subresource: "status" });
}

/** Waits until every rollout has ended and no old pod is left. */
export async function rolledOut() {
  await kubectl(`--namespace=${namespace}`, "rollout", "status", "deployments", "--timeout=5m");
  await expect
    .poll(async () => (await podsIn(namespace)).filter(({ metadata }) => metadata.deletionTimestamp))
    .toEqual([]);
}

/** The documented steps. Returns the objects that Helm's own step leaves in the namespace. */
export async function uninstall(): Promise<string[]> {
  await helm("uninstall", "forecaddie");
  // The garbage collector deletes a pod's Lease some time after the pod.
  const owners = ["get", `--namespace=${namespace}`, "all,leases", "--output=jsonpath={..ownerReferences[*].name}"];
  await vi.waitFor(async () => expect((await kubectl(...owners)).trim()).toBe(""), PATIENCE);
  const left = await kubectl("get", "--output=name", `--namespace=${namespace}`, "all,configmaps,secrets,roles,leases");
  await kubectl("delete", "namespace", namespace);
  return left.split("\n").filter(Boolean);
}

/** The exit code of `forecaddie`, and all that it printed. */
export async function forecaddie(...args: string[]) {
  const { code, stdout, stderr } = await runCli(args, { env: { ...cloud.env, FORECADDIE_STAGE: STAGE } });
  return { code, text: stdout + stderr };
}

/** Where one Caddy pod listens, past the Service. */
export async function caddyPods() {
  return (await podsOf("caddy")).map((pod) => ({ ...pod, address: pod.status.podIP, http: 8080, https: 8443 }));
}

/** For `afterEach`: what helps to see why a test failed. */
export async function explainFailure({ task }: TestContext) {
  if (task.result?.state !== "fail") return;
  console.error(await kubectl("get", "pods", "--all-namespaces", "--output=wide"));
  console.error(await kubectl("events", `--namespace=${namespace}`, "--types=Warning"));
  console.error((await forecaddie("doctor")).text);
  for (const file of globSync([join(WORK, "var-log/pods/forecaddie_*/*/*.log"), join(plane.dir, "kube*.log")])) {
    const lines = readFileSync(file, "utf8").trimEnd().split("\n").slice(-8);
    console.error([file.split("/pods/")[1] ?? basename(file), ...lines.map((line) => line.slice(0, 300))].join("\n"));
  }
}
