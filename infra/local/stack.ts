import { hash } from "node:crypto";
import { EventEmitter } from "node:events";
import { mkdirSync, realpathSync, rmSync } from "node:fs";
import type { Server } from "node:net";
import { join, resolve } from "node:path";
import { ROOT } from "../aws/package.ts";
import { programPath } from "../tooling/programs.mjs";
import { type CloudConfig, REGISTRY } from "./cloud/account.ts";
import { callAws, callControl } from "./cloud/client.ts";
import { type ClusterSettings, clusterName, LocalCluster } from "./cluster.ts";
import { bundlePath, readJson, writeJson } from "./files.ts";
import { claim, freeBlock, freePort, LOOPBACK, requireFree } from "./ports.ts";
import { ready, Supervised } from "./process.ts";

export interface StackSettings
  extends Partial<Pick<ClusterSettings, "values" | "disposable" | "apiFront" | "gatewayApi">> {
  dir: string;
  /** A built package whose functions, chart and programs run in place of this one's, such as an earlier release. */
  root?: string;
  /** Absent means any free port. */
  httpPort?: number;
  httpsPort?: number;
  clusters?: number;
  timeScale?: number;
  /** False leaves the one-minute rule to be fired by hand. */
  schedule?: boolean;
  dnsZones?: string[];
  /** The stack's parameters, as `serverless deploy --param` takes them. */
  parameters?: Record<string, string>;
  /** Further serverless.yml files, whose functions run too. */
  services?: string[];
}

/** The content of stack.json. */
export interface StackFile {
  name: string;
  kubeconfig: string;
  http: number;
  https: number;
  caddyAdmin: string;
  awsEndpoint: string;
  route53Endpoint?: string;
  pids: Record<string, number>;
  members: StackFile[];
}

const FAILOVER_DELAY_SECONDS = 45;
/** Limits the stand-in's heap. Under steady load, V8 would keep enlarging it although the live data does not grow. */
const CLOUD_NODE_FLAGS = ["--max-semi-space-size=2", "--optimize-for-size"];

/** The whole system on one machine. Emits `progress` with a line for people. */
export class Stack extends EventEmitter<{ progress: [line: string] }> {
  readonly dir: string;
  readonly clusters: LocalCluster[] = [];
  readonly cloud: Supervised;
  awsEndpoint = "";
  route53Endpoint: string | undefined;
  readonly #settings: StackSettings;
  readonly #stopped = new AbortController();
  #ports: Record<string, number> = {};
  #lock: Server | undefined;
  readonly #blockLocks: Server[] = [];

  constructor(settings: StackSettings) {
    super();
    this.#settings = settings;
    this.dir = resolve(settings.dir);
    this.cloud = new Supervised({
      name: "cloud",
      command: this.#cloudCommand(settings.root ?? ROOT),
      logFile: join(this.dir, "cloud", "cloud.log"),
    });
  }

