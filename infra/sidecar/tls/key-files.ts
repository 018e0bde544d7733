// The files from which Caddy answers handshakes: see certificate-server.ts. They are on the pod's memory-backed volume,
// and outlive the worker. A published config can list their names, so no name is a secret; it cannot read a file.
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import type { Layout } from "../flags.ts";
import type { Leaf } from "./pem.ts";

/** Under `tls/` in the run directory. A wildcard's files are named after its parent domain. */
export const FOLDERS = {
  /** A file for each key pair, by its id. The files of the next three folders are hard links to these. */
  pairs: "pairs",
  exact: "exact",
  wildcard: "wildcard",
  /** See `DEFAULTS`. */
  defaults: "defaults",
  /** The certificates of listeners on further ports, which come before those above: see listener-files.ts. */
  listenerExact: "listener-exact",
  listenerWildcard: "listener-wildcard",
  /** See automatic-hosts.ts. */
  automatic: "automatic",
  /** With on-demand TLS: an empty file for each host whose handshakes are to be reported to the sidecar. */
  demandExact: "demand-exact",
  demandWildcard: "demand-wildcard",
  /** The answer to each HTTP-01 challenge, by its token. */
  challenges: "challenges",
};

/** The certificates for names that have no other, in order: the option's, an Ingress's, and the pod's own. */
export const DEFAULTS = { option: "option", ingress: "ingress", selfSigned: "self-signed" };

/** What the worker remembers of a key pair. The chain and the key are only in its file. */
export interface StoredPair extends Leaf {
  id: string;
  /** `namespace/name`, or empty for the self-signed one. */
  secret: string;
}

/**
 * Go is stricter than Node, so a key pair is tried in a handshake before it replaces another. It stays untried while
 * Caddy runs no config.
 */
export type Verdict = "untried" | "accepted" | "refused";

/** A file's mode records the verdict, for all of its links and for the next worker. */
const MODES: Record<Verdict, number> = { untried: 0o600, accepted: 0o400, refused: 0o700 };

export class KeyFiles {
  readonly root: string;
  /** The password with which Caddy asks itself for a key. */
  readonly token: string;

  constructor({ runDirectory }: Layout) {
    this.root = join(runDirectory, "tls");
    for (const folder of Object.values(FOLDERS)) fs.mkdirSync(this.path(folder), { recursive: true, mode: 0o700 });
    if (!this.has("token")) this.write("token", randomBytes(32).toString("hex"));
    this.token = fs.readFileSync(this.path("token"), "utf8");
  }

  path(file: string): string {
    return join(this.root, file);
  }

  has(file: string): boolean {
    return fs.existsSync(this.path(file));
  }

  list(folder: string): string[] {
    return fs.readdirSync(this.path(folder));
  }

  write(file: string, content: string): void {
    this.#replace(file, (draft) => fs.writeFileSync(draft, content, { mode: MODES.untried }));
  }

  /** Makes `file` a further name of `source`. A handshake sees the old content or the new. */
  link(source: string, file: string): void {
    this.#replace(file, (draft) => fs.linkSync(this.path(source), draft));
  }

  remove(file: string): void {
    if (this.has(file)) fs.unlinkSync(this.path(file));
  }

  /** The first line describes the pair. Go skips the text before a PEM block. */
  writePair(file: string, pair: StoredPair, pem: string): void {
    this.write(file, `${JSON.stringify(pair)}\n${pem}`);
  }

  readPair(file: string): { pair: StoredPair; pem: string } | undefined {
    if (!this.has(file)) return undefined;
    const text = fs.readFileSync(this.path(file), "utf8");
    const end = text.indexOf("\n");
    return { pair: JSON.parse(text.slice(0, end)) as StoredPair, pem: text.slice(end + 1) };
  }

  judge(file: string, verdict: Verdict): void {
    if (this.has(file)) fs.chmodSync(this.path(file), MODES[verdict]);
  }

  verdictOf(file: string): Verdict {
    const mode = (fs.statSync(this.path(file), { throwIfNoEntry: false })?.mode ?? 0) & 0o777;
    return (["accepted", "refused"] as const).find((verdict) => MODES[verdict] === mode) ?? "untried";
  }

  #replace(file: string, create: (draft: string) => void): void {
    // A rename between two links to one file leaves both, so a draft may be left over. It must not be written through.
    this.remove("draft");
    create(this.path("draft"));
    fs.renameSync(this.path("draft"), this.path(file));
    this.remove("draft");
  }
}

export function pairFile(id: string): string {
  return `${FOLDERS.pairs}/${id}`;
}

export function defaultFile(kind: keyof typeof DEFAULTS): string {
  return `${FOLDERS.defaults}/${DEFAULTS[kind]}`;
}

export function hostFile(host: string): string {
  return host.startsWith("*.") ? `${FOLDERS.wildcard}/${host.slice(2)}` : `${FOLDERS.exact}/${host}`;
}

export function demandFile(host: string): string {
  return host.startsWith("*.") ? `${FOLDERS.demandWildcard}/${host.slice(2)}` : `${FOLDERS.demandExact}/${host}`;
}

/** Whether this is an exact host or a wildcard that a handshake can ask for, and so is safe as a file's name. */
export function isHostName(host: string): boolean {
  return host.length <= 253 && /^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$/.test(host);
}
