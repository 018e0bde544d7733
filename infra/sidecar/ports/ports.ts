import { createServer } from "node:net";
import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import { idOf } from "../../../shared/protocol/hosts.ts";
import { PORT_ITSELF, type PortEntry, parseScopedKey } from "../../../shared/protocol/ports.ts";
import type { ListenerReport } from "../../../shared/protocol/report.ts";
import type { FilledParts } from "../config/compiler.ts";
import { AssemblyContext } from "../config/context.ts";
import type { Reloader } from "../config/reloader.ts";
import type { Need } from "../config/reloads.ts";
import type { Layout } from "../flags.ts";
import { SecretFault, type SecretSource, secretProblem } from "../secrets/secret.ts";
import { keyPairOf } from "../tls/pem.ts";
import { compilePort } from "./compile.ts";
import { portsIn } from "./servers.ts";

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

  constructor(layout: Layout, source: SecretSource) {
    this.#layout = layout;
    this.#source = source;
  }

  /** Call it for every entry, and with undefined once one is gone. */
  set(key: string, entry: PortEntry | undefined): void {
    const podPort = podPortOf(key);
    if (!podPort) return;
    if (!entry) this.#wishes.delete(podPort);
    else this.#wishes.set(podPort, { ...this.#wishes.get(podPort), id: idOf([podPort, entry]), entry });
  }

  /** A load that fails to listen would leave half of its servers running, so each new port is tried here first. */
  async tryNew(loaded: FilledParts): Promise<void> {
    const { http, https, metrics, internal, certificates } = this.#layout;
    const own = [http, https, metrics, internal, certificates].map(({ port }) => port);
    const held = new Set(portsIn(loaded).map(({ podPort }) => podPort));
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

  parts(secrets = this.#source): FilledParts {
    const parts: FilledParts = {};
    for (const [podPort, { id, entry, isFree }] of this.#wishes) {
      if (!isFree) continue;
      const context = new AssemblyContext(this.#layout, secrets);
      const port = compilePort(podPort, entry, context);
      parts[id] = { content: { port }, fingerprint: idOf(port), files: [...context.files] };
    }
    return parts;
  }

  /** `unready` are the ports on which new rows would be served to the wrong clients until Caddy has reloaded. */
  needs(reloader: Reloader): { all: Need[]; unready: Set<number> } {
    const [parts, loaded] = [this.parts(), reloader.loaded?.parts ?? {}];
    const all = reloader.outdatedAmong(parts).map((id) => {
      const namespace = this.#wishes.get(this.numberOf(id) ?? 0)?.entry.object.namespace ?? "";
      return { cause: loaded[id] ? "secret" : "listener", namespace };
    });
    // A plain port that is no longer wanted only answers 404, and goes with the next reload. Keys must not stay.
    for (const { podPort, tls, namespace } of portsIn(loaded))
      if (tls && !this.#wishes.has(podPort)) all.push({ cause: "listener", namespace });
    const access = new Map(portsIn(parts).map((port) => [port.podPort, port.access]));
    const running = reloader.running.flatMap((contents) => portsIn(contents.parts));
    const outdated = running.filter((port) => (access.get(port.podPort) ?? port.access) !== port.access);
    return { all, unready: new Set(outdated.map(({ podPort }) => podPort)) };
  }

  get secrets(): ObjectKey[] {
    return [...this.#wishes.values()].flatMap(({ entry }) => secretsOfPort(entry));
  }

  get problems(): Problem[] {
    return [...this.#wishes.values()].flatMap(({ entry }) =>
      usesOf(entry).flatMap(({ object, secret }) => {
        const fault = this.#faultOf(secret);
        return fault ? secretProblem(object, "CertificateUnusable", secret, `${fault}.`) : [];
      }),
    );
  }

  report(loaded: FilledParts): ListenerReport | undefined {
    if (this.#wishes.size === 0) return undefined;
    const ports = portsIn(loaded).filter(({ podPort }) => this.#wishes.has(podPort));
    const faults = this.secrets.flatMap((secret) => {
      const fault = this.#faultOf(secret);
      return fault ? [[keyOf(secret), fault]] : [];
    });
    return {
      listeners: ports.flatMap(({ served }) => served).sort(),
      unusableSecrets: Object.fromEntries(faults.sort()),
    };
  }

  #faultOf(secret: ObjectKey): string | undefined {
    const pair = keyPairOf(this.#source(secret));
    return pair instanceof SecretFault ? pair.message : undefined;
  }
}

function podPortOf(key: string): number | undefined {
  const { host, podPort } = parseScopedKey(key);
  return host === PORT_ITSELF ? podPort : undefined;
}

function usesOf({
  object,
  listeners,
  backendCertificate,
}: PortEntry): { object: Problem["object"]; secret: ObjectKey }[] {
  const ofListeners = listeners.flatMap(({ object, certificates }) =>
    Array.isArray(certificates) ? certificates.map((secret) => ({ object, secret })) : [],
  );
  return backendCertificate ? [...ofListeners, { object, secret: backendCertificate }] : ofListeners;
}

export function secretsOfPort(entry: PortEntry | undefined): ObjectKey[] {
  return entry ? usesOf(entry).map(({ secret }) => secret) : [];
}

function canListen(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).once("error", () => resolve(false));
    server.listen({ host: host || undefined, port }, () => server.close(() => resolve(true)));
  });
}
