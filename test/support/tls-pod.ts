// A real Caddy with the sidecar's TLS and nothing else. It reloads only when `HostTls.compiled` says so.
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import tls from "node:tls";
import { AssemblyContext } from "../../infra/sidecar/config/context.ts";
import { parseFlags } from "../../infra/sidecar/flags.ts";
import { ABSENT } from "../../infra/sidecar/secrets/secret.ts";
import { SecretStore } from "../../infra/sidecar/secrets/store.ts";
import { HostTls } from "../../infra/sidecar/tls/host-tls.ts";
import { startCaddy, untilOneListener } from "./caddy.ts";
import { probe } from "./probe.ts";
import { freePort, memoryDirectory } from "./programs.ts";

const ingressIn = (namespace: string) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  namespace,
  name: "web",
});

/** A host's entry. `source` is a Secret's name, or "default". */
export function certified(source: string, namespace = "default") {
  const isSecret = source !== "default";
  return { certificate: { ingress: ingressIn(namespace), source: isSecret ? { secret: source } : source } };
}

export function askingClients(name: string, namespace = "default") {
  return { clientAuth: { ingress: ingressIn(namespace), secret: { namespace, name } } };
}

/** The content of every file that the sidecar's TLS has written. */
export function keysIn(runDirectory: string): string {
  const found = readdirSync(join(runDirectory, "tls"), { recursive: true, withFileTypes: true });
  return found.flatMap((it) => (it.isFile() ? readFileSync(join(it.parentPath, it.name), "utf8") : [])).join();
}

export async function startTlsPod(onTestFinished, runDirectory = memoryDirectory()) {
  const caddy = await startCaddy();
  const ports = { http: caddy.http, https: caddy.https, certificates: await freePort() };
  const addresses = Object.entries(ports).map(([name, port]) => `--${name}-address=127.0.0.1:${port}`);
  const { layout } = parseFlags(["--namespace=default", "--pod-name=pod", `--run-dir=${runDirectory}`, ...addresses]);
  const pod = new TlsPod(caddy, layout);
  onTestFinished(() => pod.stop());
  return pod;
}

class TlsPod {
  /** The causes of each reload after the first load. */
  readonly reloads: string[] = [];
  readonly entries = new Map();
  readonly #held = new Map();
  #options = {};
  #loaded: Map<string, string> | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #stopped = false;

  constructor(caddy, layout) {
    Object.assign(this, { caddy, layout, http: caddy.http, https: caddy.https });
    this.#newWorker();
  }

  /** Stores Secrets, as the API server and the watch would. */
  async put(...secrets) {
    for (const { metadata, data } of secrets) {
      const version = String(Math.random());
      this.#held.set(`${metadata.namespace}/${metadata.name}`, data ? { version, data } : ABSENT);
      this.store.markIfChanged({ metadata }, true);
    }
    if (this.#loaded) await this.#sync();
  }

  /** Loads Caddy with these options. */
  configure(options, entries = {}) {
    this.#options = options;
    return this.#sync(async () => {
      await this.tls.configure(options);
      await this.#setAll(Object.entries(entries));
    }, "options");
  }

  set(entries) {
    return this.#sync(() => this.#setAll(Object.entries(entries)));
  }

  /** A new worker, which is given `entries`. */
  restart(entries = [...this.entries]) {
    return this.#sync(async () => {
      this.#newWorker();
      await this.tls.configure(this.#options);
      await this.#setAll(entries);
      this.tls.prune();
    });
  }

  /** What a client sees in a handshake. `serial` is "self-signed" for the pod's own certificate. */
  async handshake(servername: string) {
    const socket = tls.connect({
      port: this.https,
      host: "127.0.0.1",
      servername,
      rejectUnauthorized: false,
      requestOCSP: true,
    });
    let staple: Buffer | undefined;
    socket.on("OCSPResponse", (response) => {
      staple = response ?? undefined;
    });
    await once(socket, "secureConnect");
    const { subject, issuer, serialNumber } = socket.getPeerCertificate();
    socket.on("error", () => {}).destroy();
    return {
      serial: subject.CN === "default.forecaddie.invalid" ? "self-signed" : serialNumber,
      issuer: issuer.CN,
      staple,
    };
  }

  served(name: string) {
    return probe(async () => (await this.handshake(name)).serial);
  }

  warnings() {
    return probe(() => this.tls.problems.map(({ message }) => message));
  }

  async stop() {
    this.#stopped = true;
    await this.#queue;
    await this.caddy.stop();
  }

  #newWorker() {
    this.store = new SecretStore(async ({ namespace, name }) => this.#held.get(`${namespace}/${name}`) ?? ABSENT);
    this.tls = new HostTls(this.layout, this.store);
  }

  async #setAll(entries) {
    for (const [host, entry] of entries) {
      await this.tls.set(host, entry);
      if (entry) this.entries.set(host, entry);
      else this.entries.delete(host);
    }
  }

  #sync(change = async () => {}, cause?: string) {
    this.#queue = this.#queue.then(async () => {
      if (this.#stopped) return;
      await this.store.refresh();
      await this.tls.refresh();
      await change();
      const due = [...this.tls.compiled(this.#loaded)].filter(
        ([host, { fingerprint }]) => this.#loaded?.get(host) !== fingerprint,
      );
      const causes = new Set(cause ? [cause] : due.map(([, { cause }]) => cause));
      if (causes.size > 0) await this.#load([...causes].join());
      void this.tls.loaded(() => this.#sync());
    });
    return this.#queue;
  }

  async #load(cause: string) {
    const context = new AssemblyContext(this.layout, this.store.get);
    const { apps, policies, servers } = this.tls.json(context);
    for (const [path, text] of context.files) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    }
    const ingress = {
      listen: [this.http, this.https].map((port) => `127.0.0.1:${port}`),
      protocols: ["h1"],
      automatic_https: { disable: true },
      strict_sni_host: false,
      tls_connection_policies: policies,
      routes: [{ handle: [{ handler: "static_response", body: "{http.request.tls.client.subject}" }] }],
    };
    const http = { http_port: this.http, https_port: this.https, servers: { ingress, ...servers } };
    await this.caddy.load({ apps: { ...apps, http } });
    await untilOneListener([this.http, this.https]);
    if (this.#loaded) this.reloads.push(cause);
    this.#loaded = new Map([...this.tls.compiled()].map(([host, { fingerprint }]) => [host, fingerprint]));
  }
}
