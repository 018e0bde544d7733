import { isDeepStrictEqual } from "node:util";
import { reconcileConfig } from "../../functions/reconcile-config/handler.ts";
import type { LocalCluster } from "../../infra/local/cluster.ts";
import { pods } from "../../infra/local/pod.ts";
import { ready } from "../../infra/local/process.ts";
import type { Stack } from "../../infra/local/stack.ts";
import { readReports } from "../../shared/installation/reports.ts";
import { CONFIG_NAME, DEFAULT_NAMESPACE, ISSUER_LEASE_NAME, OPTIONS_NAME } from "../../shared/kube/names.ts";
import * as kinds from "../../shared/kube/objects.ts";
import { pinOf } from "../../shared/protocol/published.ts";
import { TestApi } from "./api.ts";
import { callAdmin } from "./caddy.ts";
import { request } from "./http.ts";
import { eventually, until } from "./probe.ts";
import { freePort, runCli } from "./programs.ts";

const namespace = DEFAULT_NAMESPACE;

/** However a test made or changed objects of these kinds, they are put back as they were at the start. */
const RESTORED = [
  kinds.ingresses,
  kinds.services,
  kinds.endpointSlices,
  kinds.secrets,
  kinds.ingressClasses,
  kinds.nodes,
];

/** One cluster of a running stack. */
export class TestCluster extends TestApi {
  readonly namespace = namespace;
  readonly #stack: Stack;
  readonly #local: LocalCluster;
  readonly #extraPods = [];
  #podsStarted = 0;
  #baseline = new Map();

  constructor(stack: Stack, local: LocalCluster, cloud, proxy) {
    super(local.plane);
    this.#stack = stack;
    this.#local = local;
    this.name = local.name;
    this.dir = stack.dir;
    this.http = local.ports.http;
    this.https = local.ports.https;
    /** By their names in the chart's values. */
    this.ports = local.ports;
    this.caddyAdmin = local.caddyPod.adminSocket;
    this.runDirectory = local.caddyPod.volume("run");
    this.podName = local.caddyPod.name;
    this.cloud = cloud;
    this.proxy = proxy;
  }

