// Kubernetes' label selectors.
import * as z from "zod";

export type Labels = Record<string, unknown>;

const requirement = z.object({
  key: z.string(),
  operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
  values: z.array(z.coerce.string()).default([]),
});
type Requirement = z.infer<typeof requirement>;

const selectorSchema = z.object({
  matchLabels: z.record(z.string(), z.coerce.string()).default({}),
  matchExpressions: z.array(requirement).default([]),
});

/** The chart's labels for Caddy's pods. */
export const CADDY_PODS = {
  matchLabels: { "app.kubernetes.io/name": "forecaddie", "app.kubernetes.io/component": "caddy" },
};

/** Every namespace has this label. */
export const nameLabel = (namespace: string): Labels => ({ "kubernetes.io/metadata.name": namespace });

function requirementsOf(selector: unknown): Requirement[] | undefined {
  const { data } = selectorSchema.safeParse(selector);
  const equal = ([key, value]: [string, string]): Requirement => ({ key, operator: "In", values: [value] });
  return data && [...Object.entries(data.matchLabels).map(equal), ...data.matchExpressions];
}

const isPositive = ({ operator }: Requirement): boolean => operator === "In" || operator === "Exists";

function holds(it: Requirement, labels: Labels): boolean {
  const found =
    Object.hasOwn(labels, it.key) && (!it.operator.endsWith("In") || it.values.includes(String(labels[it.key])));
  return found === isPositive(it);
}

/** An empty selector selects everything, and a missing one nothing. */
export function selects(selector: unknown, labels: Labels): boolean {
  return requirementsOf(selector)?.every((it) => holds(it, labels)) ?? false;
}

/** Whether it selects these labels by what they are, and not only for want of excluding them. */
export function names(selector: unknown, labels: Labels): boolean {
  return selects(selector, labels) && (requirementsOf(selector)?.some(isPositive) ?? false);
}

/** Reads the form that flags take, such as `tier=web,team in (a,b),!legacy`. Undefined if it is not valid. */
export function parseSelector(text: string): { matchExpressions: Requirement[] } | undefined {
  const terms = text.split(/,(?![^(]*\))/).map((term) => parseRequirement(term.trim()));
  return terms.every((term) => term !== undefined) ? { matchExpressions: terms } : undefined;
}

function parseRequirement(term: string): Requirement | undefined {
  const [, not, key, sign, value = "", word, list = ""] =
    /^(!\s*)?([-\w./]+)(?:\s*(==?|!=)\s*([-\w.]*)|\s+(in|notin)\s*\(([^()]*)\))?$/.exec(term) ?? [];
  if (!key || (not && (sign || word))) return undefined;
  if (!sign && !word) return { key, operator: not ? "DoesNotExist" : "Exists", values: [] };
  const values = sign ? [value] : list.split(",").map((item) => item.trim());
  return { key, operator: sign === "!=" || word === "notin" ? "NotIn" : "In", values };
}
