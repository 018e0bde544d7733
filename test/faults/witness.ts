import { setTimeout as sleep } from "node:timers/promises";
import { CONFIG_NAME } from "../../shared/kube/names.ts";
import { configMaps, ingresses, leases } from "../../shared/kube/objects.ts";
import { shortDigest, tryDecodePublished } from "../../shared/protocol/published.ts";
import { decodeReport } from "../../shared/protocol/report.ts";
import { causesIn, isLostToReload, startsIn } from "../support/reloads.ts";
import { versionsOf } from "./follow.ts";
import { ROUTE_HOSTS, STILL_HOST } from "./gateways.ts";
import type { State } from "./history.ts";
import { stepBack, withoutRepeats } from "./order.ts";
import { readWhole } from "./published.ts";
import { needlessReloads } from "./reloads.ts";
import { routesGoneBack } from "./routes.ts";
import { guardedUrl, WIDE_HOSTS } from "./wide.ts";
import { BYSTANDER, BYSTANDER_HOST, type World } from "./world.ts";

const LOOK_MS = 100;
const BYSTANDER_ANSWER = new RegExp(`^200, ${BYSTANDER} at .*, certificate ${BYSTANDER}$`);

/**
 * Checks what must hold during a run: the bystander and the still Gateway are served, guarded paths are shut, every
 * manifest has its shards, Caddy reloads only when it must, and nothing goes back to an old state.
 */
export class Witness {
  readonly #world: World;
  readonly #states: State[];
  readonly #breaches = new Set<string>();
  readonly #stop = new AbortController();
  readonly #kube;
  readonly #watching: Promise<unknown>;
  readonly #logsFrom: Record<string, number>;
  readonly #published = [];
  /** The digests that the pod has reported. */
  readonly #served: string[] = [];
  readonly #statuses = [];
  readonly #disowned = new Set<string>();
  #shardsMayLack = false;
  #caddyDeaths = 0;
  /** When the bystander first answered after Caddy's last death. It is infinite until then. */
  #caddyBackAt = 0;

  constructor(world: World) {
    this.#world = world;
    this.#states = [world.state];
    this.#kube = world.cluster.kube.until(this.#stop.signal);
    this.#logsFrom = Object.fromEntries(["caddy", "sidecar"].map((it) => [it, world.cluster.process(it).log().length]));
    const looks = [
      this.#traffic(),
      this.#guards(),
      this.#gateway(),
      this.#dns(),
      this.#status(),
      this.#config(),
      this.#reports(),
    ];
    this.#watching = Promise.all(
      looks.map((looking) =>
        looking.catch((error) => this.#breaches.add(`The witness could not look: ${error.message}`)),
      ),
    );
  }

  /** Called before the writes that lead to `state`. */
  expect(state: State) {
    this.#states.push(state);
  }

  caddyDies() {
    this.#caddyDeaths++;
    this.#caddyBackAt = Number.POSITIVE_INFINITY;
  }

