// A namespace gets only so many rules that answer 503 in place of its refused guarded paths. Past that, its own routes
// that would take those paths' requests answer 503 instead. That adds no row.
import { literalPrefix } from "../../model/expressions.ts";
import { ANY_HOST } from "../../model/model.ts";
import { plainPath, withoutTrailingSlash } from "../../model/paths.ts";
import { guardOf } from "../../model/route.ts";
import { wildcardOf } from "../../options/addresses.ts";
import { FALLBACK, lostGuardedPaths, type Marks, pathText, toMarks } from "../../translate/ingress/refusal.ts";
import { type Draft, type WrittenPath, whyClosed } from "../../translate/ingress/rules.ts";

/** Returns a function that gives the paths of a served Ingress that must be shut. */
export function shutFor(unclosed: { draft: Draft; keeps: Marks }[]): (served: Draft) => Marks {
  const byHost = new Map<string, GuardedPaths>();
  for (const { draft, keeps } of unclosed) {
    for (const path of lostGuardedPaths(draft, keeps)) {
      for (const host of new Set([path.host, wildcardOf(path.host) ?? path.host, ANY_HOST])) {
        const paths = byHost.get(host) ?? new GuardedPaths();
        byHost.set(host, paths.add(startOf(path, draft), path.source.path.length));
      }
    }
  }
  const guards = new Set(unclosed.map(({ draft }) => guardIn(draft)));
  return (served) => {
    const { hosts, settings, ingress } = served.parsed;
    const guard = guardIn(served);
    if (settings.canary || (guard !== "" && guards.size === 1 && guards.has(guard))) return "";
    const first = hosts.find(Boolean);
    const leaks = (path: WrittenPath): boolean =>
      [path.host, ...(path.host === first ? settings.aliases : [])].some((host) =>
        byHost.get(host)?.overlaps(startOf(path, served), path.source.path.length),
      );
    return toMarks([...served.paths.filter(leaks).map(pathText), ...(ingress.spec?.defaultBackend ? [FALLBACK] : [])]);
  };
}

function guardIn({ parsed: { object, settings } }: Draft): string {
  const source = { object, field: [], path: "/", label: "" };
  return (whyClosed(settings) ?? "") + guardOf({ filters: settings.filters, source });
}

/** What every request for the path starts with, in lower case, however the path comes to be matched. */
function startOf({ source: { path } }: WrittenPath, { parsed }: Draft): string {
  const start = parsed.regex || parsed.nginx ? literalPrefix(path) : path.replace(/\*$/, "");
  return withoutTrailingSlash(plainPath(start)).toLowerCase();
}

class GuardedPaths {
  /** By start: the length of the longest path that has it. */
  readonly #lengths = new Map<string, number>();
  #sorted: string[] | undefined;

  add(start: string, length: number): this {
    this.#lengths.set(start, Math.max(length, this.#lengths.get(start) ?? 0));
    return this;
  }

  /** Whether a rule could take requests that one of these paths would have taken from it. */
  overlaps(start: string, length: number): boolean {
    for (let end = 1; end <= start.length; end++) {
      if ((this.#lengths.get(start.slice(0, end)) ?? 0) >= length) return true;
    }
    this.#sorted ??= [...this.#lengths.keys()].sort();
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#sorted[middle] ?? "") < start) low = middle + 1;
      else high = middle;
    }
    return this.#sorted[low]?.startsWith(start) ?? false;
  }
}
