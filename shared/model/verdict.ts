import type { ObjectReference, Problem } from "../kube/problem.ts";
import type { Route } from "./route.ts";

/** What translation made of one object. */
export interface Verdict {
  object: ObjectReference;
  /** Each becomes a Warning Event. */
  problems: Problem[];
  findings: Finding[];
  /** The rules that were left out because another namespace holds their host. */
  excluded: Pick<Route, "host" | "source">[];
}

/** How an annotation compares with the controller that defined it. An inert one has nothing to do here. */
export type Support = "same" | "differs" | "inert" | "unsupported";

/** What became of one annotation. */
export interface Finding {
  /** The whole key. */
  annotation: string;
  outcome: Support | "invalid" | "unknown" | "unused";
  /** The difference, or the cause and the remedy, in whole sentences. */
  message: string;
  /** For an unknown annotation: the key that it is probably a misspelling of. */
  meant?: string;
  /** For an unknown annotation: it resembles no known one, and the controller that it was written for ignores it too. */
  isIdle?: boolean;
  /** The annotation limits who gets in. */
  guard: boolean;
  /** The user has agreed to do without the annotation. */
  waived: boolean;
  /** It is honoured, but so differently that it deserves a Warning. */
  notable?: boolean;
}

export function isHonoured({ outcome }: Finding): boolean {
  return outcome === "same" || outcome === "differs" || outcome === "inert";
}

/** Whether the finding makes the object's routes answer 503. */
export function closes(finding: Finding): boolean {
  return finding.guard && !finding.waived && !isHonoured(finding);
}

export function warningsOf(verdicts: Verdict[]): Problem[] {
  return verdicts.flatMap(({ problems }) => problems);
}
