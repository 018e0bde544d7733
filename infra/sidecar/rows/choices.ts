// The questions that follow once a request's path is known: about rows' conditions, and about backends' shares.
import type { Row, RowCondition } from "../../../shared/protocol/hosts.ts";
import { type Condition, formatConditions } from "./conditions.ts";
import type { Decision } from "./decisions.ts";

export interface Conditional {
  conditions: RowCondition[];
  outcome: Decision;
}

/** Fewer rows than this are tried one after the other. */
const FEW = 4;

function ifAll(conditions: Condition[], then: Decision, otherwise: Decision): Decision {
  return { ask: "holds", text: formatConditions(conditions), cases: new Map([["yes", then]]), otherwise };
}

/** Finds the request's share by halving. */
export function outcomeOf({ text, shares = [] }: Pick<Row, "text" | "shares">): Decision {
  const middle = shares.length >> 1;
  const pivot = shares[middle];
  if (!pivot) return text;
  const lower = outcomeOf({ text, shares: shares.slice(0, middle) });
  const upper = outcomeOf({ text: pivot.text, shares: shares.slice(middle + 1) });
  return ifAll([{ in: "random", name: "", below: pivot.from }], lower, upper);
}

/** The outcome of the first row whose conditions hold. */
export function firstThatHolds(rows: Conditional[], otherwise: Decision): Decision {
  let decision = otherwise;
  for (let end = rows.length; end > 0; ) {
    const { field, start } = runBefore(rows, end);
    const run = rows.slice(start, end);
    decision = field ? byValue(run, field, decision) : inTurn(run, decision);
    end = start;
  }
  return decision;
}

function inTurn(rows: Conditional[], otherwise: Decision): Decision {
  return rows.reduceRight((next, { conditions, outcome }) => ifAll(conditions, outcome, next), otherwise);
}

function requiredValue({ conditions }: Conditional, field: RowCondition): string | undefined {
  const found = conditions.find((it) => it.in === field.in && it.name === field.name && "equals" in it);
  return found && "equals" in found ? found.equals : undefined;
}

/** The rows up to `end` that all require a value of one header or parameter, such as a tenant's name. */
function runBefore(rows: Conditional[], end: number): { field?: RowCondition; start: number } {
  const fields = rows[end - 1]?.conditions.filter((it) => "equals" in it && it.in !== "method") ?? [];
  const runs = fields.map((field) => {
    const start = rows.findLastIndex((row, index) => index < end && requiredValue(row, field) === undefined) + 1;
    return { field, start, values: new Set(rows.slice(start, end).map((row) => requiredValue(row, field))).size };
  });
  const [best] = runs.sort((a, b) => b.values - a.values);
  return best && best.values >= FEW ? best : { start: best?.start ?? end - 1 };
}

/** Halves the rows by their values, so that a thousand of them take ten questions. */
function byValue(rows: Conditional[], field: RowCondition, otherwise: Decision): Decision {
  const groups = [...Map.groupBy(rows, (row) => requiredValue(row, field) ?? "")];
  const among = (some: typeof groups): Decision => {
    const middle = some.length >> 1;
    const [below = "", own = []] = some[middle] ?? [];
    if (middle === 0) return inTurn(own, otherwise);
    return ifAll([{ in: field.in, name: field.name, below }], among(some.slice(0, middle)), among(some.slice(middle)));
  };
  return among(groups.sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b))));
}
