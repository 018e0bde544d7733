import type { Cluster } from "../kube/cluster.ts";
import { compareText, configMaps, keyOf } from "../kube/objects.ts";
import { wildcardOf } from "../options/addresses.ts";
import { decodePart, INVENTORY_LABEL, type InventoryEntry, OPTION } from "../protocol/inventory.ts";
import { parseScopedKey, scopedKey } from "../protocol/ports.ts";
import type { ListenerResult } from "../translate/gateway/result.ts";

export interface HostCertificate {
  host: string;
  /** Where the host's certificate should come from. */
  source: InventoryEntry["source"];
  /** Its own is not there yet, or cannot be used. The further fields then describe the default one. */
  missing?: true;
  /** `namespace/name`. This and the rest are absent for the pods' self-signed certificate. */
  secret?: string;
  issuer?: string;
  expiresAt?: string;
}

export type Inventory = ReadonlyMap<string, InventoryEntry>;

/** Empty under the first release's chart, whose sidecars write none. */
export async function readInventory({ kube, namespace }: Cluster): Promise<Inventory> {
  return new Map((await kube.list(configMaps, { namespace, labelSelector: INVENTORY_LABEL })).flatMap(decodePart));
}

/** What a handshake for this name gets. Undefined if nothing but the self-signed certificate is meant for it. */
export function certificateOf(host: string, inventory: Inventory, namespace?: string): HostCertificate | undefined {
  const own = inventory.get(host) ?? inventory.get(wildcardOf(host) ?? host);
  // An Ingress's default certificate is not for other namespaces' hosts that ask for their own.
  const catchAll = !own || inventory.get("")?.secret?.startsWith(`${namespace}/`) ? inventory.get("") : undefined;
  const served = [own, inventory.get(OPTION), catchAll].find((entry) => entry?.notAfter !== undefined);
  if (!own && !served) return undefined;
  const source = own?.source ?? "default";
  const missing = (source !== "default" && served !== own) || undefined;
  return { host, source, missing, ...detailsOf(served) };
}

/** For the hosts of the routes, each with its owner, for the names that got a certificate on demand, and for listeners. */
export function listCertificates(owners: Map<string, string | undefined>, inventory: Inventory): HostCertificate[] {
  const keys = [...new Set([...owners.keys(), ...inventory.keys()])].filter((key) => key !== "" && key !== OPTION);
  return keys.sort(compareText).flatMap((key) => {
    const { host, podPort } = parseScopedKey(key);
    if (!podPort) return certificateOf(host, inventory, owners.get(host)) ?? [];
    // A listener's status tells of a Secret that cannot be used. It shows no default certificate then.
    const entry = inventory.get(key);
    return entry?.notAfter ? { host: host || "*", source: entry.source, ...detailsOf(entry) } : [];
  });
}

/** The inventory has an automatic certificate under its host's name, since Ingresses and listeners share it. */
export function certificateOn(
  { spec, secrets: [first], podPort = 0 }: ListenerResult,
  host: string,
  inventory: Inventory,
): HostCertificate {
  if (first) {
    const entry = inventory.get(scopedKey(spec.hostname ?? "", podPort));
    return { host, source: "secret", ...detailsOf({ secret: keyOf(first), ...entry }) };
  }
  const entry = inventory.get(host) ?? inventory.get(wildcardOf(host) ?? host);
  return { host, source: entry?.source ?? "acme", ...detailsOf(entry) };
}

function detailsOf({ secret, issuer, notAfter }: Partial<InventoryEntry> = {}): Partial<HostCertificate> {
  return { secret, issuer, expiresAt: notAfter ? new Date(notAfter).toISOString() : undefined };
}
