import * as z from "zod";
import { namespaceName } from "./installation.ts";
import { structured } from "./row.ts";

/** What one namespace's objects may use in all. See "Limits" in docs/routing.md for what each measure counts. */
export const DEFAULT_BUDGET = {
  hosts: 10_000,
  rows: 20_000,
  repeatedRows: 100_000,
  characters: 4_000_000,
  profiles: 250,
  expressions: 2000,
  expressionSteps: 200_000,
  addressRanges: 50_000,
  listeners: 1000,
  ports: 200,
};

export type Measure = keyof typeof DEFAULT_BUDGET;
export type Budget = Record<Measure, number>;

export const MEASURES = Object.keys(DEFAULT_BUDGET) as Measure[];

const amount = z.string().trim().min(1).transform(Number).pipe(z.number().int().min(0));
const limits = z.partialRecord(z.enum(MEASURES), amount);

export const budgetOptions = {
  budget: structured(
    limits.default({}),
    `What each namespace's Ingresses, Gateways and routes may use in all, such as \`{hosts: 20000}\`. A measure that is left out keeps its default: ${MEASURES.map((name) => `\`${name}\` ${DEFAULT_BUDGET[name].toLocaleString("en")}`).join(", ")}.`,
  ),
  namespaceBudgets: structured(
    z.record(namespaceName, limits).default({}),
    "Overrides `budget` for the namespaces that it names, such as `{shop: {hosts: 20000, rows: 60000}}`.",
  ),
};

interface BudgetOptions {
  budget: Partial<Budget>;
  namespaceBudgets: Record<string, Partial<Budget>>;
}

export function budgetOf({ budget, namespaceBudgets }: BudgetOptions, namespace: string): Budget {
  return { ...DEFAULT_BUDGET, ...budget, ...namespaceBudgets[namespace] };
}
