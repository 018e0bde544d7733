// A certificate often covers more names than its entry in `spec.tls` lists, such as the apex beside a wildcard. Only the
// sidecar can read it, so a host that no entry lists is offered the Ingress's Secrets, and takes the first that covers it.
import type { Ingress } from "../../kube/objects.ts";
import { plainHost, wildcardOf } from "../../options/addresses.ts";

/** Each is stored with each such host. */
const MOST_SPARES = 4;

/** For those of the exact `hosts` that no entry is for: the Secrets to try. Those for related names come first. */
export function spareSecretsOf({ spec }: Ingress, hosts: string[]): Map<string, string[]> {
  const entries = spec?.tls ?? [];
  const spares = new Map<string, string[]>();
  if (entries.length === 0 || entries.some((entry) => !entry.hosts?.length)) return spares;
  const secrets = new Map<string | undefined, string | undefined>();
  for (const { hosts: listed = [], secretName } of entries) {
    for (const name of listed.map((host) => plainHost(host.trim())))
      secrets.set(name, secrets.get(name) ?? (secretName?.trim() || undefined));
  }
  const first = [...new Set(secrets.values())].slice(0, MOST_SPARES + 1);
  for (const host of hosts) {
    if (!host || host.startsWith("*") || secrets.has(host) || secrets.has(wildcardOf(host))) continue;
    const related = [`*.${host}`, `www.${host}`, host.slice(host.indexOf(".") + 1)].map((name) => secrets.get(name));
    const names = [...new Set([...related, ...first])].filter((name) => name !== undefined).slice(0, MOST_SPARES);
    if (names.length > 0) spares.set(host, names);
  }
  return spares;
}
