// Turns a port's entry and its Secrets into what Caddy must load for it.
import { hash } from "node:crypto";
import { quoteRegex } from "../../../shared/caddy/routes/json.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { idOf } from "../../../shared/protocol/hosts.ts";
import { type ListenerEntry, listenerId, type PortEntry } from "../../../shared/protocol/ports.ts";
import type { AssemblyContext } from "../config/context.ts";
import { SecretFault } from "../secrets/secret.ts";
import { keyPairOf } from "../tls/pem.ts";
import { poolOf } from "../tls/trust-anchors.ts";

export interface CompiledPort {
  podPort: number;
  publicPort: number;
  /** A reload that removes the port counts against this one. */
  namespace: string;
  /** Differs if the port is another object's, or lets other clients in. */
  access: string;
  /** The `listenerId` of each listener that works. */
  served: string[];
  /** Absent for plain HTTP. */
  tls?: {
    /** The most specific comes first. */
    hostnames: string[];
    policies: object[];
    /** For Caddy's `load_files`. */
    pairs: { certificate: string; key: string; tags: string[] }[];
  };
}

export function compilePort(podPort: number, port: PortEntry, context: AssemblyContext): CompiledPort {
  const { publicPort, protocol, object, clientCertificates: clients } = port;
  const idsOf = (listeners: ListenerEntry[]): string[] => listeners.map((it) => listenerId({ ...port, podPort }, it));
  const access = idOf([object.kind, keyOf(object), protocol, clients]);
  const common = { podPort, publicPort, namespace: object.namespace, access };
  if (protocol === "http") return { ...common, served: idsOf(port.listeners) };

  const ca = clients && !clients.optional ? poolOf(clients.authorities, context) : undefined;
  const client_authentication =
    clients && (clients.optional ? { mode: "request" } : { mode: "require_and_verify", ca });
  const isClosed = clients && !clients.optional && !ca;
  const listeners = port.listeners.toSorted((a, b) => specificityOf(b.hostname) - specificityOf(a.hostname));
  const pairs = listeners.map((listener) => (isClosed ? [] : pairsOf(listener, context)));
  const policies = listeners.map(({ hostname }, index) => {
    const any_tag = pairs[index]?.flatMap(({ tags }) => tags) ?? [];
    const treatment =
      any_tag.length > 0 ? { certificate_selection: { any_tag }, client_authentication } : { drop: true };
    return { match: sniMatcher(hostname), ...treatment };
  });
  return {
    ...common,
    served: idsOf(listeners.filter((_, index) => pairs[index]?.length)),
    tls: {
      hostnames: listeners.map(({ hostname }) => hostname),
      policies: [...policies, { drop: true }],
      pairs: pairs.flat(),
    },
  };
}

function pairsOf(
  { certificates = [] }: ListenerEntry,
  context: AssemblyContext,
): NonNullable<CompiledPort["tls"]>["pairs"] {
  return (certificates === "automatic" ? [] : certificates).flatMap((secret) => {
    const pair = keyPairOf(context.secret(secret));
    if (pair instanceof SecretFault) return [];
    const file = context.file(pair.certificate + pair.key);
    return { certificate: file, key: file, tags: [hash("sha256", pair.certificate)] };
  });
}

function specificityOf(hostname: string): number {
  return hostname === "" || hostname.startsWith("*") ? hostname.length : 1000;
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
