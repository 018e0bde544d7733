// Turns a port's entry and its Secrets into what Caddy must load for it.
import { hash } from "node:crypto";
import { quoteRegex } from "../../../shared/caddy/routes/json.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { idOf } from "../../../shared/protocol/hosts.ts";
import { type ListenerEntry, listenerId, type PortEntry } from "../../../shared/protocol/ports.ts";
import type { AssemblyContext } from "../config/context.ts";
import { SecretFault } from "../secrets/secret.ts";
import { FILES, ODD_NAME } from "../tls/cached-pairs.ts";
import { keyPairOf } from "../tls/pem.ts";
import { poolOf } from "../tls/trust-anchors.ts";
import { type FileNames, type FromFile, namesOf } from "./renewal.ts";

export interface CompiledPort {
  podPort: number;
  publicPort: number;
  /** A reload for the port counts against this one. */
  namespace: string;
  /** Differs if the port is another object's, or lets other clients in. */
  access: string;
  /** The `listenerId` of each listener that works. */
  served: string[];
  /** Absent for plain HTTP. The most specific listener comes first. */
  tls?: { listeners: TlsListener[]; clientAuthentication?: object };
}

/** With neither pairs nor automatic certificates, its handshakes fail. */
export interface TlsListener {
  hostname: string;
  isAutomatic: boolean;
  pairs: { file: string; tag: string; notAfter: number }[];
  fromFile?: FromFile;
}

export function compilePort(
  podPort: number,
  port: PortEntry,
  context: AssemblyContext,
  names: FileNames,
): CompiledPort {
  const { publicPort, protocol, object, clientCertificates: clients } = port;
  const idsOf = (listeners: ListenerEntry[]): string[] => listeners.map((it) => listenerId({ ...port, podPort }, it));
  const access = idOf([object.kind, keyOf(object), protocol, clients]);
  const common = { podPort, publicPort, namespace: object.namespace, access };
  if (protocol === "http") return { ...common, served: idsOf(port.listeners) };

  const ca = clients && !clients.optional ? poolOf(clients.authorities, context) : undefined;
  const clientAuthentication = clients && (clients.optional ? { mode: "request" } : { mode: "require_and_verify", ca });
  const isClosed = clients && !clients.optional && !ca;
  const entries = port.listeners.toSorted((a, b) => specificityOf(b.hostname) - specificityOf(a.hostname));
  const listeners = entries.map((entry): TlsListener => {
    const { hostname, certificates = [] } = entry;
    if (isClosed || certificates === "automatic") return { hostname, isAutomatic: !isClosed, pairs: [] };
    const usable = certificates.flatMap((secret) => {
      const pair = keyPairOf(context.secret(secret));
      return pair instanceof SecretFault ? [] : { ...pair, secret };
    });
    const pairs = usable.map(({ certificate, key, leaf: { notAfter } }) => {
      return { file: context.file(certificate + key), tag: hash("sha256", certificate), notAfter };
    });
    const [only] = usable.length === 1 ? usable : [];
    const fromFile = only && names.take(podPort, only.secret, namesOf(entry, only.leaf, entries), only.leaf.hash);
    return { hostname, isAutomatic: false, pairs, fromFile };
  });
  const served = idsOf(entries.filter((_, index) => listeners[index]?.isAutomatic || listeners[index]?.pairs.length));
  return { ...common, served, tls: { listeners, clientAuthentication } };
}

function specificityOf(hostname: string): number {
  return hostname === "" || hostname.startsWith("*") ? hostname.length : 1000;
}

/** The port's `tls_connection_policies`. */
export function policiesOf({ listeners, clientAuthentication }: NonNullable<CompiledPort["tls"]>): object[] {
  const policy = (match: object | undefined, any_tag: string[]): object =>
    any_tag.length > 0
      ? { match, certificate_selection: { any_tag }, client_authentication: clientAuthentication }
      : { match, drop: true };
  const own = listeners.flatMap(({ hostname, isAutomatic, pairs, fromFile }) => {
    const tags = isAutomatic ? [FILES] : pairs.map(({ tag }) => tag);
    const rest = policy(sniMatcher(hostname), tags);
    if (!fromFile) return [rest];
    const sni = fromFile.names;
    // Caddy asks for no file for an odd name.
    return sni.includes(hostname) && !hostname.startsWith("*")
      ? [policy({ sni }, [FILES])]
      : [policy({ sni, sni_regexp: { pattern: ODD_NAME } }, tags), policy({ sni }, [FILES]), rest];
  });
  return [...own, policy(undefined, [])];
}

/** Caddy's own wildcard stands for only one label. */
function sniMatcher(hostname: string): object | undefined {
  if (hostname.startsWith("*")) return { sni_regexp: { pattern: namePattern(hostname) } };
  return hostname ? { sni: [hostname] } : undefined;
}

/** An expression for the names that a listener's hostname covers. */
export function namePattern(hostname: string): string {
  return hostname ? `(?i)^${quoteRegex(hostname).replace("\\*", ".+")}$` : "^";
}

/** Names that read a file still get the certificate in the config in a few cases, so that must not expire. */
const EXPIRY_MARGIN_MS = 3600_000;

/** Whether a port that Caddy has loaded does all that a fresh one for the same entry would. */
export function isAdequate(loaded: CompiledPort, fresh: CompiledPort, now: number): boolean {
  return (fresh.tls?.listeners ?? []).every(({ pairs, fromFile }, index) => {
    const { pairs: loadedPairs = [], fromFile: read } = loaded.tls?.listeners[index] ?? {};
    const isSame = idOf(pairs) === idOf(loadedPairs);
    if (!read) return isSame;
    const hasSameNames = read.names.join() === fromFile?.names.join() && keyOf(read.secret) === keyOf(fromFile.secret);
    const hidesTooMuch = read.hidden.some((name) => !fromFile?.hidden.includes(name));
    const lasts = loadedPairs.every(({ notAfter }) => now < notAfter - EXPIRY_MARGIN_MS);
    return hasSameNames && !hidesTooMuch && (isSame || lasts);
  });
}
