// What an Ingress costs, as counters. It depends on that Ingress and the options alone, and compiles nothing.
//
//   hosts, rows, characters, repeatedRows   Plain sums.
//   profile:ID, expression:ID:STEPS,        How many Ingresses use the thing. Caddy loads it once, so it is
//   ranges:ID:COUNT                         charged once.
//   lends:GROUP, takes:GROUP                Rows that are repeated in other hosts, and the hosts that repeat them.
//                                           Their product is charged.
//   server:GROUP:…, heir:GROUP:…            A `server-snippet`, and the profiles that may inherit it. Each pair makes
//                                           a further profile: see inheritance.ts.
//   closedRows                              The rules that answer 503 in place of refused guarded paths.
//   waiting, unclosed                       Ingresses that are refused, and those of them that got no closed rules.
import { ANY_HOST } from "../../model/model.ts";
import { depthOf } from "../../model/paths.ts";
import { wildcardOf } from "../../options/addresses.ts";
import { LIMITS } from "../../translate/ingress/limits.ts";
import { readHostnames } from "../../translate/ingress/ownership/hostnames.ts";
import { namesOf } from "../../translate/ingress/refusal.ts";
import type { Draft, WrittenPath } from "../../translate/ingress/rules.ts";
import { withServer } from "../../translate/ingress/snippets/lower.ts";
import { spareSecretsOf } from "../../translate/ingress/spare-secrets.ts";
import { addCompiled, addCompiledRoute } from "./compiled.ts";
import { add, groupOf } from "./counters.ts";
import type { Tally } from "./ledger.ts";
import { inheritedBy, repeatedHeaderCharacters, type ServerRoute, serverRoutesOf } from "./snippets.ts";

/** A row that is repeated, or closed, counts once for each this many characters. */
const ROW_CHARACTERS = 200;
const PLAIN_DEPTH = 4;
export const LIST_DISCOUNT = 8;
/** A filter's JSON is about this many times as long as the values that it puts into a row. */
export const JSON_OVERHEAD = 2;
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

/** `added` are the routes that the snippet gives each of its hosts. */
function addServerSnippet(tally: Tally, { parsed: { object, hosts, settings } }: Draft, added: ServerRoute[]): void {
  const { server } = settings.snippets;
  if (!server) return;
  let weight = 0;
  for (const { path, filters } of added) {
    addCompiledRoute(tally, object, { path, filters });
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

export function weightOf(characters: number): number {
  return Math.max(1, Math.ceil(characters / ROW_CHARACTERS));
}
