import { Stack } from "../../../infra/local/stack.ts";
import { configMaps, ingressClasses } from "../../../shared/kube/objects.ts";
import { testCloud } from "../../support/cloud.ts";
import { until } from "../../support/probe.ts";
import { disposablePlane, freePort, startProgram, tool } from "../../support/programs.ts";
import { causesIn } from "../../support/reloads.ts";
import { Workload } from "./workload.ts";

/** One function's write wakes the next well within this time. */
const IDLE_MS = 400;

/** Forecaddie as the chart installs it, on the local stack. Like Traefik, it also serves hosts with TLS over HTTP. */
export async function startForecaddie(dir: string, valuesFiles: string[]) {
  const values = [{ options: { sslRedirect: false } }, ...valuesFiles];
  const stack = new Stack({ dir, disposable: true, schedule: false, values });
  await stack.start().catch(async (error) => {
    await stack.stop();
    throw error;
  });
  const [{ plane, ports, processes, caddyPod }] = stack.clusters;
  const cloud = testCloud(stack.awsEndpoint, undefined, stack.clusters);
  const options = { namespace: "forecaddie", name: "forecaddie-options" };
  return {
    name: "Forecaddie",
    http: ports.http,
    https: ports.https,
    workload: new Workload(plane),
    /** The first of them serves the requests. */
    programs: () => Object.fromEntries(["caddy", "sidecar", "forwarder"].map((it) => [it, processes.get(it).pid])),
    stop: () => stack.stop(),
    stack,
    cloud,
    runDirectory: caddyPod.volume("run"),
    adminSocket: caddyPod.adminSocket,
    setOptions: (data) => plane.kube.patch(configMaps, options, { data }),
    reloads: () => causesIn(processes.get("sidecar").log()),
    /** `cloud.idle` would list the whole cluster again and again. */
    idle: () =>
      until(async () => (await cloud.quietMs()) > IDLE_MS, "Functions are still running", { timeout: 180_000 }),
  };
}

/** Traefik's Ingress provider, unthrottled and publishing status, on an API server of its own. */
export async function startTraefik(dir: string) {
  const plane = await disposablePlane("traefik", dir);
  const [http, https] = [await freePort(), await freePort()];
  const command = [
    tool("traefik"),
    "--global.checkNewVersion=false",
    "--global.sendAnonymousUsage=false",
    `--entryPoints.web.address=127.0.0.1:${http}`,
    `--entryPoints.websecure.address=127.0.0.1:${https}`,
    "--entryPoints.websecure.http.tls=true",
    "--providers.providersThrottleDuration=0",
    "--providers.kubernetesIngress.throttleDuration=0",
    "--providers.kubernetesIngress.ingressEndpoint.ip=127.0.0.1",
  ];
  await plane.start();
  await plane.kube.create(ingressClasses, {
    metadata: { name: "caddy" },
    spec: { controller: "traefik.io/ingress-controller" },
  });
  const env = { KUBECONFIG: plane.kubeconfig };
  const traefik = await startProgram("traefik", command, () => fetch(`http://127.0.0.1:${http}`), { env, dir });
  return {
    name: "Traefik",
    http,
    https,
    workload: new Workload(plane),
    programs: () => ({ traefik: traefik.pid }),
    async stop() {
      await traefik.stop("SIGKILL");
      await plane.stop();
    },
  };
}
