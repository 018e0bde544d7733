import { type KubeObject, keyOf, type Resource } from "./objects.ts";

export interface ObjectReference {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  /** `kubectl describe` finds an object's Events by it. Objects read from files have none. */
  uid?: string;
}

/** A mistake that the object's owner must fix. It becomes a Warning Event on that object. */
export interface Problem {
  object: ObjectReference;
  /** One word in UpperCamelCase. */
  reason: string;
  /** Names the cause and what to do. It must not vary between runs, because each new message is a new Event. */
  message: string;
  /** The path to the field at fault, such as `["spec", "rules", 0, "host"]`, for reports with line numbers. */
  field?: (string | number)[];
}

export function referenceTo({ apiVersion, kind }: Resource, { metadata }: KubeObject): ObjectReference {
  return { apiVersion, kind, namespace: metadata.namespace ?? "default", name: metadata.name, uid: metadata.uid };
}

/** Such as `HTTPRoute shop/web`. */
export function titleOf(object: Pick<ObjectReference, "kind" | "name"> & { namespace?: string }): string {
  return `${object.kind} ${keyOf(object)}`;
}
