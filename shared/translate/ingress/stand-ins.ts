// An Ingress that is over a limit has too many paths to close one by one. So each closed rule stands for all that start alike.
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { LIMITS } from "./limits.ts";
import { closedRule, matchOf, type ParsedIngress, precedenceOf, type Rule, type WrittenPath } from "./rules.ts";

/** How many characters of a first segment tell paths apart. The first length that gives few enough rules is used. */
const LENGTHS = [48, 12, 3, 1];

export function standInsFor(paths: WrittenPath[], parsed: ParsedIngress, why: string, options: Options): Rule[] {
  const rules = new Map<string, Rule>();
  for (const length of LENGTHS) {
    rules.clear();
    for (const path of paths) {
      const rule = closedRule(path, parsed, 1, why, length);
      const key = `${rule.host} ${rule.match.path.value}`;
      const rank = Math.max(rankOf(path, parsed, options), rules.get(key)?.rank ?? 0);
      // A table of format 1 holds each prefix once, and tries the longest first whatever its rank.
      rules.set(key, awaitsUpgrade(options) ? rule : { ...rule, rank });
    }
    if (rules.size <= LIMITS.paths) break;
  }
  return [...rules.values()].slice(0, LIMITS.paths);
}

/** An Exact path ranks just above the Prefix with its text. Any higher, an Exact `/` would close its whole host. */
function rankOf(written: WrittenPath, { regex, nginx }: ParsedIngress, options: Options): number {
  const { source } = written;
  const { type, value } = regex ? ({ type: "regex", value: source.path } as const) : matchOf(written, nginx, options);
  const isExact = type === "exact";
  return precedenceOf({ source, match: { path: { type: isExact ? "prefix" : type, value } } }) + Number(isExact);
}
