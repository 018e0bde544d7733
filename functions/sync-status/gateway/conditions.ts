import type { Condition } from "../../../shared/kube/gateway.ts";

/** The types that we write. A condition of any other type is someone else's, and stays. */
const OWN_TYPES = [
  "Accepted",
  "Programmed",
  "ResolvedRefs",
  "Conflicted",
  "PartiallyInvalid",
  "OverlappingTLSConfig",
  "InsecureFrontendValidationMode",
];
/** The CRDs refuse a whole status for a longer message. */
const MESSAGE_LIMIT = 32_768;

/** What a status is written for. */
export interface Moment {
  generation: number | undefined;
  /** In whole seconds. */
  time: string;
}

export function undecided(type: string, message: string): Condition {
  return { type, status: "Unknown", reason: "Pending", message };
}

export function conditionOf(conditions: Condition[], type: string): Condition | undefined {
  return conditions.find((condition) => condition.type === type);
}

/** Puts `replacement` in place of the condition of its type, unless that one is false already. */
export function overruled(conditions: Condition[], replacement: Condition | undefined): Condition[] {
  return conditions.map((it) => (it.type === replacement?.type && it.status !== "False" ? replacement : it));
}

/** `wanted` as it is to be stored. A condition keeps its place, and keeps its time while its status is the same. */
export function stamped(wanted: Condition[], stored: Condition[] = [], { generation, time }: Moment): Condition[] {
  const stamp = ({ type, status, reason, message }: Condition): Condition => {
    const before = conditionOf(stored, type);
    const lastTransitionTime = (before?.status === status && before.lastTransitionTime) || time;
    const short = message.slice(0, MESSAGE_LIMIT).toWellFormed();
    return { type, status, reason, message: short, observedGeneration: generation, lastTransitionTime };
  };
  const kept = stored.flatMap((before) => {
    const now = conditionOf(wanted, before.type);
    if (now) return stamp(now);
    return OWN_TYPES.includes(before.type) ? [] : before;
  });
  return [...kept, ...wanted.filter(({ type }) => !conditionOf(stored, type)).map(stamp)];
}
