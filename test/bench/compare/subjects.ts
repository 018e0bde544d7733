import assert from "node:assert";
import { Stack } from "../../../infra/local/stack.ts";
import { GATEWAY_CONTROLLER_NAME, GATEWAY_NAME_LABEL } from "../../../shared/kube/gateway.ts";
import { configMaps, ingressClasses, services } from "../../../shared/kube/objects.ts";
import { testCloud } from "../../support/cloud.ts";
import { eventually, until } from "../../support/probe.ts";
import { disposablePlane, freePort, startProgram, tool } from "../../support/programs.ts";
import { causesIn } from "../../support/reloads.ts";
import { GatewayWorkload, installCrds } from "./gateway-workload.ts";
import { Workload } from "./workload.ts";

/** One function's write wakes the next well within this time. */
const IDLE_MS = 400;

/** Traefik and Forecaddie, as each is set up for one API. */
export const STARTERS = {
  ingress: { ours: startForecaddie, peer: startTraefikForIngress },
  gateway: { ours: startForecaddieForGateway, peer: startTraefikForGateway },
};

/** Forecaddie as the chart installs it, on the local stack. Like Traefik, it also serves hosts with TLS over HTTP. */
async function startForecaddie(dir: string, moreValues: (string | object)[]) {
  const values = [{ options: { sslRedirect: false } }, ...moreValues];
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

/** Clients go straight to the pod ports that the Gateway's Service targets, as they do to Traefik's. */
async function startForecaddieForGateway(dir: string, valuesFiles: string[]) {
  const subject = await startForecaddie(dir, [{ gateway: { enabled: true } }, ...valuesFiles]);
  const [{ plane }] = subject.stack.clusters;
  const workload = new GatewayWorkload(plane);
  const findService = async () => {
    const [service] = await plane.kube.list(services, { labelSelector: GATEWAY_NAME_LABEL });
    assert(service, "The Gateway has no Service");
    return service;
  };
  try {
    await installCrds(plane.kube);
    await workload.createGateway(GATEWAY_CONTROLLER_NAME, { http: 80, https: 443 });
    const { metadata, spec } = await eventually(findService, { timeout: 120_000 });
    const status = { loadBalancer: { ingress: [{ ip: "127.0.0.1" }] } };
    await plane.kube.patch(services, metadata, { status }, { subresource: "status" });
    const [http, https] = [80, 443].map((number) => spec.ports.find(({ port }) => port === number).targetPort);
    return { ...subject, workload, http, https };
  } catch (error) {
    await subject.stop();
    throw error;
  }
}

function startTraefikForIngress(dir: string) {
  const flags = ["kubernetesIngress.throttleDuration=0", "kubernetesIngress.ingressEndpoint.ip=127.0.0.1"];
  return startTraefik(dir, flags, async (plane) => {
    const spec = { controller: "traefik.io/ingress-controller" };
    await plane.kube.create(ingressClasses, { metadata: { name: "caddy" }, spec });
    return new Workload(plane);
  });
}

function startTraefikForGateway(dir: string) {
  const flags = ["kubernetesGateway.throttleDuration=0", "kubernetesGateway.statusAddress.ip=127.0.0.1"];
  return startTraefik(dir, flags, async (plane, ports) => {
    const workload = new GatewayWorkload(plane);
    await installCrds(plane.kube);
    // Traefik takes only listeners whose ports are those of its entry points.
    await workload.createGateway("traefik.io/gateway-controller", ports);
    return workload;
  });
}

/** One provider, unthrottled and publishing status, on an API server of its own. `prepare` returns the workload. */
async function startTraefik(dir: string, providerFlags: string[], prepare) {
  const plane = await disposablePlane("traefik", dir);
  const [http, https] = [await freePort(), await freePort()];
  const command = [
    tool("traefik"),
    "--global.checkNewVersion=false",
    "--global.sendAnonymousUsage=false",
    `--entryPoints.web.address=127.0.0.1:${http}`,
    `--entryPoints.websecure.address=127.0.0.1:${https}`,
    "--entryPoints.websecure.http.tls=true",
    ...["providersThrottleDuration=0", ...providerFlags].map((flag) => `--providers.${flag}`),
  ];
  await plane.start();
  const workload = await prepare(plane, { http, https });
  const env = { KUBECONFIG: plane.kubeconfig };
  const traefik = await startProgram("traefik", command, () => fetch(`http://127.0.0.1:${http}`), { env, dir });
  return {
    name: "Traefik",
    http,
    https,
    workload,
    programs: () => ({ traefik: traefik.pid }),
    async stop() {
      await traefik.stop("SIGKILL");
      await plane.stop();
    },
  };
}
