// Turns one path of an Ingress into a match and filters.
import type { V1IngressBackend } from "@kubernetes/client-node";
import type { ObjectReference, Problem } from "../../kube/problem.ts";
import { expressionFault, literalPrefix, pathExpressionFault } from "../../model/expressions.ts";
import { type Filter, filterOf, isGuard } from "../../model/filters.ts";
import { ACME_CHALLENGES, depthOf, plainPath, withoutTrailingSlash } from "../../model/paths.ts";
import type { Match, PathMatch, RouteSource } from "../../model/route.ts";
import { closes } from "../../model/verdict.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import type { Settings } from "./annotations/settings.ts";
import { withoutFilter } from "./filters/index.ts";
import { LIMITS } from "./limits.ts";
import type { ServedIngress } from "./selection.ts";
import { guardsHost } from "./snippets/annotations.ts";

/** The result of parsing one Ingress, without regard to other Ingresses or to Services. */
export interface ParsedIngress extends ServedIngress {
  object: ObjectReference;
  settings: Settings;
  /** Its paths are regular expressions. */
  regex: boolean;
  /** Its rules' hosts, each once. */
  hosts: string[];
  /** Those of `hosts` that it was refused, and has only closed rules for. */
  refusedHosts?: ReadonlySet<string>;
  /** The namespaces that may use the hosts that it holds. */
  sharesWith: string[];
  rules: Rule[];
  /** From its `defaultBackend`. */
  fallback?: Rule;
  /** The rules whose host turned out to be another namespace's. */
  excluded?: Rule[];
  problems: Problem[];
}

/** An Ingress whose paths are not yet checked, which is the slow part of parsing. `parsed.rules` is empty. */
export interface Draft {
  parsed: ParsedIngress;
  /** For an Ingress that is over a limit of its own, these are finished rules that answer 503. */
  paths: WrittenPath[];
}

export interface WrittenPath {
  host: string;
  source: RouteSource;
  /** Absent unless the rule is one of the Ingress's paths. */
  pathType?: string;
  /** It is the `/` of a rule that has no `http`, and its backend is the Ingress's default one. */
  implied?: true;
  backend?: V1IngressBackend;
}

/** A route that an Ingress asks for, before it meets the other Ingresses and the Services. */
export interface Rule extends WrittenPath {
  origin: "path" | "defaultBackend" | "appRoot";
  match: Match;
  filters: Filter[];
  /** Why it must answer 503. */
  closed?: string;
  /** For a closed rule that stands for several paths: the highest precedence among those. */
  rank?: number;
}

export function isRule(path: WrittenPath): path is Rule {
  return "match" in path;
}

export const ROOT: PathMatch = { type: "prefix", value: "/" };

/** Undefined if the path is not served. */
export function ruleOf(written: WrittenPath, parsed: ParsedIngress, options: Options): Rule | undefined {
  const { host, source, pathType, backend } = written;
  const { settings } = parsed;
  const challenge = isChallenge(source.path);
  const regex = parsed.regex && !challenge;
  const fault = pathFault(source.path, regex, options);
  if (fault) return faultyRule(written, parsed, fault);
  const path: PathMatch = regex
    ? { type: "regex", value: source.path }
    : matchOf(written, parsed.nginx && !challenge, options);
  if (!regex && pathType === "ImplementationSpecific" && /\*|\(.*\)/.test(path.value)) {
    const remedy = "Write only the prefix, or see the annotation use-regex and the option trailingWildcards";
    report(parsed, source, "PathIsText", `is matched as plain text. ${remedy}`);
  }
  const filters = filtersFor(source.path, settings);
  return { host, source, pathType, backend, origin: "path", match: { path }, filters, closed: whyClosed(settings) };
}

export function whyClosed({ findings }: Settings): string | undefined {
  const guard = findings.find(closes);
  return guard && `the annotation "${guard.annotation}" cannot be honoured`;
}

export function hasGuard({ settings }: ParsedIngress): boolean {
  return settings.filters.some(isGuard) || settings.findings.some(closes) || guardsHost(settings.snippets);
}

/** Whether the Ingress is over one of `LIMITS`. */
export function isOverLimit({ problems }: ParsedIngress): boolean {
  return problems.some(({ reason }) => reason === "LimitExceeded");
}

/** A path of a cert-manager solver, in an Ingress of its own or added to the application's. */
export function isChallenge(path: string): boolean {
  return path.startsWith(ACME_CHALLENGES) && /^[-\w]*$/.test(path.slice(ACME_CHALLENGES.length));
}

