import type { Condition } from "../../kube/gateway.ts";
import type { ObjectReference, Problem } from "../../kube/problem.ts";
import type { FieldPath } from "../../model/route.ts";

/** Why something cannot be used. The reason is one that Gateway API defines for the condition that it ends up in. */
export interface Fault {
  reason: string;
  /** Whole sentences. */
  message: string;
  field: FieldPath;
}

/** More would not fit in a condition, or be read. */
const MOST_MESSAGES = 5;

export function isFault(value: unknown): value is Fault {
  return typeof value === "object" && value !== null && "reason" in value && "field" in value;
}

export function holds(type: string, message: string, reason = type): Condition {
  return { type, status: "True", reason, message };
}

export function fails(type: string, { reason, message }: Omit<Fault, "field">): Condition {
  return { type, status: "False", reason, message };
}

/** False for the first fault's reason, or true with `message` if there is none. */
export function unless(type: string, faults: Fault[], message: string): Condition {
  return faults[0] ? fails(type, { reason: faults[0].reason, message: messagesOf(faults) }) : holds(type, message);
}

export function resolvedRefs(faults: Fault[]): Condition {
  return unless("ResolvedRefs", faults, "All references are resolved.");
}

export function messagesOf(faults: Fault[]): string {
  const messages = [...new Set(faults.map(({ message }) => message))];
  const more = messages.length - MOST_MESSAGES;
  return [...messages.slice(0, MOST_MESSAGES), ...(more > 0 ? [`There are ${more} more.`] : [])].join(" ");
}

/** One for each message. */
export function problemsOf(object: ObjectReference, faults: Fault[]): Problem[] {
  return [...Map.groupBy(faults, ({ message }) => message).values()].map(([fault]) => ({
    object,
    ...(fault as Fault),
  }));
}

/** Quotes a user's text in a message. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 320 ? `${text.slice(0, 320)}…` : text);
}
