import { hash } from "node:crypto";
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import type { ConfigDocument, SecretUse } from "../../../shared/protocol/document.ts";
import { type HostEntry, idOf, type Part, type Parts } from "../../../shared/protocol/hosts.ts";
import type { PortProfile } from "../../../shared/protocol/ports.ts";
import type { Layout } from "../flags.ts";
import type { CompiledPort } from "../ports/compile.ts";
import type { HeldSecret, SecretSource } from "../secrets/secret.ts";
import { type Json, notAllowed, objectOf } from "./allowed-modules.ts";
import { AssemblyContext } from "./context.ts";
import { confineRoutes } from "./placeholders.ts";
import { RouteFiller } from "./routes.ts";

/** Something of the published config, checked, and with what it needs of Secrets filled in. */
export interface Filled<T> {
  content: T;
  /** Changes whenever Caddy would have to load it again. */
  fingerprint: string;
  /** Content by path, of the files that Caddy reads as it loads. */
  files: [string, string][];
}

export type FilledParts = Record<string, Filled<Part | { port: CompiledPort }>>;

/** With `ports`, the pattern for the servers of further ports. */
export type FilledServer = Filled<Json> & { ports?: Json };

/** A result, which holds for as long as the Secrets that it has read stay the same. */
interface Memo<T> {
  result: T;
  reads: [ObjectKey, HeldSecret][];
  problems: Problem[];
}

const LONGEST_EXPRESSION = 4096;
const SECRET_MARKER = /"forecaddie_(basic_auth|client_ca|secret)"/;

/** Turns the published structure and parts into what Caddy loads. Its methods throw on what is not allowed. */
export class Compiler {
  readonly #layout: Layout;
  /** By id, the parts that read no Secret. */
  readonly #constant = new Map<string, Filled<Part>>();
  readonly #memos = new WeakMap<object, Memo<unknown>>();

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  /** The `ingress` server, in which the markers for rows and profiles remain. Its fingerprint covers every option. */
  server(document: ConfigDocument, secrets: SecretSource): FilledServer {
    return this.#memo(document, secrets, (context) => {
      const { caddy, tls, logs, underscoreHeaders, usualProfile, secretUses, bodyTimeout } = document;
      const [filler, { servers }] = [new RouteFiller(secretUses, context), caddy.apps.http];
      const [content, ports] = [filler.server(servers.ingress), servers.ports && filler.server(servers.ports)];
      const { shutdown_delay } = caddy.apps.http;
      // Caddy knows only whether it is to answer challenges, and which handshakes it is to report.
      const acme = tls.acme && [tls.acme.onDemand !== undefined, tls.acme.onDemand?.ask !== undefined];
      const all = [content, shutdown_delay, acme, tls.ocspInterval, logs, underscoreHeaders, usualProfile];
      const limits = [tls.minVersion, tls.ciphers, bodyTimeout, ...(ports ? [ports] : [])];
      return {
        content,
        ports,
        fingerprint: hash("sha256", JSON.stringify([...all, ...limits])),
        files: [...context.files],
      };
    });
  }

  /** The parts of a host's entry, or of the structure. */
  parts(holder: HostEntry | ConfigDocument, secrets: SecretSource): FilledParts {
    const { parts, secretUses = [] } = holder;
    if (!parts) return {};
    return this.#memo(parts, secrets, (context) =>
      Object.fromEntries(Object.keys(parts).map((id) => [id, this.#part(id, parts, secretUses, context)])),
    );
  }

  /** Whether the entry's parts depend on a Secret. Call `parts` first. */
  readsSecrets({ parts }: HostEntry): boolean {
    return Boolean(parts && this.#memos.get(parts)?.reads.length);
  }

  /** What was wrong with the Secrets of a document, or of an entry's parts, when they were last filled in. */
  problemsOf(key: ConfigDocument | Parts | undefined): Problem[] {
    return (key && this.#memos.get(key)?.problems) ?? [];
  }

  forgetAllBut(kept: FilledParts): void {
    for (const id of this.#constant.keys()) if (!Object.hasOwn(kept, id)) this.#constant.delete(id);
  }

  #part(id: string, parts: Parts, uses: SecretUse[], shared: AssemblyContext): Filled<Part> {
    const known = this.#constant.get(id);
    if (known) return known;
    const [part = {}, context] = [parts[id], new AssemblyContext(this.#layout, shared.secret)];
    if (idOf(part) !== id) throw notAllowed(`a part "${id}" that does not match its id`);
    const content = fill(part, uses, context);
    shared.problems.push(...context.problems);
    const filled = { content, fingerprint: idOf(content), files: [...context.files] };
    if (!SECRET_MARKER.test(JSON.stringify(part))) this.#constant.set(id, filled);
    return filled;
  }

  #memo<T>(key: object, secrets: SecretSource, make: (context: AssemblyContext) => T): T {
    const known = this.#memos.get(key) as Memo<T> | undefined;
    if (known?.reads.every(([name, secret]) => secrets(name) === secret)) return known.result;
    const reads: Memo<T>["reads"] = [];
    const context = new AssemblyContext(this.#layout, (name) => {
      reads.push([name, secrets(name)]);
      return secrets(name);
    });
    const result = make(context);
    this.#memos.set(key, { result, reads, problems: context.problems });
    return result;
  }
}

function fill(part: object, uses: SecretUse[], context: AssemblyContext): Part {
  const [[kind, content] = [], ...others] = Object.entries(part);
  if (
    others.length === 0 &&
    kind === "expression" &&
    typeof content === "string" &&
    content.length <= LONGEST_EXPRESSION
  )
    return { expression: content };
  if (others.length === 0 && kind === "portProfile") return { portProfile: fillPortProfile(content, uses, context) };
  if (others.length > 0 || (kind !== "profile" && kind !== "shared")) throw notAllowed(`a part "${kind}"`);
  const routes = new RouteFiller(uses, context).routes(confineRoutes(structuredClone(content))) ?? [];
  return kind === "profile" ? { profile: routes } : { shared: routes };
}

function fillPortProfile(content: unknown, uses: SecretUse[], context: AssemblyContext): PortProfile {
  const { routes, podPort, deadlineMs, authorities = "" } = objectOf("portProfile", content);
  const filler = new RouteFiller(uses, context, String(authorities));
  const filled = filler.routes(confineRoutes(structuredClone(routes))) ?? [];
  return { routes: filled, podPort: Number(podPort) || undefined, deadlineMs: Number(deadlineMs) || undefined };
}