  /** The config in a snapshot of etcd can be behind its objects. Returns what to call before that is restored. */
  snapshot(): () => void {
    const soFar = [...this.#states];
    return () => this.#states.push(...soFar);
  }

  disown(digest: string) {
    this.#disowned.add(digest);
  }

  /** A fault is about to take a shard away. */
  damage() {
    this.#shardsMayLack = true;
  }

  /** How many configs Caddy has started since the run began. */
  reloads(): number {
    return startsIn(this.#log("caddy"));
  }

  /** Tries the guarded path of each host. */
  async tryGuards(hosts = WIDE_HOSTS) {
    await Promise.all(hosts.map((host) => this.#look(guardedUrl(host), /^403$/, "a guarded path")));
  }

  /** Stops, and returns what did not hold. `tolerated` publishes in a row may be out of date. */
  async breaches(tolerated: number): Promise<string[]> {
    this.#stop.abort();
    await this.#watching;
    const [states, { fixtures }] = [this.#states, this.#world];
    const own = this.#published.filter(({ digest }) => !this.#disowned.has(digest));
    const served = this.#served.flatMap((digest) => own.findLast((config) => config.digest === digest) ?? []);
    const addresses = states.map((state) => [state["address forecaddie"]?.ip]);
    const stale = stepBack(addresses, withoutRepeats(this.#statuses, "value"), tolerated);
    const reloads = { count: this.reloads(), causes: causesIn(this.#log("sidecar")) };
    return [
      ...this.#breaches,
      ...needlessReloads(reloads, { states, caddyDeaths: this.#caddyDeaths, tolerated }),
      ...routesGoneBack(own, states, fixtures, tolerated).map((it) => `In the published config, ${it}`),
      ...routesGoneBack(served, states, fixtures, tolerated).map((it) => `In the config that the pod serves, ${it}`),
      ...(stale ? [`The bystander's status went back to ${stale[0].value}`] : []),
    ];
  }

  #log(name: string): string {
    return this.#world.cluster.process(name).log().slice(this.#logsFrom[name]);
  }

  /** Returns whether the answer was right. Only Caddy's death, or the end of a reload, excuses a lost request. */
  async #look(url: string, right: RegExp, what: string, target?: object): Promise<boolean> {
    const sentAt = Date.now();
    const answer = await this.#world.answer(url, target);
    if (right.test(answer)) return true;
    const code = answer === "no certificate" ? "EPROTO" : /^no answer \((.*)\)$/.exec(answer)?.[1];
    const wasDead = answer.startsWith("no answer") && sentAt <= this.#caddyBackAt;
    const isExcused = wasDead || isLostToReload(code, sentAt, this.#log("caddy"));
    if (!isExcused) this.#breaches.add(`After ${this.#states.length - 1} changes, ${what} gave: ${answer}`);
    return false;
  }

  async #traffic() {
    for (; !this.#stop.signal.aborted; await sleep(LOOK_MS)) {
      const deaths = this.#caddyDeaths;
      const isRight = await this.#look(`https://${BYSTANDER_HOST}/`, BYSTANDER_ANSWER, "the bystander");
      if (isRight && deaths === this.#caddyDeaths) this.#caddyBackAt = Math.min(this.#caddyBackAt, Date.now());
    }
  }

  async #guards() {
    for (let at = 0; !this.#stop.signal.aborted; await sleep(LOOK_MS / 2)) {
      await this.tryGuards([WIDE_HOSTS[at++ % WIDE_HOSTS.length]]);
    }
  }

  /** No other Gateway's route may answer on its address, or on the Ingress ports. */
  async #gateway() {
    const { stillGateway } = this.#world;
    for (let at = 0; !this.#stop.signal.aborted; await sleep(2 * LOOK_MS)) {
      const stranger = `http://${ROUTE_HOSTS[at++ % ROUTE_HOSTS.length]}/`;
      await this.#look(`http://${STILL_HOST}/`, new RegExp(`^200, ${BYSTANDER} `), "the still Gateway", stillGateway);
      await this.#look(stranger, /^404$/, `${stranger} at the still Gateway`, stillGateway);
      await this.#look(stranger, /^404$/, `${stranger} at the Ingress ports`);
    }
  }

  async #dns() {
    for (; !this.#stop.signal.aborted; await sleep(3 * LOOK_MS)) {
      const records = new Map(await this.#world.records());
      if (!records.get(`A ${BYSTANDER_HOST}.`)) this.#breaches.add("The bystander lost its DNS record");
      if (!records.get(`A ${STILL_HOST}.`)) this.#breaches.add("The still Gateway's route lost its DNS record");
    }
  }

  async #status() {
    for await (const { status } of versionsOf(this.#kube, ingresses, { namespace: "default", name: BYSTANDER })) {
      const value = status?.loadBalancer?.ingress?.[0]?.ip;
      if (value) this.#statuses.push({ value, known: this.#states.length });
      else this.#breaches.add("The bystander lost its status");
    }
  }

  async #config() {
    const { namespace } = this.#world.cluster;
    const readings = [];
    for await (const manifest of versionsOf(this.#kube, configMaps, { namespace, name: CONFIG_NAME })) {
      const [digest, known] = [tryDecodePublished(manifest)?.digest, this.#states.length];
      if (digest) readings.push(this.#read(manifest).then((config) => config && { ...config, known }));
    }
    this.#published.push(...(await Promise.all(readings)).filter(Boolean));
  }

  /** Undefined if the API server is away, or a shard is. */
  async #read(manifest) {
    const config = await readWhole(this.#world.cluster, manifest).catch(() => null);
    if (config === undefined && !this.#shardsMayLack) {
      const digest = shortDigest(manifest.data["config.digest"]);
      this.#breaches.add(`The manifest ${digest} was published without all of its shards`);
    }
    return config;
  }

  async #reports() {
    const { namespace, podName } = this.#world.cluster;
    for await (const lease of versionsOf(this.#kube, leases, { namespace, name: podName })) {
      this.#served.push(decodeReport(lease, new Date()).digest);
    }
  }
}
