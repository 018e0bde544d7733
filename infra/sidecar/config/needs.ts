// Compares what the wanted config needs with what Caddy has compiled.
import { wildcardOf } from "../../../shared/options/addresses.ts";
import { parseScopedKey } from "../../../shared/protocol/ports.ts";
import type { HostTls } from "../tls/host-tls.ts";
import type { Reloader } from "./reloader.ts";
import type { Need } from "./reloads.ts";
import type { Wanted } from "./wanted.ts";

export interface Needs {
  /** Empty if no reload is needed. */
  all: Need[];
  /** Whether the host's new rows would be wrong until then. */
  mustWait(host: string): boolean;
}

/** `hosts` are those whose parts may be missing. */
export function needsOf(hosts: string[], wanted: Wanted, tls: HostTls, reloader: Reloader): Needs {
  const { all, unready } = wanted.ports.needs();
  const lackingParts = new Set<string>();
  const lackingAuthority = new Set<string>();
  const { parts: loaded = {}, policies = {} } = reloader.loaded ?? {};
  for (const [host, { fingerprint, ...need }] of tls.compiled(new Map(Object.entries(policies)))) {
    if (reloader.has((contents) => contents.policies[host] === fingerprint)) continue;
    all.push(need);
    if (need.cause === "client-authority") lackingAuthority.add(host);
  }
  for (const host of hosts) {
    const parts = wanted.partsOf(host);
    const outdated = reloader.outdatedAmong(parts);
    const [id] = outdated;
    if (id === undefined) continue;
    const kind = "expression" in (parts[id]?.content ?? {}) ? "expression" : "profile";
    all.push({ cause: loaded[id] ? "secret" : kind, namespace: wanted.namespaceOf(host, id) });
    // Rows can use a part that has an older Secret in it.
    if (outdated.some((one) => !reloader.has((contents) => one in contents.parts))) lackingParts.add(host);
  }
  const mustWait = (host: string): boolean =>
    lackingParts.has(host) ||
    lackingAuthority.has(host) ||
    lackingAuthority.has(wildcardOf(host) ?? host) ||
    unready.has(parseScopedKey(host).podPort ?? 0);
  return { all, mustWait };
}
