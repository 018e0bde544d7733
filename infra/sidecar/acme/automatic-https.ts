// The worker's part of automatic HTTPS. Every pod serves certificates and answers challenges. The pod that holds the
// Lease also runs the issuer, on a thread of its own: see ../issuer/thread.ts.
import { Worker } from "node:worker_threads";
import type { Home } from "../../../shared/kube/cluster.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { KubeObject } from "../../../shared/kube/objects.ts";
import { reportProblems } from "../../../shared/kube/warnings.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { Flags } from "../flags.ts";
import type { Update } from "../issuer/issuer.ts";
import { onDemand } from "../worker/on-demand.ts";
import type { AcmeCertificates } from "./certificates.ts";
import { Demands } from "./demand.ts";
import { compete } from "./election.ts";
import { CADDY_SECRET_PREFIX, importStored } from "./import.ts";
import { issuerReporter } from "./reporter.ts";
import type { Settings } from "./settings.ts";
import { Store } from "./store.ts";

export interface Wakers {
  /** The hosts' files may have to change. */
  load(): void;
  /** `challenges` has changed. */
  report(): void;
}

export class AutomaticHttps {
  readonly demands: Demands;
  /** The tokens that this pod answers. */
  challenges: string[] | undefined;
  readonly #home: Home;
  readonly #flags: Flags;
  readonly #acme: AcmeCertificates;
  readonly #script: URL;
  readonly #wake: Wakers;
  #election: AbortController | undefined;
  #thread: Worker | undefined;
  /** What the last complete import looked for. Until that is what the settings say, no first certificate is ordered. */
  #imported: string | undefined;
  #importError: string | undefined;
  /** How often one of caddyserver/ingress's Secrets has changed. */
  #arrivals = 0;
  #sent = "";

  constructor(home: Home, flags: Flags, acme: AcmeCertificates, script: URL, wake: Wakers) {
    this.#home = home;
    this.#flags = flags;
    this.#acme = acme;
    this.#script = script;
    this.#wake = wake;
    this.demands = new Demands(acme, new Store(home));
    // If this fails, the pod starts all the same. `sync` tries again, and says why.
    acme.beforeUse = (settings) => this.#import(settings).catch(() => {});
  }

  /** Takes every event of the watch of Secrets. */
  see(secret: KubeObject, deleted: boolean): void {
    const { name, namespace } = secret.metadata;
    const { settings, records } = this.#acme;
    const isOwn = namespace === this.#home.namespace;
    if (settings && !deleted && name.startsWith(CADDY_SECRET_PREFIX) && (isOwn || namespace === settings.importFrom)) {
      this.#arrivals++;
      this.#send([]);
      this.#importSoon();
    }
    const record = isOwn && records.take(secret, deleted);
    if (!record || !settings) return;
    // Before `sync`, Caddy may still be loading the route that serves the answers.
    if (record.kind !== "certificate" && this.#election) this.#answerChallenges();
    if (settings.onDemand) this.#wake.load();
  }

  async #import(settings: Settings): Promise<void> {
    const sources = this.#sourcesOf(settings);
    if (this.#imported === sources) return;
    await importStored(this.#home, this.#flags.importDirectory, settings, this.#acme.records);
    this.#imported = sources;
  }

  /** Call it after each load. */
  sync(): void {
    const { settings, changed } = this.#acme;
    if (!settings) {
      if (this.#thread) this.#thread.once("exit", this.#withdrawWarnings);
      this.#election?.abort();
      this.#election = undefined;
      this.#lead(false);
    } else if (!this.#election) {
      this.#election = new AbortController();
      this.#answerChallenges();
      void compete(this.#home, this.#flags.pod.name, this.#election.signal, (leads) => this.#lead(leads));
    }
    if (settings && this.#imported !== this.#sourcesOf(settings)) this.#importSoon();
    this.#send([...changed]);
    changed.clear();
  }

  readonly #importSoon = onDemand("Importing stored certificates", 30_000, async () => {
    const { settings } = this.#acme;
    try {
      if (settings) await this.#import(settings);
      this.#importError = undefined;
    } catch (error) {
      this.#importError = messageOf(error);
      throw error;
    } finally {
      this.#send([]);
    }
  });

  readonly #answerChallenges = onDemand("Writing challenges", 2000, async () => {
    const before = this.challenges?.join();
    this.challenges = this.#acme.writeChallenges();
    if (this.challenges.join() !== before) this.#wake.report();
  });

  /** Once automatic HTTPS is off, no later issuer will do it. */
  readonly #withdrawWarnings = onDemand("Withdrawing Warnings", 30_000, async () => {
    const reporter = issuerReporter(this.#home, this.#flags.watchNamespaces);
    if (!this.#thread) await reportProblems(this.#home.kube, reporter, []);
  });

  /** A thread that has failed is replaced at the Lease's next renewal. */
  #lead(leads: boolean): void {
    if (leads === Boolean(this.#thread)) return;
    log("INFO", leads ? "This pod issues certificates" : "This pod no longer issues certificates");
    void this.#thread?.terminate();
    this.#thread = undefined;
    if (!leads) return;
    const thread = new Worker(this.#script, { execArgv: [], workerData: this.#flags })
      .on("error", (error) => log("ERROR", "The issuer has failed, and is replaced", { error: messageOf(error) }))
      .on("exit", () => {
        if (this.#thread === thread) this.#thread = undefined;
      });
    [this.#thread, this.#sent] = [thread, ""];
    this.#send([...this.#acme.named.keys(), ...this.#acme.unnamed.keys()]);
  }

  #send(hosts: string[]): void {
    const { settings } = this.#acme;
    if (!this.#thread || !settings) return;
    const importing = this.#imported === this.#sourcesOf(settings) ? undefined : { error: this.#importError };
    const state = { settings, importing };
    if (hosts.length === 0 && JSON.stringify(state) === this.#sent) return;
    this.#sent = JSON.stringify(state);
    const update: Update = { ...state, hosts: hosts.map((host) => [host, this.#acme.get(host)]) };
    this.#thread.postMessage(update);
  }

  #sourcesOf({ directory, importFrom }: Settings): string {
    return `${directory} ${importFrom} ${this.#arrivals}`;
  }
}