  /** After a failure or an abort, `stop` must still be called. */
  async start(abort?: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([this.#stopped.signal, ...(abort ? [abort] : [])]);
    await this.#prepare();
    signal.throwIfAborted();
    this.emit("progress", "Starting etcd, kube-apiserver and the stand-in for AWS, and installing the chart");
    await Promise.all([this.#startCloud(signal), ...this.clusters.map((cluster) => cluster.install(signal))]);
    await Promise.all(this.clusters.map((cluster) => cluster.register()));
    await this.#unregisterOthers();
    this.emit("progress", "Starting the forwarder, the sidecar and Caddy");
    await Promise.all(this.clusters.map((cluster) => cluster.startPods(signal)));
  }

  /** `serverless deploy` from the package in `root`. The clusters stay as they are. */
  async deploy(root: string): Promise<void> {
    await this.cloud.stop();
    this.cloud.spec.command = this.#cloudCommand(root);
    await this.#startCloud(this.#stopped.signal);
  }

  /** Writes stack.json, now and whenever a process is replaced. */
  publish(): void {
    const write = (): void => writeJson(join(this.dir, "stack.json"), this.describe());
    for (const process of [this.cloud, ...this.clusters.flatMap(({ processes }) => [...processes.values()])]) {
      process.on("replaced", (ending) => {
        write();
        this.emit("progress", `${process.spec.name} ${ending} and was started again; see ${process.spec.logFile}`);
      });
    }
    write();
  }

  describe(): StackFile {
    const [first, ...members] = this.clusters.map((cluster): StackFile => {
      const processes = [...cluster.processes, ["cloud", this.cloud] as const];
      return {
        name: cluster.name,
        kubeconfig: cluster.plane.kubeconfig,
        http: cluster.ports.http as number,
        https: cluster.ports.https as number,
        caddyAdmin: cluster.caddyPod.adminSocket,
        awsEndpoint: this.awsEndpoint,
        route53Endpoint: this.route53Endpoint,
        pids: Object.fromEntries(processes.map(([name, { pid }]) => [name, pid])),
        members: [],
      };
    });
    return { ...(first as StackFile), members };
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    if (!this.#lock) return;
    await Promise.all(this.clusters.map((cluster) => cluster.stopPods()));
    await Promise.all([this.cloud.stop(), ...this.clusters.map(({ plane }) => plane.stop())]);
    rmSync(join(this.dir, "stack.json"), { force: true });
    for (const lock of [this.#lock, ...this.#blockLocks.splice(0)]) lock.close();
    this.#lock = undefined;
  }

  /** A free port for `purpose`. It is the same as in the last run on this folder, if that one is still free. */
  async port(purpose: string): Promise<number> {
    const { httpPort, httpsPort } = this.#settings;
    const chosen = { "local.http": httpPort, "local.https": httpsPort }[purpose];
    if (chosen) return chosen;
    let port = await freePort(this.#ports[purpose]);
    while (port === httpPort || port === httpsPort) port = await freePort();
    return this.#remember(purpose, port);
  }

  async #portBlock(purpose: string): Promise<number> {
    const { first, lock } = await freeBlock(this.#ports[purpose]);
    this.#blockLocks.push(lock);
    return this.#remember(purpose, first);
  }

  #remember(purpose: string, port: number): number {
    this.#ports[purpose] = port;
    writeJson(join(this.dir, "ports.json"), { version: 1, ports: this.#ports });
    return port;
  }

  #startCloud(signal: AbortSignal): Promise<void> {
    this.cloud.start();
    return ready([this.cloud], () => callControl(this.awsEndpoint, "pending"), signal);
  }

  /** The stand-in runs the serverless.yml and the functions of the package that its own bundle is in. */
  #cloudCommand(root: string): string[] {
    const config = join(this.dir, "cloud", "config.json");
    return [programPath("node"), ...CLOUD_NODE_FLAGS, bundlePath("cloud", root), config];
  }

  async #prepare(): Promise<void> {
    const { httpPort, httpsPort, clusters = 1 } = this.#settings;
    const { root = ROOT, values = [], disposable, apiFront, gatewayApi } = this.#settings;
    mkdirSync(join(this.dir, "cloud"), { recursive: true, mode: 0o700 });
    this.#lock = await claim(`folder-${hash("sha1", realpathSync(this.dir))}`);
    if (!this.#lock) throw new Error(`A local stack already runs in ${this.dir}. Stop it, or choose another --dir.`);
    rmSync(join(this.dir, "stack.json"), { force: true });
    if (httpPort && httpPort === httpsPort) throw new Error("--http-port and --https-port must differ.");
    if (httpPort) await requireFree(httpPort, "--http-port");
    if (httpsPort) await requireFree(httpsPort, "--https-port");
    this.#ports = readJson<{ ports: Record<string, number> }>(join(this.dir, "ports.json"))?.ports ?? {};
    const names = Array.from({ length: clusters }, (_, index) => clusterName(index + 1));
    const { parameters } = await this.#configureCloud(names);
    for (const [index, name] of names.entries()) {
      const cluster = await LocalCluster.create({
        root,
        values,
        disposable,
        apiFront,
        gatewayApi,
        number: index + 1,
        dir: join(this.dir, name),
        hub: parameters.hub === name,
        awsEndpoint: this.awsEndpoint,
        port: (purpose) => this.port(`${name}.${purpose}`),
        portBlock: (purpose) => this.#portBlock(`${name}.${purpose}`),
        report: (line) => this.emit("progress", line),
      });
      this.clusters.push(cluster);
    }
  }

  /** Removes clusters from the registry that an earlier run on this folder had, and this one does not. */
  async #unregisterOthers(): Promise<void> {
    const before = new Set(Object.keys(this.#ports).flatMap((purpose) => /^(.+)\.apiserver$/.exec(purpose)?.[1] ?? []));
    for (const name of before.difference(new Set(this.clusters.map((cluster) => cluster.name)))) {
      await callAws(this.awsEndpoint, "AmazonSSM.DeleteParameter", { Name: `${REGISTRY}/${name}` }).catch(() => {});
    }
  }

  async #configureCloud(clusters: string[]): Promise<CloudConfig> {
    const { timeScale = 1, schedule = true, dnsZones = [], services = [], parameters } = this.#settings;
    const delay = (FAILOVER_DELAY_SECONDS / timeScale).toFixed(3);
    const hub = clusters.length > 1 ? clusterName(1) : "";
    const config: CloudConfig = {
      dir: join(this.dir, "cloud"),
      port: await this.port("cloud"),
      route53Port: dnsZones.length > 0 ? await this.port("route53") : undefined,
      parameters: { hub, availableDelay: delay, unavailableDelay: delay, ...parameters },
      services: services.map((file) => resolve(file)),
      timeScale,
      schedule,
      dnsZones,
      clusters,
    };
    this.awsEndpoint = `http://${LOOPBACK}:${config.port}`;
    this.route53Endpoint = config.route53Port ? `http://${LOOPBACK}:${config.route53Port}` : undefined;
    writeJson(join(config.dir, "config.json"), config);
    return config;
  }
}
