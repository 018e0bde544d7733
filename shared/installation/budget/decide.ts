// Decides how much of one Ingress is served. Only growth is ever refused, so what is served stays, whatever the budget.
import { isDeepStrictEqual } from "node:util";
import { type Budget, budgetOf, DEFAULT_BUDGET, MEASURES, type Measure } from "../../options/budget.ts";
import type { Options } from "../../options/options.ts";
import { LIMITS } from "../../translate/ingress/limits.ts";
import { keptPart, lostGuardedPaths, type Marks, marksOf } from "../../translate/ingress/refusal.ts";
import type { Draft } from "../../translate/ingress/rules.ts";
import type { Account } from "./account.ts";
import { closingCostOf, costOf } from "./cost.ts";
import { sumOf } from "./counters.ts";
import type { LedgerEntry, Tally } from "./ledger.ts";

const UNITS: Record<Measure, string> = {
  hosts: "hosts",
  rows: "rows",
  repeatedRows: "rows that are repeated in aliases and in hosts that fall through to them",
  characters: "characters of hosts, paths and annotations",
  profiles: "profiles",
  expressions: "expressions",
  expressionSteps: "steps of compiled expressions",
  addressRanges: "address ranges",
  listeners: "listeners",
  ports: "ports",
};

const costs = new WeakMap<Draft, Tally>();
const marks = new WeakMap<Draft, string>();

function remembered<T>(cache: WeakMap<Draft, T>, draft: Draft, compute: (draft: Draft) => T): T {
  const value = cache.get(draft) ?? compute(draft);
  cache.set(draft, value);
  return value;
}

/** The entry of an Ingress that is served whole. */
export function wholeEntry(draft: Draft): LedgerEntry {
  return { tally: remembered(costs, draft, costOf), marks: remembered(marks, draft, marksOf) };
}

/** `account` includes `stored`, the Ingress's present entry. */
export function decide(draft: Draft, stored: LedgerEntry | undefined, account: Account, options: Options): LedgerEntry {
  if (stored && !stored.refusal && isDeepStrictEqual(stored.tally, wholeEntry(draft).tally)) return wholeEntry(draft);
  const { namespace } = draft.parsed.object;
  const budget = budgetOf(options, namespace);
  const excess = (tally: Tally, limits: Budget): Measure[] => excessOf(tally, stored, account, limits);
  const why = reasonFor(excess(remembered(costs, draft, costOf), budget), stored, namespace, budget);
  if (!why) return wholeEntry(draft);

  const kept = keptOf(draft, stored?.marks ?? "", (tally) => excess(tally, ceilingOf(budget)).length === 0);
  const { keeps, frozen } = kept;
  if (keeps !== "" && !frozen && keeps === wholeEntry(draft).marks) return wholeEntry(draft);

  const refusal = { why, ...(frozen && { frozen: true as const }) };
  const tally = sumOf(kept.tally, { waiting: 1 });
  const lost = lostGuardedPaths(draft, keeps);
  if (lost.length === 0) return { tally, marks: keeps, refusal };

  const closing = sumOf(tally, closingCostOf(lost));
  const { closedRows, repeatedRows } = account.usageWith(stored?.tally ?? {}, closing);
  const canClose =
    closedRows <= Math.max(LIMITS.closedPaths, account.usage.closedRows) &&
    repeatedRows <= Math.max(ceilingOf(budget).repeatedRows, account.usage.repeatedRows);
  if (canClose) return { tally: closing, marks: keeps, refusal: { ...refusal, closes: true } };
  return { tally: sumOf(tally, { unclosed: 1 }), marks: keeps, refusal };
}

/** The measures that would grow past their limits if `tally` took the place of the stored one. */
export function excessOf(tally: Tally, stored: LedgerEntry | undefined, account: Account, limits: Budget): Measure[] {
  const usage = account.usageWith(stored?.tally ?? {}, tally);
  return MEASURES.filter((measure) => usage[measure] > Math.max(limits[measure], account.usage[measure]));
}

/** Each new message is a new Event, so a reason is kept for as long as it holds. */
export function reasonFor(
  excess: Measure[],
  stored: LedgerEntry | undefined,
  namespace: string,
  budget: Budget,
): string | undefined {
  const reasons = excess.map(
    (measure) =>
      `namespace "${namespace}" would pass its budget of ${budget[measure]} ${UNITS[measure]}. Use fewer, or have the operator raise "${measure}" in the option budget or namespaceBudgets.`,
  );
  return reasons.find((reason) => reason === stored?.refusal?.why) ?? reasons[0];
}

/** What stays of what the Ingress served: that part as it is now written, or else closed, or else nothing. */
function keptOf(
  draft: Draft,
  served: Marks,
  fits: (tally: Tally) => boolean,
): { keeps: Marks; frozen?: true; tally: Tally } {
  const part = served ? keptPart(draft, { keeps: served }) : undefined;
  const keeps = part ? marksOf(part) : "";
  if (!part || !keeps) return { keeps: "", tally: {} };
  const tally = costOf(part);
  if (fits(tally)) return { keeps, tally };
  const closed = costOf(closedPart(keptPart(draft, { keeps, frozen: true })));
  return fits(closed) ? { keeps, frozen: true, tally: closed } : { keeps: "", tally: {} };
}

/**
 * The limits for an edit that adds no host and no path, such as a new guard on a served path. Refusing that would take
 * the path down, so it may go past the budget.
 */
export function ceilingOf(budget: Budget): Budget {
  return Object.fromEntries(MEASURES.map((name) => [name, 2 * Math.max(budget[name], DEFAULT_BUDGET[name])])) as Budget;
}

/** Closed paths carry no annotations, and are never compiled. */
function closedPart({ parsed, paths }: Draft): Draft {
  return { parsed: { ...parsed, nginx: false, settings: { ...parsed.settings, findings: [] } }, paths };
}