  override get processes() {
    return new Map([...this.#local.processes, ["cloud", this.#stack.cloud]]);
  }

  get(url: string, options?: object) {
    return request(this, url, options);
  }

  caddyLog(): string {
    return this.process("caddy").log();
  }

  /** What Caddy has loaded. */
  caddyConfig() {
    return callAdmin(this.caddyAdmin, "/config/");
  }

  /** A value that is not text is written as JSON, and null removes the option. */
  async setOptions(options: Record<string, unknown>) {
    const encode = (value) => (value === null || typeof value === "string" ? value : JSON.stringify(value));
    const data = Object.fromEntries(Object.entries(options).map(([name, value]) => [name, encode(value)]));
    await this.kube.patch(kinds.configMaps, { namespace, name: OPTIONS_NAME }, { data });
  }

  invoke(name: string, payload = {}) {
    return this.cloud.invoke(name, name === "resync" ? payload : { cluster: this.name, ...payload });
  }

  /** Runs `forecaddie` against this stack. It adds `--dir`, unless `args` has one or `env` has AWS_ENDPOINT_URL. */
  cli(args: string[], options = {}) {
    const pointed = "AWS_ENDPOINT_URL" in (options.env ?? {}) || args.includes("--dir");
    return runCli([...(pointed ? [] : ["--dir", this.dir]), ...args], options);
  }

  /** Waits until the published config is the right one, and Caddy has loaded it. It wakes no function. */
  async settled() {
    const signal = AbortSignal.timeout(120_000);
    const trigger = { cause: "manual", cluster: this.name, dryRun: true, force: false };
    const silent = () => {};
    const run = { trigger, signal, remainingMs: () => 60_000, log: { info: silent, warn: silent }, metric: silent };
    await eventually(async () => {
      const { changed, summary } = await reconcileConfig(this, run);
      if (changed) throw new Error(`The published config is behind: ${summary}`);
    });
    await this.loaded();
  }

  /** Waits until the sidecar reports the published config. */
  async loaded() {
    await eventually(async () => {
      const digest = (await this.#published())?.data?.["config.digest"];
      const report = (await readReports(this)).find(({ pod }) => pod === this.podName);
      if (!digest || report?.digest !== digest) throw new Error(`${digest} is not loaded: ${JSON.stringify(report)}`);
    });
  }

  /** Installs the chart of the package in `root`. Running pods stay as they are; new pods use that package. */
  upgradeChart(root: string, values = {}) {
    return this.#local.upgrade(root, values);
  }

  /** Starts a further Caddy pod, as a scale-up would, and does not wait for it to be ready. */
  async startCaddyPod() {
    const { pod, ports } = await this.#local.newCaddyPod(`forecaddie-${++this.#podsStarted}`, () => freePort());
    this.#extraPods.push(pod);
    pod.start();
    const target = { ...ports, caddyLog: () => pod.containers.get("caddy").log() };
    return Object.assign(pod, { ports, get: (url: string, options?: object) => request(target, url, options) });
  }

  /** Creation times are in whole seconds. After this, a new object is younger than every existing one. */
  async nextSecond() {
    const second = () => Math.floor(Date.now() / 1000);
    const before = second();
    await until(() => second() > before, "The clock stands still");
  }

  async rememberBaseline() {
    this.#baseline = await this.#objects();
  }

  override async revive() {
    await super.revive();
    await ready([this.#stack.cloud], () => this.cloud.pending());
    this.#podsStarted = 0;
    for (const pod of this.#extraPods.splice(0)) {
      await pod.stop("SIGKILL");
      for (const resource of [pods, kinds.leases]) await this.kube.delete(resource, { namespace, name: pod.name });
      await this.kube.delete(kinds.leases, { namespace, name: ISSUER_LEASE_NAME });
    }
  }

  /** Undoes a test's changes to the cluster, and waits until Caddy serves the result. */
  async reset() {
    await this.removeApplied();
    const now = await this.#objects();
    await this.delete([...now].filter(([key]) => !this.#baseline.has(key)).map(([, object]) => object));
    const edited = [...this.#baseline].filter(([key, object]) => !isDeepStrictEqual(now.get(key), object));
    for (const [, object] of edited) await this.#restore(object);
    const published = await this.#published();
    // A pin, or a change of classes that is being held, lives in the published config.
    if (published && (pinOf(published) || edited.some(([key]) => /^(ConfigMap|IngressClass) /.test(key)))) {
      await this.kube.delete(kinds.configMaps, published.metadata);
    }
    await eventually(() => this.invoke("reconcile-config", { force: true }));
    await this.loaded();
    await this.#local.ready();
    // After an outage the forwarder backs off, and the changes that it holds would reach the next test.
    if (await this.#hasBacklog()) await this.cloud.idle();
  }

  async #hasBacklog() {
    const metrics = await (await fetch(`http://127.0.0.1:${this.ports.forwarder}/metrics`)).text();
    return /^forecaddie_forwarder_pending_objects\S* [1-9]/m.test(metrics);
  }

  async #restore(object) {
    const resource = [...RESTORED, kinds.configMaps].find(({ kind }) => kind === object.kind);
    if (object.kind !== "ConfigMap") await this.kube.delete(resource, object.metadata);
    await this.apply(object);
    this.keep(object);
  }

  #published() {
    return this.kube.get(kinds.configMaps, { namespace, name: CONFIG_NAME });
  }

  async #objects() {
    const options = [kinds.configMaps, { namespace, fieldSelector: `metadata.name=${OPTIONS_NAME}` }];
    const entryOf = ({ apiVersion, kind }, { metadata: { name, namespace, labels, annotations }, ...rest }) => [
      `${kind} ${kinds.keyOf({ name, namespace })}`,
      { ...rest, apiVersion, kind, metadata: { name, namespace, labels, annotations } },
    ];
    const lists = [...RESTORED.map((resource) => [resource]), options].map(async ([resource, scope]) =>
      (await this.kube.list(resource, scope)).map((object) => entryOf(resource, object)),
    );
    const all = new Map((await Promise.all(lists)).flat());
    all.delete("Service default/kubernetes");
    return all;
  }
}
