import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_NAMESPACE, SERVICE_LABEL, SERVICE_NAME } from "../../shared/kube/names.ts";
import { type EndpointSlice, endpointSlices, services } from "../../shared/kube/objects.ts";
import { pause } from "../../shared/runtime/backoff.ts";
import { chartPorts, enablesGateways, install, type Manifest, renderChart } from "./chart.ts";
import { environmentFor, forwarderRole, REGION, STACK } from "./cloud/account.ts";
import { ControlPlane } from "./control-plane.ts";
import { readJson, writeJson } from "./files.ts";
import { GatewayBalancer } from "./gateway-balancer.ts";
import { gatewayCrds } from "./gateway-crds.ts";
import { LocalPod } from "./pod.ts";
import { BLOCK_SIZE, LOOPBACK } from "./ports.ts";
import type { Supervised } from "./process.ts";
import { register } from "./register.ts";

export interface ClusterSettings {
  /** The cluster's position in the stack, counted from 1. */
  number: number;
  dir: string;
  /** The package whose chart and bundles run. */
  root: string;
  hub: boolean;
  awsEndpoint: string;
  port(purpose: string): Promise<number>;
  /** The first of a block of free ports. */
  portBlock(purpose: string): Promise<number>;
  /** Tells the user something. */
  report(line: string): void;
  /** Serves Gateway API, with CRDs and a load balancer of our own. */
  gatewayApi?: boolean;
  /** Further values for the chart: files, or the values themselves. */
  values: (string | object)[];
  disposable?: boolean;
  /** Puts a proxy in front of the API server, and returns the URL that the functions and pods then use. */
  apiFront?(plane: ControlPlane): Promise<string>;
}

const namespace = DEFAULT_NAMESPACE;
const CADDY_SERVICE = { namespace, name: SERVICE_NAME };
const PROBE_MS = 500;
const PROBE_FAILURES = 4;

export function clusterName(number: number): string {
  return number === 1 ? "local" : `local-${number}`;
}

/** One cluster with the chart installed, and the little that a kubelet and the controllers would do for it. */
export class LocalCluster {
  readonly name: string;
  readonly plane: ControlPlane;
  /** By their names in the chart's values. */
  readonly ports: Record<string, number>;
  #settings: ClusterSettings;
  readonly #pods = new Map<string, LocalPod>();
  readonly #furtherCaddyPods: LocalPod[] = [];
  readonly #stopped = new AbortController();
  #server: string;
  #firstGatewayPort: Promise<number> | undefined;

  static async create(settings: ClusterSettings): Promise<LocalCluster> {
    mkdirSync(settings.dir, { recursive: true });
    const plane = await ControlPlane.create({ ...settings, name: clusterName(settings.number) });
    return new LocalCluster(settings, plane, await portsFrom(settings.root, settings.port));
  }

  private constructor(settings: ClusterSettings, plane: ControlPlane, ports: Record<string, number>) {
    this.name = plane.name;
    this.plane = plane;
    this.ports = ports;
    this.#settings = settings;
    this.#server = plane.server;
  }

  get caddyPod(): LocalPod {
    const pod = this.#pods.get(SERVICE_NAME);
    if (!pod) throw new Error("The chart has no Deployment for Caddy");
    return pod;
  }

