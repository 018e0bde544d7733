// A rule that has a host and no `http` stands for the path `/`, as in ingress-nginx. That is how a whole host is redirected.
import type { V1IngressRule } from "@kubernetes/client-node";
import type { Filter } from "../../model/filters.ts";
import { withoutFilter } from "./filters/index.ts";
import { type ParsedIngress, ROOT, type Rule, type WrittenPath, whyClosed } from "./rules.ts";

/**
 * The path that a rule implies, if the annotations give it something to do. Otherwise the host's requests go on to its
 * wildcard and to default backends, as they do for a rule that only brings a certificate.
 */
export function impliedPath(
  { http }: V1IngressRule,
  host: string,
  index: number,
  { ingress, object, settings }: Pick<ParsedIngress, "ingress" | "object" | "settings">,
): WrittenPath | undefined {
  if (!host || http?.paths?.length || settings.canary) return undefined;
  const backend = ingress.spec?.defaultBackend;
  // As a fallback, the default backend gets every filter but the rewrite.
  const rewritesFallback =
    backend !== undefined && settings.rewriteTarget !== undefined && settings.rewriteTarget !== "/";
  const answers = settings.filters.some((filter) => redirects(filter) || filter.type === "answers");
  if (!rewritesFallback && !answers) return undefined;
  return {
    host,
    backend,
    implied: true,
    source: { object, field: ["spec", "rules", index], path: "/", label: "implied" },
  };
}

function redirects(filter: Filter): boolean {
  return filter.type === "redirect" || (filter.type === "rewrite" && filter.origin !== undefined);
}

export function impliedRule(path: WrittenPath, { settings }: ParsedIngress): Rule {
  const all = settings.rewriteTarget === "/" ? withoutFilter(settings.filters, "rewrite") : settings.filters;
  const filters = path.backend ? all : endingIn404(all);
  return { ...path, origin: "path", match: { path: ROOT }, filters, closed: whyClosed(settings) };
}

/** With no backend, a request that no rule of the filter `answers` takes gets 404. */
function endingIn404(filters: Filter[]): Filter[] {
  if (filters.some(redirects)) return filters;
  return filters.map((filter) =>
    filter.type === "answers" && filter.rules.every(({ when }) => when.length > 0)
      ? { ...filter, rules: [...filter.rules, { when: [], status: 404 }] }
      : filter,
  );
}

/** An implied `/` gives way, with no Warning, to a written one of any age and to an older Ingress's default backend. */
export function withoutNeedlessRoots(rules: Rule[], members: ParsedIngress[]): Rule[] {
  if (!rules.some(({ implied }) => implied)) return rules;
  const isWritten = rules.some(
    ({ implied, match: { path } }) => !implied && path.value === "/" && path.type !== "exact",
  );
  const oldestFallback = members.findIndex(({ fallback }) => fallback);
  const younger = new Set(
    members.slice(oldestFallback < 0 ? members.length : oldestFallback + 1).map((it) => it.object),
  );
  return rules.filter(({ implied, source }) => !implied || !(isWritten || younger.has(source.object)));
}
