// What an Ingress costs, as counters. It depends on that Ingress and the options alone, and compiles nothing.
//
//   hosts, rows, characters, repeatedRows   Plain sums.
//   profile:ID, expression:ID:STEPS,        How many Ingresses use the thing. Caddy loads it once, so it is
//   ranges:ID:COUNT                         charged once.
//   lends:GROUP, takes:GROUP                Rows that are repeated in other hosts, and the hosts that repeat them.
//                                           Their product is charged.
//   closedRows                              The rules that answer 503 in place of refused guarded paths.
//   waiting, unclosed                       Ingresses that are refused, and those of them that got no closed rules.
import { crc32 } from "node:zlib";
import { expressionOf, profileKeyOf } from "../../caddy/cost.ts";
import { compiledRanges } from "../../caddy/filters/rate-limit.ts";
import type { ObjectReference } from "../../kube/problem.ts";
import { type Filter, filterOf } from "../../model/filters.ts";
import { withoutLookAhead } from "../../model/look-ahead.ts";
import { ANY_HOST } from "../../model/model.ts";
import { depthOf } from "../../model/paths.ts";
import type { PathMatch } from "../../model/route.ts";
import { estimateSteps } from "../../model/steps.ts";
import { wildcardOf } from "../../options/addresses.ts";
import { LIMITS } from "../../translate/ingress/limits.ts";
import { readHostnames } from "../../translate/ingress/ownership/hostnames.ts";
import { markOf, namesOf } from "../../translate/ingress/refusal.ts";
import { type Draft, isChallenge, isRule, ROOT, type WrittenPath } from "../../translate/ingress/rules.ts";
import { withServer } from "../../translate/ingress/snippets/lower.ts";
import { spareSecretsOf } from "../../translate/ingress/spare-secrets.ts";
import type { Tally } from "./ledger.ts";
import { conditionsIn, inheritedBy, repeatedHeaderCharacters, type ServerRoute, serverRoutesOf } from "./snippets.ts";

/** Hosts are hashed into this many groups, so that a namespace's tally does not grow with them. It errs upwards. */
const GROUPS = 256;
/** A row that is repeated, or closed, counts once for each this many characters. */
const ROW_CHARACTERS = 200;
/** A larger expression is charged for each path that has it, since the function checks each one by compiling it. */
const SHARED_STEPS = 100;
/** What a further expression costs Caddy, beyond a step for each of its characters. */
const BOUNDARY_STEPS = 10;
const PLAIN_DEPTH = 4;
const LIST_DISCOUNT = 8;
/** A filter's JSON is about this many times as long as the values that it puts into a row. */
const JSON_OVERHEAD = 2;
/** What a row may inherit from a `server-snippet` before that counts as repeated rows. */
const FREE_INHERITED = 1000;
const RANGE_LISTS = /-source-range$|\/trusted-proxies$/;

export function costOf(draft: Draft): Tally {
  const { parsed, paths } = draft;
  const { hosts, settings, ingress } = parsed;
  const { held, certified } = namesOf(draft);
  const names = new Set([...held, ...certified]);
  names.delete(ANY_HOST);
  const hasFallback = ingress.spec?.defaultBackend !== undefined;
  const added = settings.canary ? [] : serverRoutesOf(settings);
  const perHost =
    Number(hasFallback) + Number(settings.appRoot !== undefined) + Number(settings.wwwRedirect) + added.length;
  const rows = paths.length + Math.max(1, hosts.length) * perHost;
  const { values, lists } = annotationCharacters(draft);

  const tally: Tally = {};
  add(tally, "hosts", names.size);
  add(tally, "rows", rows);
  for (const name of names) add(tally, "characters", name.length + lists);
  for (const spares of spareSecretsOf(ingress, held).values()) add(tally, "characters", spares.join("").length);
  for (const path of paths) add(tally, "characters", charactersOf(path));
  add(tally, "characters", values * Math.max(rows, names.size));
  addCompiled(tally, draft);
  if (settings.canary) return tally;

  addRepeats(tally, paths, hosts, values + lists);
  addServerSnippet(tally, draft, added);
  // A name that is held for DNS alone has an entry too, if other namespaces must be kept off it.
  for (const name of new Set(readHostnames(ingress).names).difference(new Set(hosts))) addTaker(tally, name);
  const first = hosts.find(Boolean);
  if (hasFallback) add(tally, `lends:${groupOf(ANY_HOST)}`, weightOf(values + lists));
  // An alias repeats all the rows of the first host, and then falls through as that host does.
  if (first) add(tally, `takes:${groupOf(first)}`, settings.aliases.length);
  const open = openHosts(paths, hosts);
  if (first && open.includes(first)) for (const alias of settings.aliases) addTaker(tally, alias);
  for (const alias of settings.aliases.filter((name) => name.startsWith("*"))) {
    add(tally, `lends:${groupOf(alias)}`, tally[`lends:${groupOf(first ?? alias)}`] ?? 0);
  }
  // Other namespaces' rows are not in this tally, so a host that lets them in is charged for the most that it can get.
  if (parsed.sharesWith.length > 0) add(tally, "repeatedRows", open.length * LIMITS.foreignPaths);
  return tally;
}

/** The cost of the rules that answer 503 in place of these paths. */
export function closingCostOf(paths: WrittenPath[]): Tally {
  const tally: Tally = {};
  for (const path of paths) add(tally, "closedRows", weightOf(charactersOf(path)));
  addRepeats(tally, paths, [...new Set(paths.map(({ host }) => host))], 0);
  return tally;
}

