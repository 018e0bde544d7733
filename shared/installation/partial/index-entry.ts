// The index says what the published config was built from, and what depends on what. Only functions read it.
import { hash } from "node:crypto";
import type { ObjectKey } from "../../kube/objects.ts";
import type { Collection } from "../../shards/encoding.ts";

/**
 * What an entry stands for. An address is one whose treatment depends on whether it is a Service's ClusterIP. A table
 * is one hostname on one port of a Gateway.
 */
export type Kind =
  "ingress" | "service" | "configMap" | "host" | "address" | "namespace" | "route" | "table" | "gateway";

export interface IndexEntry {
  /** Of the Ingress, the route, the Service or the host's owners. For an address, the key of the Service that has it. */
  digest?: string;
  /** By role: the keys of the entries that this one refers to. */
  links?: Links;
  /** By role: the keys of the entries that refer to this one. Where they are many or not needed, only their number. */
  linked?: Record<string, string[] | number>;
  /** For a host, the Ingress whose Secret it gets. For a namespace, the one that lends other hosts its default backend. */
  chosen?: string;
  /** For a host: the digest of its certificate's source. */
  certificate?: string;
  /** For an Ingress: the digest of what its namespace's budget takes from it. For a route, also of what other routes do. */
  refusal?: string;
  /** For an Ingress: the digest of the paths that it guards, if it guards any. */
  guarded?: string;
  /** For an Ingress or a route: the digest of its Warnings. */
  warnings?: string;
}

/**
 * - `serves`: an Ingress has a rule, an alias or another claim on a host. A route also serves its tables.
 * - `lists`: it only names the host in `spec.tls`.
 * - `reads`: its routes are made from the host's, as with an `auth-url` or an alias.
 * - `uses`: it needs a Service, a ConfigMap or an address. An address needs the Service that has it.
 * - `under`: a host is covered by a wildcard, or a table repeats a wider one's routes.
 */
export const LISTED_ROLES = ["serves", "lists", "reads", "uses", "under"];

/** Any other role is only counted: a namespace's `hosts`, the cluster's `addresses`, a Service's traits and a Gateway's marks. */
export type Links = Record<string, string[]>;

/** A longer list becomes a number, so that no entry grows with the cluster. */
export const LIST_LIMIT = 100;

export type Index = ReadonlyMap<string, IndexEntry>;

export const INDEX: Collection<IndexEntry> = { name: "index" };

export function indexKey(kind: Kind, name: string | ObjectKey): string {
  return `${kind[0]} ${typeof name === "string" ? name : `${name.namespace}/${name.name}`}`;
}

/** The entry for all namespaces together. */
export const CLUSTER = indexKey("namespace", "");
/** Rules with no host, and the certificate for hosts that have none. Every host can fall through to them. */
export const CATCH_ALL = indexKey("host", "");
/** The option `defaultBackend`, which is built like an Ingress. */
export const LAST_RESORT = indexKey("ingress", "");

/** All of Gateway API's objects but the routes: see translate/gateway/frame.ts. Any route may depend on any of them. */
export const FRAME = indexKey("gateway", "");

export function isKind(kind: Kind, key: string): boolean {
  return key[0] === kind[0];
}

/** Whether the key is for an object that has a budget's entry, a digest and Warnings of its own. */
export function isServedKind(key: string): boolean {
  return isKind("ingress", key) || isKind("route", key);
}

export function nameIn(key: string): string {
  return key.slice(2);
}

export function namesOf(kind: Kind, keys: Iterable<string>): string[] {
  return [...keys].filter((key) => isKind(kind, key)).map(nameIn);
}

export function objectsOf(kind: "ingress" | "service" | "route", keys: Iterable<string>): Required<ObjectKey>[] {
  return namesOf(kind, keys).flatMap((text) => {
    const [namespace, name] = text.split("/");
    return namespace && name ? { namespace, name } : [];
  });
}

/** The entries that refer to `entry` in a role. Undefined if they are too many to be listed. */
export function linkedTo(entry: IndexEntry | undefined, role: string): string[] | undefined {
  const group = entry?.linked?.[role] ?? [];
  return typeof group === "number" ? undefined : group;
}

export function countOf(entry: IndexEntry | undefined, role: string): number {
  const group = entry?.linked?.[role] ?? 0;
  return typeof group === "number" ? group : group.length;
}

export function fingerprint(value: unknown): string {
  return hash("sha256", JSON.stringify(value), "base64url").slice(0, 16);
}
