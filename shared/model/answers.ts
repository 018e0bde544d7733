// Conditions on a request, and the answers that the proxy gives itself when they hold.
import { describeTemplate, type RequestField, type Template, type Variable } from "./template.ts";

/** A field that the request lacks is empty. The variable `path` is the path as routes match it. */
export type Subject = { variable: Variable } | RequestField;

/** A pattern is an RE2 expression, which may match anywhere in the subject. `ranges` are for the client's address. */
export type Condition = { negated?: boolean } & (
  | { subject: Subject; equals: string }
  | { subject: Subject; pattern: string }
  | { ranges: string[] }
);

/** With neither a `location` nor a `body`, a status from 400 up is an error, which an error backend may render. */
export interface Answer {
  /** `abort` closes the connection instead. */
  status: number | "abort";
  /** A path is completed with the request's origin. What comes from the decoded path is encoded again. */
  location?: Template;
  /** Adds the request's query to the location's. */
  keepQuery?: boolean;
  body?: Template;
  contentType?: string;
}

/** It applies if all of `when` hold. A `group` in its templates is one of the last pattern in `when`. */
export interface AnswerRule extends Answer {
  when: Condition[];
  /** The route's CORS filter goes first: it answers a preflight, and adds its headers. */
  afterCors?: boolean;
}

/** Whether the answer turns the client away. */
export function refuses({ status }: Answer): boolean {
  return status === "abort" || status >= 400;
}

export function describeConditions(conditions: Condition[]): string {
  const describe = (condition: Condition): string => {
    const is = condition.negated ? "is not" : "is";
    if ("ranges" in condition) return `the client ${is} in ${condition.ranges.join(", ") || "any range"}`;
    const subject = describeTemplate([condition.subject]);
    if ("equals" in condition) return `${subject} ${is} ${JSON.stringify(condition.equals)}`;
    return `${subject} ${condition.negated ? "does not match" : "matches"} ${condition.pattern}`;
  };
  return conditions.length > 0 ? ` if ${conditions.map(describe).join(" and ")}` : "";
}

export function describeRule({ when, status, location }: AnswerRule): string {
  const answer = location ? `a ${status} redirect to ${describeTemplate(location)}` : String(status);
  return (status === "abort" ? "a closed connection" : answer) + describeConditions(when);
}
