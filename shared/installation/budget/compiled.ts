// The part of an Ingress's cost that Caddy must compile: profiles, expressions and address ranges.
import { expressionOf, profileKeyOf } from "../../caddy/cost.ts";
import { compiledRanges } from "../../caddy/filters/rate-limit.ts";
import type { ObjectReference } from "../../kube/problem.ts";
import { type Filter, filterOf } from "../../model/filters.ts";
import { withoutLookAhead } from "../../model/look-ahead.ts";
import { ANY_HOST } from "../../model/model.ts";
import type { PathMatch } from "../../model/route.ts";
import { estimateSteps } from "../../model/steps.ts";
import { LIMITS } from "../../translate/ingress/limits.ts";
import { markOf } from "../../translate/ingress/refusal.ts";
import { type Draft, isChallenge, isRule, ROOT } from "../../translate/ingress/rules.ts";
import { withServer } from "../../translate/ingress/snippets/lower.ts";
import { addInheritance, type Server } from "./inheritance.ts";
import type { Tally } from "./ledger.ts";
import { conditionsIn, inheritedBy, type ServerRoute } from "./snippets.ts";

/** A larger expression is charged for each path that has it, since the function checks each one by compiling it. */
const SHARED_STEPS = 100;
/** What a further expression costs Caddy, beyond a step for each of its characters. */
const BOUNDARY_STEPS = 10;

export function addCompiled(tally: Tally, draft: Draft): void {
  const { object, hosts, settings, ingress } = draft.parsed;
  const filters = settings.canary ? [settings.canary.filter] : inheritedBy(settings);
  const tails = tailsOf(draft);
  for (const [path, tail] of tails) {
    const steps = estimateSteps(tail) + boundarySteps(tail) + exclusionSteps(tail);
    addExpression(tally, steps > SHARED_STEPS ? path : tail, steps);
  }
  const paths = draft.paths.length > 0 || ingress.spec?.defaultBackend ? samplePaths(draft, tails) : [];
  const ids = paths.length > 0 ? addProfiles(tally, object, filters, paths) : [];
  if (settings.canary) return;
  // The host's snippet may be another Ingress's, and is then applied in place of this one's own.
  const bare = settings.snippets.server ? paths.map((path) => profileIdOf(object, settings.filters, path)) : ids;
  const heirs = [...new Set(bare)].map((id) => ({ id, ranges: rangesIn(settings.filters) }));
  addInheritance(tally, hosts.length > 0 ? hosts : [ANY_HOST], heirs, serverOf(draft));
}

export function addCompiledRoute(tally: Tally, object: ObjectReference, { path, filters }: ServerRoute): void {
  const tail = expressionOf(path);
  if (tail !== undefined) addExpression(tally, tail, estimateSteps(tail) + boundarySteps(tail));
  addProfiles(tally, object, filters, [path]);
}

/** Undefined unless the Ingress has a `server-snippet` that changes the profiles of its hosts' routes. */
function serverOf({ parsed: { object, settings } }: Draft): Server | undefined {
  const { server } = settings.snippets;
  if (!server) return undefined;
  const filters = withServer([], server, {});
  // A rewrite copies the route that it leads to, which may be any of the host's.
  const copies = Number(filters.length > 0) + Number(server.steps.some(({ rewrite }) => rewrite));
  return copies > 0 ? { id: profileIdOf(object, filters, ROOT), copies, ranges: rangesIn(filters) } : undefined;
}

function profileIdOf(object: ObjectReference, filters: Filter[], path: PathMatch): string {
  return markOf(profileKeyOf({ filters, source: { object, field: [], path: "/", label: "" }, match: { path } }));
}

/** Returns the profiles' ids. */
function addProfiles(tally: Tally, object: ObjectReference, filters: Filter[], paths: PathMatch[]): string[] {
  for (const pattern of patternsIn(filters)) addExpression(tally, pattern, estimateSteps(pattern));
  const origins = filterOf(filters, "cors")?.origins?.join("|");
  const ranges = rangesIn(filters);
  const ids = paths.map((path) => profileIdOf(object, filters, path));
  for (const id of ids) {
    tally[`profile:${id}`] = 1;
    // Caddy holds a copy of an address list, and of the expression for CORS origins, for each profile that has it.
    if (ranges > 0) tally[`ranges:${id}:${ranges}`] = 1;
    if (origins) addExpression(tally, id, origins.length);
  }
  return ids;
}

/** One path of each kind is enough to find the profiles. */
function samplePaths({ parsed, paths }: Draft, tails: Map<string, string>): PathMatch[] {
  const kinds = new Map<string | undefined, PathMatch>();
  for (const { source } of parsed.regex ? paths : []) {
    kinds.set(tails.get(source.path), { type: "regex", value: tails.has(source.path) ? source.path : "/" });
  }
  return kinds.size > 0 ? [...kinds.values()] : [ROOT];
}

function addExpression(tally: Tally, id: string, steps: number): void {
  tally[`expression:${markOf(id)}:${steps}`] = 1;
}

/** Where guards differ on a host, the expression's start up to each `/` may be compiled too. */
function boundarySteps(tail: string): number {
  return tail.matchAll(/\//g).reduce((sum, { index }) => sum + index + BOUNDARY_STEPS, 0);
}

/** Each branch of a look-ahead is compiled with all that comes before it, to match and as a boundary. */
function exclusionSteps(tail: string): number {
  const stepsOf = (one: string): number => 2 * estimateSteps(one) + boundarySteps(one) + BOUNDARY_STEPS;
  return withoutLookAhead(tail).exclusions.reduce((sum, one) => sum + stepsOf(one), 0);
}

/** By path: what Caddy must compile of it. In ingress-nginx's class, another Ingress can make any path an expression. */
function tailsOf({ parsed: { regex, nginx, settings }, paths }: Draft): Map<string, string> {
  const tails = new Map<string, string>();
  for (const written of (regex || nginx) && !settings.canary ? paths : []) {
    const value = written.source.path;
    if (isRule(written) || isChallenge(value) || value.length > LIMITS.pathCharacters) continue;
    const tail = expressionOf({ type: "regex", value });
    if (tail !== undefined) tails.set(value, tail);
  }
  return tails;
}

function patternsIn(filters: Filter[]): string[] {
  const choices = filterOf(filters, "backendChoice")?.rules ?? [];
  const patterns = choices.flatMap(({ when }) => ("pattern" in when ? when.pattern : []));
  const { location, cookieDomain, cookiePath } = filterOf(filters, "editResponse") ?? {};
  for (const edit of [location, cookieDomain, cookiePath]) if (edit && "pattern" in edit) patterns.push(edit.pattern);
  const tested = conditionsIn(filters).flatMap((condition) => ("pattern" in condition ? condition.pattern : []));
  return patterns.concat(tested, filterOf(filters, "clientCertificate")?.subjectPattern ?? []);
}

function rangesIn(filters: Filter[]): number {
  const { allow = [], deny = [] } = filterOf(filters, "addresses") ?? {};
  const tested = conditionsIn(filters).flatMap((condition) => ("ranges" in condition ? condition.ranges : []));
  const trusted = filterOf(filters, "trustProxies")?.ranges ?? [];
  const exempt = compiledRanges(filterOf(filters, "rateLimit")?.exempt);
  return allow.length + deny.length + tested.length + trusted.length + exempt.length;
}
