import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import type { ObjectReference, Problem } from "../../../shared/kube/problem.ts";

/** One version of a Secret. Each version is a new object, so parsed results can be cached by identity. */
export interface HeldSecret {
  version?: string;
  /** In base64. */
  data: Record<string, string>;
  /** Why the Secret cannot be used at all. It completes the sentence `Secret "name" …`. */
  fault?: string;
}

export type SecretSource = (key: ObjectKey) => HeldSecret;

/** What is wrong with a Secret. The message completes the sentence `Secret "name" …`, and never quotes the content. */
export class SecretFault extends Error {}

export const ABSENT: HeldSecret = { data: {}, fault: "does not exist" };
export const FORBIDDEN: HeldSecret = { data: {}, fault: "is in a namespace that the sidecar may not read" };
export const UNREADABLE: HeldSecret = { data: {}, fault: "cannot be read from the API server" };

/** `rest` completes the sentence `Secret "name" …`. */
export function secretProblem(object: ObjectReference, reason: string, secret: ObjectKey, rest: string): Problem {
  const name = secret.namespace === object.namespace ? secret.name : keyOf(secret);
  return { object, reason, message: `Secret "${name}" ${rest}` };
}

export function textOf({ data }: HeldSecret, key: string): string | undefined {
  return Object.hasOwn(data, key) ? Buffer.from(data[key] ?? "", "base64").toString() : undefined;
}

/** Wraps `parse` so that it runs once for each version of a Secret, and returns a fault instead of throwing. */
export function parser<T>(parse: (secret: HeldSecret) => T): (secret: HeldSecret) => T | SecretFault {
  const parsed = new WeakMap<HeldSecret, T | SecretFault>();
  return (secret) => {
    if (secret.fault) return new SecretFault(secret.fault);
    if (!parsed.has(secret)) {
      try {
        parsed.set(secret, parse(secret));
      } catch (error) {
        parsed.set(secret, error instanceof SecretFault ? error : new SecretFault("cannot be parsed"));
      }
    }
    return parsed.get(secret) as T | SecretFault;
  };
}
