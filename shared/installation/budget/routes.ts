// What an HTTPRoute or a GRPCRoute costs, in the counters of cost.ts, and how much of one is served. As for an Ingress,
// only growth is refused.
import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../kube/objects.ts";
import type { ObjectReference } from "../../kube/problem.ts";
import { ANY_HOST } from "../../model/model.ts";
import { estimateSteps } from "../../model/steps.ts";
import { budgetOf } from "../../options/budget.ts";
import type { Options } from "../../options/options.ts";
import { scopedKey } from "../../protocol/ports.ts";
import { type AttachedRoute, placesOf, refusedFor } from "../../translate/gateway/attach.ts";
import { isFault } from "../../translate/gateway/conditions.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import { annotatedNames } from "../../translate/gateway/hosts.ts";
import { matchesEverything, patternsIn } from "../../translate/gateway/matches.ts";
import type { ParsedRule } from "../../translate/gateway/rules.ts";
import { hostnamesTried } from "../../translate/gateway/tables.ts";
import { among, markOf, toMarks } from "../../translate/ingress/refusal.ts";
import type { Account } from "./account.ts";
import { JSON_OVERHEAD, LIST_DISCOUNT, weightOf } from "./cost.ts";
import { add, groupOf, sumOf } from "./counters.ts";
import { ceilingOf, excessOf, reasonFor } from "./decide.ts";
import type { LedgerEntry, Tally } from "./ledger.ts";

/** What a backend adds to a row. */
const BACKEND_CHARACTERS = 40;

/** A route's key in the ledger. */
export function routeKey(object: Pick<ObjectReference, "kind" | "name"> & { namespace?: string }): string {
  return `${keyOf(object)}/${object.kind}`;
}

export function isRouteKey(key: string): boolean {
  return key.split("/").length === 3;
}

/** `account` includes `stored`, the route's present entry. */
export function decideRoute(
  route: AttachedRoute,
  stored: LedgerEntry | undefined,
  account: Account,
  { frame, options }: { frame: Frame; options: Options },
): LedgerEntry {
  const whole = { tally: costOf(route, frame), marks: marksOf(route) };
  if (stored && !stored.refusal && isDeepStrictEqual(stored.tally, whole.tally)) return whole;
  const { namespace } = route.object;
  const budget = budgetOf(options, namespace);
  const why = reasonFor(excessOf(whole.tally, stored, account, budget), stored, namespace, budget);
  if (!why) return whole;

  const part = keptPart(route, stored?.marks ?? "");
  const [tally, marks] = [costOf(part, frame), marksOf(part)];
  const fits = tally.rows && excessOf(tally, stored, account, ceilingOf(budget)).length === 0;
  if (fits && marks === whole.marks) return whole;
  return { tally: sumOf(fits ? tally : {}, { waiting: 1 }), marks: fits ? marks : "", refusal: { why } };
}

/** A route as its entry says that it is served. */
export function routeWithEntry(route: AttachedRoute, { refusal, marks }: Partial<LedgerEntry> = {}): AttachedRoute {
  if (!refusal) return route;
  const what = marks ? "The hostnames and matches that were added to the route are" : "The route is";
  const fault = { reason: "BudgetExceeded", message: `${what} not served: ${refusal.why}`, field: ["spec"] };
  return marks ? { ...keptPart(route, marks), faults: [...route.faults, fault] } : refusedFor(route, fault);
}

function tablesOf(route: AttachedRoute): Map<string, { host: string; wider: string[]; podPort: number }> {
  const tables = placesOf(route).flatMap(({ host, listener, listener: { podPort } }) =>
    podPort
      ? [[scopedKey(host, podPort), { host, podPort, wider: hostnamesTried(host, listener).slice(1) }] as const]
      : [],
  );
  return new Map(tables);
}

/** The hostnames and the matches that a route serves. */
function marksOf(route: AttachedRoute): string {
  const matches = route.rules.flatMap((rule) => rule.matches.map(({ match }) => JSON.stringify(match)));
  return toMarks([...tablesOf(route).keys(), ...annotatedNames(route), ...matches]);
}

function keptPart(route: AttachedRoute, marks: string): AttachedRoute {
  const keeps = among(marks);
  const parents = route.parents.map((parent) => ({
    ...parent,
    places: parent.places.filter(({ host, listener }) => keeps(scopedKey(host, listener.podPort ?? 0))),
  }));
  const rules = route.rules.map((rule) => ({
    ...rule,
    matches: rule.matches.filter(({ match }) => keeps(JSON.stringify(match))),
  }));
  return { ...route, parents, rules, keeps };
}

function costOf(route: AttachedRoute, frame: Frame): Tally {
  const tally: Tally = {};
  const tables = [...tablesOf(route).values()];
  if (tables.length === 0) return tally;
  const names = new Set([...tables.map(({ host }) => host), ...annotatedNames(route)]);
  names.delete(ANY_HOST);
  add(tally, "hosts", names.size);
  add(tally, "characters", [...names].join("").length);

  const podPorts = new Set(tables.map(({ podPort }) => podPort));
  const sizes = route.rules.flatMap((rule) => addRule(tally, rule, route, podPorts, frame));
  const isOpen = !route.rules.some(({ matches }) => matches.some(({ match }) => matchesEverything(match)));
  const groupFor = (host: string, podPort: number): string => `port${groupOf(scopedKey(host, podPort))}`;
  for (const { host, podPort, wider } of tables) {
    add(tally, "rows", Math.max(1, sizes.length));
    for (const size of sizes) {
      add(tally, "characters", size);
      if (host === ANY_HOST || host.startsWith("*")) add(tally, `lends:${groupFor(host, podPort)}`, weightOf(size));
    }
    for (const hostname of isOpen ? wider : []) add(tally, `takes:${groupFor(hostname, podPort)}`, 1);
  }
  return tally;
}

/** Adds what Caddy must compile for a rule, and returns the characters of each of its rows. */
function addRule(
  tally: Tally,
  rule: ParsedRule,
  { object }: AttachedRoute,
  podPorts: Set<number>,
  frame: Frame,
): number[] {
  const policies = new Set(
    rule.backends.flatMap(({ service }) => (isFault(service) ? [] : frame.policies.naming(service))),
  );
  const timeout = rule.filters.find(({ type }) => type === "timeout");
  for (const tls of [undefined, ...policies.values().map((policy) => policy.tls)]) {
    for (const podPort of timeout || tls ? podPorts : [])
      tally[`profile:${markOf(JSON.stringify([podPort, timeout, tls]))}`] = 1;
  }
  const authorities = policies.values().reduce((sum, { tls }) => sum + (tls?.authorities?.length ?? 0), 0);
  const filters =
    JSON.stringify([rule.filters, rule.backends.map((backend) => backend.filters)]).length / JSON_OVERHEAD;
  const shared = filters + rule.backends.length * BACKEND_CHARACTERS + authorities / LIST_DISCOUNT;
  return rule.matches.map(({ match, field }) => {
    // Caddy compiles these for each request that tries the row, so equal ones are not shared.
    for (const [index, pattern] of patternsIn(match).entries()) {
      tally[`expression:${markOf([routeKey(object), field, index].join())}:${estimateSteps(pattern)}`] = 1;
    }
    return Math.ceil(shared + JSON.stringify(match).length / JSON_OVERHEAD);
  });
}
