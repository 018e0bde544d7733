import { Stack, type StackSettings } from "../../infra/local/stack.ts";
import { testCloud } from "./cloud.ts";
import { TestCluster } from "./cluster.ts";
import { built, temporaryDirectory } from "./programs.ts";
import { ApiProxy } from "./proxy.ts";

/** The schedule is off, so that a lost event makes a test fail, unless `schedule` or `timeScale` is given. */
export interface TestStackOptions extends Omit<StackSettings, "dir" | "values"> {
  /** For the chart. */
  values?: object;
  /** Gives each cluster a `proxy` in front of its API server. */
  proxy?: boolean;
}

export function requireIsolation() {
  if (process.env.FORECADDIE_ISOLATED) return;
  throw new Error("This test needs a network namespace: run it with `npm test -- FILE`, or under test/support/isolate");
}

/** The local stack, in this process. */
export async function startStack(options: TestStackOptions = {}) {
  requireIsolation();
  await built();
  const { values = {}, timeScale = 1, schedule = "timeScale" in options, proxy, ...settings } = options;
  const proxies = new Map<string, ApiProxy>();
  const stack = new Stack({
    ...settings,
    dir: temporaryDirectory(),
    timeScale,
    schedule,
    disposable: true,
    values: [{ options: { hostGraceSeconds: 0, dnsGraceSeconds: 0 } }, values],
    apiFront: proxy ? (plane) => proxies.set(plane.name, new ApiProxy(plane)).get(plane.name).start() : undefined,
  });
  const stop = async () => {
    await stack.stop();
    for (const front of proxies.values()) front.stop();
  };
  try {
    await stack.start();
  } catch (error) {
    await stop();
    throw new Error(`${error.message}\nThe functions' log ends:\n${stack.cloud.tail()}`);
  }
  stack.publish();
  const cloud = testCloud(stack.awsEndpoint, stack.route53Endpoint, stack.clusters);
  const clusters = stack.clusters.map((local) => new TestCluster(stack, local, cloud, proxies.get(local.name)));
  await Promise.all(clusters.map((cluster) => cluster.rememberBaseline()));

  /** Takes every fault away and every change back. Returns the calls that IAM denied meanwhile. */
  async function reset() {
    for (const front of proxies.values()) front.clear();
    for (const cluster of clusters) await cluster.revive();
    await cloud.setFaults({});
    await cloud.setTime({ timeScale, schedule });
    await cloud.discardWaiting();
    await Promise.all(clusters.map((cluster) => cluster.reset()));
    const denials = await cloud.denials();
    await cloud.forget();
    for (const front of proxies.values()) front.requests = [];
    return denials;
  }

  /** What helps to see why a test failed. */
  async function diagnosis() {
    const failed = (await cloud.invocations()).filter(({ error }) => error).slice(-5);
    const logs = ["forwarder", "sidecar", "caddy"].map((name) => `${name}:\n${clusters[0].processes.get(name).tail()}`);
    const errors = failed.map(
      ({ function: name, error }) => `${name} failed: ${error.trace?.join("\n") ?? error.errorMessage}`,
    );
    return [...logs, ...errors].join("\n").replace(/^(.{400}).+$/gm, "$1…");
  }

  const { dir, awsEndpoint, route53Endpoint } = stack;
  return {
    dir,
    awsEndpoint,
    route53Endpoint,
    clusters,
    cloud,
    describe: () => stack.describe(),
    deploy: (root: string) => stack.deploy(root),
    reset,
    diagnosis,
    stop,
  };
}
