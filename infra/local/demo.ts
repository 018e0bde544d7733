import { once } from "node:events";
import http from "node:http";
import { join } from "node:path";
import { GATEWAY_API_VERSION, GATEWAY_CONTROLLER_NAME } from "../../shared/kube/gateway.ts";
import { ingresses, services } from "../../shared/kube/objects.ts";
import { install, type Manifest } from "./chart.ts";
import type { LocalCluster } from "./cluster.ts";
import { LOOPBACK, listen } from "./ports.ts";
import { ready } from "./process.ts";

export interface Demo {
  host: string;
  port: number;
  /** Adds the record that serves the host from every cluster. */
  federated: boolean;
  /** Adds a Gateway with a route to the same application. */
  gatewayApi?: boolean;
}

const metadata = { namespace: "default", name: "demo" };
/** Port 80 would need root. */
export const DEMO_GATEWAY_PORT = 8080;

/**
 * Applies a sample Service and Ingress. The application listens on the Service's own address, which is on loopback,
 * so it needs neither pod addresses nor root.
 */
export async function startDemo(cluster: LocalCluster, demo: Demo): Promise<void> {
  const { kube, dir } = cluster.plane;
  await install(kube, manifests(demo), join(dir, "demo.json"));
  const address = (await kube.get(services, metadata))?.spec?.clusterIP;
  const server = http.createServer(({ method, url, headers }, response) => {
    response.setHeader("content-type", "text/plain; charset=utf-8");
    response.end(`Hello from the demo in cluster ${cluster.name}, through Caddy: ${method} ${headers.host}${url}\n`);
  });
  await listen(server.unref(), demo.port, address);
}

/** Waits until the sample answers through Caddy, unless its user has edited it. */
export async function demoAnswers(cluster: LocalCluster, host: string, signal: AbortSignal): Promise<void> {
  const { metadata: stored, spec } = (await cluster.plane.kube.get(ingresses, metadata)) ?? {};
  if (spec?.rules?.[0]?.host !== host || Date.now() - Date.parse(stored?.creationTimestamp ?? "") > 10_000) return;
  const check = async (): Promise<void> => {
    const request = http.get({ host: LOOPBACK, port: cluster.ports.http, headers: { host }, agent: false });
    const [response]: http.IncomingMessage[] = await once(request, "response", { signal: AbortSignal.timeout(2000) });
    if (response?.resume().statusCode === 404) throw new Error(`${host} has no route`);
  };
  await ready([...cluster.caddyPod.containers.values()], check, signal);
}

function manifests({ host, port, federated, gatewayApi }: Demo): Manifest[] {
  const backend = { service: { name: metadata.name, port: { name: "http" } } };
  const rules = [{ host, http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }];
  const record = { apiVersion: "multiclusterdns.kubefed.io/v1alpha1", kind: "IngressDNSRecord", metadata };
  return [
    { apiVersion: "v1", kind: "Service", metadata, spec: { ports: [{ name: "http", port }] } },
    { apiVersion: ingresses.apiVersion, kind: "Ingress", metadata, spec: { ingressClassName: "caddy", rules } },
    ...(federated ? [{ ...record, spec: { hosts: [host] } }] : []),
    ...(gatewayApi ? gatewayManifests(port) : []),
  ];
}

function gatewayManifests(port: number): Manifest[] {
  const [apiVersion, { name }] = [GATEWAY_API_VERSION, metadata];
  const listeners = [{ name: "http", protocol: "HTTP", port: DEMO_GATEWAY_PORT }];
  const rules = [{ backendRefs: [{ name, port }] }];
  return [
    {
      apiVersion,
      kind: "GatewayClass",
      metadata: { name: "caddy" },
      spec: { controllerName: GATEWAY_CONTROLLER_NAME },
    },
    { apiVersion, kind: "Gateway", metadata, spec: { gatewayClassName: "caddy", listeners } },
    { apiVersion, kind: "HTTPRoute", metadata, spec: { parentRefs: [{ name }], rules } },
  ];
}
