// The objects that `migrate` writes, and the limits that Gateway API's CRDs put on their lists.
import type { HttpMatch } from "../../../../shared/kube/gateway-rules.ts";
import type { KubeObject, Resource } from "../../../../shared/kube/objects.ts";

export const MOST = { listeners: 64, rules: 16, hostnames: 16, headers: 16, grantees: 16, nameCharacters: 253 };

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { namespace: string; name: string; annotations?: Record<string, string> };
  spec: object;
}

export type PathMatch = Required<NonNullable<HttpMatch["path"]>>;

export function manifest<T extends KubeObject & { spec: object }>(
  { apiVersion, kind }: Resource<T>,
  metadata: Manifest["metadata"],
  spec: T["spec"],
): Manifest {
  return { apiVersion, kind, metadata, spec };
}

export function inGroupsOf<T>(size: number, items: T[]): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}