  /** By their names in stack.json. */
  get processes(): Map<string, Supervised> {
    const containers = [...this.#pods.values()].flatMap((pod) => [...pod.containers]);
    return new Map([["etcd", this.plane.etcd], ["apiserver", this.plane.apiserver], ...containers]);
  }

  /** Starts the control plane and installs the chart. */
  async install(signal: AbortSignal): Promise<void> {
    const { plane } = this;
    const [manifests] = await Promise.all([this.#render(this.ports), plane.start(signal)]);
    this.#server = (await this.#settings.apiFront?.(plane)) ?? plane.server;
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } };
    const crds = this.#settings.gatewayApi ? gatewayCrds() : [];
    await install(plane.kube, [home, ...crds, ...manifests], join(plane.dir, "installed.json"));
    for (const deployment of manifests.filter(isWorkload)) {
      const { name } = deployment.metadata;
      this.#pods.set(name, await this.#pod(deployment, `${name}-0`));
    }
    await this.#assignAddress();
  }

  /** `helm upgrade` to the chart of the package in `root`, with further values. Running pods stay as they are. */
  async upgrade(root: string, values: object): Promise<void> {
    const settings = { ...this.#settings, root, values: [...this.#settings.values, values] };
    await install(this.plane.kube, await this.#render(this.ports, settings), join(this.plane.dir, "installed.json"));
    this.#settings = settings;
  }

  register(): Promise<void> {
    return register(this.plane, this.#server, this.#settings.awsEndpoint);
  }

  async startPods(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    for (const pod of this.#pods.values()) pod.start();
    await this.ready(signal);
    await this.#publishReadiness(true);
    void this.#followReadiness();
    const { gatewayApi, report } = this.#settings;
    if (gatewayApi) void new GatewayBalancer(this.plane.kube.until(this.#stopped.signal), report).run();
  }

  async ready(signal?: AbortSignal): Promise<void> {
    await Promise.all([...this.#pods.values()].map((pod) => pod.ready(signal)));
  }

  /** A further Caddy pod, with ports of its own and not yet started. Its caller stops it. */
  async newCaddyPod(
    name: string,
    port: () => Promise<number>,
  ): Promise<{ pod: LocalPod; ports: Record<string, number> }> {
    const ports = await portsFrom(this.#settings.root, port);
    const manifests = await this.#render(ports);
    const deployment = manifests.filter(isWorkload).find(({ metadata }) => metadata.name === SERVICE_NAME);
    const pod = await this.#pod(deployment as Manifest, name);
    this.#furtherCaddyPods.push(pod);
    return { pod, ports };
  }

  async stopPods(): Promise<void> {
    this.#stopped.abort();
    const signal = this.#settings.disposable ? "SIGKILL" : "SIGTERM";
    await Promise.all([...this.#pods.values()].map((pod) => pod.stop(signal)));
  }

  async #render(ports: Record<string, number>, settings = this.#settings): Promise<Manifest[]> {
    const { root, dir, hub, gatewayApi } = settings;
    const defaults = { replicaCount: 1, options: { publicHttpPort: ports.http, publicHttpsPort: ports.https } };
    const fixed = { cluster: { name: this.name }, aws: { region: REGION, bus: STACK }, bindAddress: LOOPBACK, ports };
    const image = { repository: "forecaddie" };
    // Helm would look the first release's claim up. Here that volume is a folder of the pod's.
    const hasVolume = existsSync(join(dir, `${SERVICE_NAME}-0`, "data", "caddy", "acme"));
    const certificates = { existingClaim: hasVolume ? "forecaddie-certificates" : "" };
    const gateways = gatewayApi || enablesGateways(settings.values) ? [await this.#gatewayValues()] : [];
    return renderChart(root, dir, [
      { ...defaults, image, certificates, federation: { hub } },
      ...settings.values,
      fixed,
      ...gateways,
    ]);
  }

  async #gatewayValues(): Promise<object> {
    this.#firstGatewayPort ??= this.#settings.portBlock("gateways");
    const first = await this.#firstGatewayPort;
    return { gateway: { enabled: true, ports: { first, last: first + BLOCK_SIZE - 1 } } };
  }

  #pod(deployment: Manifest, name: string): Promise<LocalPod> {
    const { root, awsEndpoint } = this.#settings;
    const isForwarder = deployment.metadata.name !== SERVICE_NAME;
    const env = isForwarder ? environmentFor(forwarderRole(this.name), awsEndpoint) : {};
    return LocalPod.create(deployment, { name, root, plane: this.plane, server: this.#server, env });
  }

  /** Gives Caddy's Service its load balancer address. It does so once, so that a user can change or remove it. */
  async #assignAddress(): Promise<void> {
    const { kube, dir } = this.plane;
    const record = join(dir, "load-balancer.json");
    const service = await kube.get(services, CADDY_SERVICE);
    const uid = service?.metadata.uid;
    if (service?.spec?.type !== "LoadBalancer" || readJson<{ uid: string }>(record)?.uid === uid) return;
    const status = { loadBalancer: { ingress: [{ ip: `127.0.0.${this.#settings.number}` }] } };
    await kube.patch(services, CADDY_SERVICE, { status }, { subresource: "status" });
    writeJson(record, { version: 1, uid });
  }

  async #followReadiness(): Promise<void> {
    const { signal } = this.#stopped;
    let published = true;
    for (let failures = 0; !signal.aborted; await pause(PROBE_MS, signal)) {
      const further = this.#furtherCaddyPods.filter(({ containers }) => containers.get("caddy")?.running);
      failures = await Promise.any([this.caddyPod, ...further].map((pod) => pod.probe())).then(
        () => 0,
        () => failures + 1,
      );
      const ready = failures < PROBE_FAILURES;
      if (ready === published || signal.aborted) continue;
      // While the API server is away, the next round tries again.
      published = await this.#publishReadiness(ready).then(
        () => ready,
        () => !ready,
      );
    }
  }

  async #publishReadiness(ready: boolean): Promise<void> {
    const kube = this.plane.kube.until(this.#stopped.signal);
    const slice: EndpointSlice = {
      metadata: { ...CADDY_SERVICE, labels: { [SERVICE_LABEL]: SERVICE_NAME } },
      addressType: "IPv4",
      // EndpointSlices refuse loopback addresses. Nothing dials this one.
      endpoints: [{ addresses: ["192.0.2.2"], conditions: { ready, serving: ready, terminating: false } }],
      ports: ["http", "https"].map((name) => ({ name, port: this.ports[name] })),
    };
    if (await kube.get(endpointSlices, CADDY_SERVICE)) await kube.patch(endpointSlices, CADDY_SERVICE, slice);
    else await kube.create(endpointSlices, slice);
  }
}

/** A Deployment or a DaemonSet gets exactly one pod here. */
function isWorkload({ kind }: Manifest): boolean {
  return kind === "Deployment" || kind === "DaemonSet";
}

async function portsFrom(root: string, port: (purpose: string) => Promise<number>): Promise<Record<string, number>> {
  return Object.fromEntries(await Promise.all(chartPorts(root).map(async (name) => [name, await port(name)])));
}