export function sumOf(...tallies: Tally[]): Tally {
  const sum: Tally = {};
  for (const tally of tallies) for (const [name, count] of Object.entries(tally)) add(sum, name, count);
  return sum;
}

function add(tally: Tally, name: string, count: number): void {
  if (count > 0) tally[name] = (tally[name] ?? 0) + count;
}

/** The `values` of annotations and ConfigMaps go into each row. Address `lists` go into a profile, which hosts mostly share in storage. */
function annotationCharacters({ parsed: { ingress, settings } }: Draft): { values: number; lists: number } {
  let [values, lists] = [repeatedHeaderCharacters(inheritedBy(settings)), 0];
  for (const { annotation, outcome } of settings.findings) {
    const length = outcome === "inert" ? 0 : (ingress.metadata.annotations?.[annotation]?.length ?? 0);
    if (RANGE_LISTS.test(annotation)) lists += length;
    else values += length;
  }
  // With no findings, the paths are closed and carry nothing.
  for (const content of settings.findings.length > 0 ? Object.values(ingress.configMaps ?? {}) : []) {
    if (Array.isArray(content)) values += content.flat().join("").length;
  }
  return { values, lists: Math.ceil(lists / LIST_DISCOUNT) };
}

/** A deep path counts several times, since each of its heads may be stored as a boundary: see model/spellings.ts. */
function charactersOf({ source: { path } }: WrittenPath): number {
  return path.length * Math.max(1, Math.ceil(depthOf(path) / PLAIN_DEPTH));
}

function addCompiled(tally: Tally, draft: Draft): void {
  const { object, settings, ingress } = draft.parsed;
  const filters = settings.canary ? [settings.canary.filter] : inheritedBy(settings);
  const tails = tailsOf(draft);
  for (const [path, tail] of tails) {
    const steps = estimateSteps(tail) + boundarySteps(tail) + exclusionSteps(tail);
    addExpression(tally, steps > SHARED_STEPS ? path : tail, steps);
  }
  if (draft.paths.length === 0 && !ingress.spec?.defaultBackend) return;
  addProfiles(tally, object, filters, samplePaths(draft, tails));
}

function addProfiles(tally: Tally, object: ObjectReference, filters: Filter[], paths: PathMatch[]): void {
  for (const pattern of patternsIn(filters)) addExpression(tally, pattern, estimateSteps(pattern));
  const origins = filterOf(filters, "cors")?.origins?.join("|");
  const source = { object, field: [], path: "/", label: "" };
  const ranges = rangesIn(filters);
  for (const path of paths) {
    const id = markOf(profileKeyOf({ filters, source, match: { path } }));
    tally[`profile:${id}`] = 1;
    // Caddy holds a copy of an address list, and of the expression for CORS origins, for each profile that has it.
    if (ranges > 0) tally[`ranges:${id}:${ranges}`] = 1;
    if (origins) addExpression(tally, id, origins.length);
  }
}

/** `added` are the routes that the snippet gives each of its hosts. */
function addServerSnippet(tally: Tally, { parsed: { object, hosts, settings } }: Draft, added: ServerRoute[]): void {
  const { server } = settings.snippets;
  if (!server) return;
  let weight = 0;
  for (const { path, filters } of added) {
    const tail = expressionOf(path);
    if (tail !== undefined) addExpression(tally, tail, estimateSteps(tail) + boundarySteps(tail));
    addProfiles(tally, object, filters, [path]);
    add(tally, "characters", hosts.length * repeatedHeaderCharacters(filters));
    weight += weightOf(path.value.length + JSON.stringify(filters).length / JSON_OVERHEAD);
  }
  // Every row of the host repeats what it inherits, whichever Ingress has that row.
  const inherited = JSON.stringify(withServer([], server, {})).length / JSON_OVERHEAD;
  for (const host of hosts) {
    add(tally, `lends:${groupOf(host)}`, weight);
    add(tally, `takes:${groupOf(host)}`, weightOf(inherited - FREE_INHERITED) - 1);
  }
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

/** A host's rows are repeated in its aliases, and in every host that can fall through to it. */
function addRepeats(tally: Tally, paths: WrittenPath[], hosts: string[], values: number): void {
  for (const path of paths) add(tally, `lends:${groupOf(path.host)}`, weightOf(charactersOf(path) + values));
  for (const host of openHosts(paths, hosts)) addTaker(tally, host);
}

/** The hosts that have no rule for `/` here, so that some of their requests may fall through. */
function openHosts(paths: WrittenPath[], hosts: string[]): string[] {
  const roots = paths.filter(
    ({ source, pathType, implied }) => source.path === "/" && pathType !== "Exact" && !implied,
  );
  const complete = new Set(roots.map(({ host }) => host));
  return hosts.filter((host) => host !== ANY_HOST && !complete.has(host));
}

function addTaker(tally: Tally, host: string): void {
  add(tally, `takes:${groupOf(ANY_HOST)}`, 1);
  const wildcard = wildcardOf(host);
  if (wildcard && wildcard !== host) add(tally, `takes:${groupOf(wildcard)}`, 1);
}

/** Names, wildcards and rules with no host are never in one group. */
function groupOf(host: string): string {
  return host && `${host.startsWith("*") ? "*" : ""}${crc32(host) % GROUPS}`;
}

function weightOf(characters: number): number {
  return Math.max(1, Math.ceil(characters / ROW_CHARACTERS));
}
