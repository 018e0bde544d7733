import { createServer } from "node:net";
import { idOf } from "../../../shared/protocol/hosts.ts";
import { PORT_ITSELF, type PortEntry, parseScopedKey } from "../../../shared/protocol/ports.ts";
import type { ListenerReport } from "../../../shared/protocol/report.ts";
import type { Contents } from "../config/assemble.ts";
import type { FilledParts } from "../config/compiler.ts";
import { AssemblyContext } from "../config/context.ts";
import type { Reloader } from "../config/reloader.ts";
import type { Need } from "../config/reloads.ts";
import type { Layout } from "../flags.ts";
import { FORBIDDEN, type SecretSource, UNREADABLE } from "../secrets/secret.ts";
import type { HostTls } from "../tls/host-tls.ts";
import { compilePort, isAdequate } from "./compile.ts";
import { FileNames, type FromFile } from "./renewal.ts";
import { PortSecrets, secretsOfPort } from "./secrets.ts";
import { portIn, portsIn, tlsListenersIn } from "./servers.ts";

interface Wish {
  id: string;
  entry: PortEntry;
  /** Nothing but Caddy has the port. Undefined until that has been tried. */
  isFree?: boolean;
}

/** The further ports that the pod should listen on. Each is a part of Caddy's config, so a change to one reloads. */
export class Ports {
  readonly #wishes = new Map<number, Wish>();
  readonly #layout: Layout;
  readonly #source: SecretSource;
  readonly #tls: HostTls;
  readonly #reloader: Reloader;

  constructor(layout: Layout, source: SecretSource, tls: HostTls, reloader: Reloader) {
    this.#layout = layout;
    this.#source = source;
    this.#tls = tls;
    this.#reloader = reloader;
  }

  /** Call it for every entry, and with undefined once one is gone. */
  async set(key: string, entry: PortEntry | undefined): Promise<void> {
    const { host, podPort } = parseScopedKey(key);
    if (!podPort || host !== PORT_ITSELF) return;
    await this.#tls.listenerFiles.use(key, secretsOfPort(entry && { ...entry, backendCertificate: undefined }));
    if (!entry) this.#wishes.delete(podPort);
    else this.#wishes.set(podPort, { ...this.#wishes.get(podPort), id: idOf([podPort, entry]), entry });
  }

  /** A load that fails to listen would leave half of its servers running, so each new port is tried here first. */
  async tryNew(): Promise<void> {
    const { http, https, metrics, internal, certificates } = this.#layout;
    const own = [http, https, metrics, internal, certificates].map(({ port }) => port);
    const held = new Set(portsIn(this.#loaded).map(({ podPort }) => podPort));
    for (const [port, wish] of this.#wishes)
      wish.isFree ||= held.has(port) || (!own.includes(port) && (await canListen(http.host, port)));
  }

  get busy(): number[] {
    return [...this.#wishes].flatMap(([port, { isFree }]) => (isFree === false ? port : []));
  }

  /** The port that this part is for, if it is a wanted one. */
  numberOf(id: string): number | undefined {
    return this.#wishes.keys().find((port) => this.#wishes.get(port)?.id === id);
  }

  /** This also puts renewed certificates into their files. */
  parts(secrets: SecretSource, isToBeLoaded = true): FilledParts {
    const parts: FilledParts = {};
    const names = new FileNames(this.#tls, this.#filesInUse, isToBeLoaded);
    for (const [podPort, { id, entry, isFree }] of this.#wishes) {
      if (!isFree) continue;
      const context = new AssemblyContext(this.#layout, secrets);
      const port = compilePort(podPort, entry, context, names);
      // A new worker that cannot read a Secret yet must not close a listener that works.
      const kept =
        secretsOfPort(entry).some((key) => [UNREADABLE, FORBIDDEN].includes(secrets(key))) && this.#loaded[id];
      parts[id] = kept || { content: { port }, fingerprint: idOf(port), files: [...context.files] };
    }
    return parts;
  }

  /** `unready` are the ports on which new rows would be served to the wrong clients until Caddy has reloaded. */
  needs(): { all: Need[]; unready: Set<number> } {
    const [parts, reloader] = [this.parts(this.#source, false), this.#reloader];
    const all = Object.entries(parts).flatMap(([id, part]): Need[] => {
      const fresh = portIn(part);
      const serves = (contents: Contents): boolean => {
        const loaded = portIn(contents.parts[id]);
        return Boolean(loaded && fresh && isAdequate(loaded, fresh, Date.now()));
      };
      if (reloader.has(serves) || reloader.refusedParts.has(id)) return [];
      return [{ cause: this.#loaded[id] ? "listener-certificate" : "listener", namespace: fresh?.namespace ?? "" }];
    });
    // A plain port that is no longer wanted only answers 404, and goes with the next reload. Keys must not stay.
    for (const { podPort, tls, namespace } of portsIn(this.#loaded))
      if (tls && !this.#wishes.has(podPort)) all.push({ cause: "listener", namespace });
    // `parts` may have written files for a reload that is under way, but has not been sent yet.
    if (!reloader.isBusy) this.#tls.listenerFiles.keepOnly(new Set(this.#filesInUse.flatMap(({ names }) => names)));
    const access = new Map(portsIn(parts).map((port) => [port.podPort, port.access]));
    const running = reloader.running.flatMap((contents) => portsIn(contents.parts));
    const outdated = running.filter((port) => (access.get(port.podPort) ?? port.access) !== port.access);
    return { all, unready: new Set(outdated.map(({ podPort }) => podPort)) };
  }

  /** What is known of the Secrets that the ports name. */
  get secrets(): PortSecrets {
    return new PortSecrets(new Map(this.#wishes.entries().map(([port, { entry }]) => [port, entry])), this.#source);
  }

  get report(): ListenerReport | undefined {
    if (this.#wishes.size === 0) return undefined;
    const ports = portsIn(this.#loaded).filter(({ podPort }) => this.#wishes.has(podPort));
    return { listeners: ports.flatMap(({ served }) => served).sort(), unusableSecrets: this.secrets.faults };
  }

  get #loaded(): FilledParts {
    return this.#reloader.loaded?.parts ?? {};
  }

  get #filesInUse(): FromFile[] {
    const listeners = this.#reloader.running.flatMap(({ parts }) => tlsListenersIn(parts));
    return listeners.flatMap(({ fromFile }) => fromFile ?? []);
  }
}

function canListen(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).once("error", () => resolve(false));
    server.listen({ host: host || undefined, port }, () => server.close(() => resolve(true)));
  });
}