export function isSolverOnly(rules: Rule[]): boolean {
  return rules.length > 0 && rules.every(({ source }) => isChallenge(source.path));
}

/**
 * A rule that answers 503 in place of a guarded path that cannot be served. Without it, the path's requests would fall
 * to a shorter path that has no guard. It matches at least what the path would, by its first `depth` segments, cut to
 * `length` characters.
 */
export function closedRule(
  written: WrittenPath,
  { regex, nginx }: ParsedIngress,
  depth: number,
  closed: string,
  length = 48,
): Rule {
  const start = regex ? literalPrefix(written.source.path) : plainPath(written.source.path);
  const segments = start.split("/", depth + 1).join("/");
  const value = segments.slice(0, length).toWellFormed();
  const type = regex ? "regex" : nginx || value !== segments ? "text" : "prefix";
  const path = { type, value: type === "prefix" ? withoutTrailingSlash(value) : value } as const;
  return { ...written, backend: undefined, origin: "path", match: { path }, filters: [], closed };
}

/** Adds the problem to `parsed`. */
export function faultyRule(written: WrittenPath, parsed: ParsedIngress, fault: string): Rule | undefined {
  if (!hasGuard(parsed)) {
    report(parsed, written.source, "InvalidPath", `${fault}. It is not served`);
    return undefined;
  }
  const rule = closedRule(written, parsed, LIMITS.pathSegments, `its path ${fault}`);
  const effect = `The Ingress guards it, so paths that start with "${rule.match.path.value}" answer 503`;
  report(parsed, written.source, "RoutesClosed", `${fault}. ${effect}`);
  return rule;
}

function report({ object, problems }: ParsedIngress, { path, field }: RouteSource, reason: string, what: string): void {
  const message = `Path ${JSON.stringify(path.slice(0, 120))} ${what}.`;
  problems.push({ object, reason, message, field: [...field, "path"] });
}

function filtersFor(path: string, { filters, rewriteTarget }: Settings): Filter[] {
  if (!isChallenge(path)) return path === rewriteTarget ? withoutFilter(filters, "rewrite") : filters;
  // An ACME server has no credentials, and must find the path unchanged. Only the address lists apply to it.
  const addresses = filterOf(filters, "addresses");
  return addresses ? [{ ...addresses, orAuthenticated: false }] : [];
}

export function pathFault(path: string, regex: boolean, options: Options): string | undefined {
  if (path.length > LIMITS.pathCharacters) return `is longer than the limit of ${LIMITS.pathCharacters} characters`;
  if (depthOf(path) > LIMITS.pathSegments) return `is deeper than the limit of ${LIMITS.pathSegments} segments`;
  const fault = regex && pathExpressionFault(path);
  if (fault) return `is not a usable RE2 expression: ${fault}`;
  // The tables of format 1 have one plain expression for a route.
  return regex && awaitsUpgrade(options) && expressionFault(path)
    ? "has a look-ahead, which needs the chart's upgrade"
    : undefined;
}

export function matchOf({ source, pathType }: WrittenPath, nginx: boolean, options: Options): PathMatch {
  const path = plainPath(source.path);
  if (pathType === "Exact") return { type: "exact", value: path };
  if (pathType === "ImplementationSpecific") {
    const starred = !nginx && options.trailingWildcards && path.endsWith("*");
    const start = starred ? path.slice(0, -1) : path;
    if (nginx || starred) return start === "/" ? ROOT : { type: "text", value: start };
  }
  return { type: "prefix", value: withoutTrailingSlash(path) };
}

const TYPE_PRECEDENCE = { exact: 2 ** 24, prefix: 2, text: 1, regex: 0 };

type Ranked = Pick<Rule, "match" | "source" | "closed" | "backend" | "rank">;

/** Higher is tried first: exact paths, then longer paths, and at equal length prefix, text and expression. */
export function precedenceOf(rule: Ranked): number {
  return rule.rank ?? TYPE_PRECEDENCE[rule.match.path.type] + rankedPath(rule).length * 3;
}

/**
 * The text by which a rule competes with others. A closed rule that matches only the start of its path competes by the
 * whole path, or it would lose to the open rules that its path would have beaten.
 */
export function rankedPath({ match: { path }, source, closed, backend }: Ranked): string {
  return path.type === "regex" || (path.type === "text" && closed && !backend) ? source.path : path.value;
}
