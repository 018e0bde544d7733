// Merges the routes of each hostname on each port, in Gateway API's order of precedence.
import type { Problem } from "../../kube/problem.ts";
import type { ListenerRoute } from "../../model/listener-routes.ts";
import { hostnamesCovering, type ListenerHost } from "../../model/listeners.ts";
import { ANY_HOST } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import { scopedKey } from "../../protocol/ports.ts";
import { SHARE_HOSTS } from "../ingress/annotations/table.ts";
import type { AttachedRoute, Place } from "./attach.ts";
import type { RankedRoute } from "./backends.ts";
import type { Frame } from "./frame.ts";
import type { ParsedGateway } from "./gateways.ts";
import { isSolver, mayCertify } from "./hosts.ts";
import type { ParsedListener } from "./listener.ts";
import { compareRanks, matchesEverything } from "./matches.ts";

/**
 * A host repeats the routes of wider hostnames. A namespace's budget pays for its own, and nobody's pays for other
 * namespaces', so a host takes only this many of those. Each counts once for every `ROW_CHARACTERS`.
 */
export const MOST_FOREIGN_ROUTES = 200;
const ROW_CHARACTERS = 2000;

interface Member extends Place {
  route: AttachedRoute;
  /** 0 for the oldest route. */
  age: number;
  rows: RankedRoute[];
}

type Row = RankedRoute & { member: Member };

export interface Tables {
  hosts: ListenerHost[];
  problems: Problem[];
}

/** The hostnames whose routes a host's requests try, as far as its listener reaches. The host itself is the first. */
export function hostnamesTried(host: string, { hostname }: Pick<ParsedListener, "hostname">): string[] {
  const covering = hostnamesCovering(host);
  return covering.slice(0, covering.indexOf(hostname) + 1);
}

/** `routes` is oldest first. */
export function buildTables(
  frame: Frame,
  routes: AttachedRoute[],
  owners: HostOwners,
  lower: (route: AttachedRoute, gateway: ParsedGateway) => RankedRoute[],
): Tables {
  const members = routes.flatMap((route, age) =>
    [...Map.groupBy(route.parents, ({ gateway }) => gateway)].flatMap(([gateway, parents]) => {
      const places = parents.flatMap((it) => it.places).filter(({ listener }) => listener.podPort);
      const rows = places.length > 0 ? lower(route, gateway) : [];
      return places.map((place): Member => ({ ...place, route, age, rows }));
    }),
  );
  const byKey = Map.groupBy(members, ({ host, listener }) => scopedKey(host, listener.podPort ?? 0));
  const tables: Tables = { hosts: [], problems: [] };
  for (const own of byKey.values()) {
    const { host, listener } = own[0] as Member;
    const podPort = listener.podPort ?? 0;
    const all = hostnamesTried(host, listener).flatMap((hostname) => byKey.get(scopedKey(hostname, podPort)) ?? []);
    const routes = limitForeign(inOrder(all), own, tables.problems);
    tables.hosts.push({ podPort, host, routes, ...certificateOf(own, owners, tables.problems) });
  }
  for (const [podPort, listeners] of frame.listeners) {
    const idle = listeners.keys().filter((host) => !byKey.has(scopedKey(host, podPort)));
    tables.hosts.push(...idle.map((host) => ({ podPort, host, routes: [] })));
  }
  return tables;
}

/** By hostname, then by match, then by age, and then as the rules are written. Those that none could reach are left out. */
function inOrder(members: Member[]): Row[] {
  const rows = members
    .flatMap((member) => member.rows.map((row) => ({ ...row, member })))
    .sort(
      (a, b) =>
        specificity(b.member) - specificity(a.member) || compareRanks(a.rank, b.rank) || a.member.age - b.member.age,
    );
  const end = rows.findIndex(({ route }) => matchesEverything(route.match));
  const seen = new Set<ListenerRoute>();
  return rows.slice(0, end < 0 ? undefined : end + 1).filter(({ route }) => !seen.has(route) && seen.add(route));
}

/** A name beats any wildcard, and a longer wildcard a shorter one. */
function specificity({ written }: Place): number {
  return written === ANY_HOST || written.startsWith("*") ? written.length : Number.MAX_SAFE_INTEGER;
}

function limitForeign(rows: Row[], own: Member[], problems: Problem[]): ListenerRoute[] {
  const namespaces = new Set(own.map(({ route }) => route.object.namespace));
  let count = 0;
  const end = rows.findIndex(({ route }) => {
    if (!namespaces.has(route.source.object.namespace)) count += weightOf(route);
    return count > MOST_FOREIGN_ROUTES;
  });
  const routes = rows.map(({ route }) => route);
  const [first, cut] = [own[0], routes[end]];
  if (!first || !cut) return routes;
  const message = `Requests for "${first.host}" try only the first ${MOST_FOREIGN_ROUTES} matches of other namespaces' routes for wider hostnames. Those that get further are answered with an error.`;
  problems.push({ object: first.route.object, reason: "RoutesLimited", message, field: ["spec", "hostnames"] });
  const match = { path: { type: "prefix", value: "/" } } as const;
  return [...routes.slice(0, end), { source: cut.source, match, filters: [], backends: [], closed: message }];
}

const weights = new WeakMap<ListenerRoute, number>();

function weightOf(route: ListenerRoute): number {
  const weight = weights.get(route) ?? Math.ceil(JSON.stringify(route, withoutSources).length / ROW_CHARACTERS);
  weights.set(route, weight);
  return weight;
}

function withoutSources(key: string, value: unknown): unknown {
  return key === "source" ? undefined : value;
}

/** A listener with no Secret gets a certificate for each name or wildcard that a route has there, if its owner allows it. */
function certificateOf(own: Member[], owners: HostOwners, problems: Problem[]): Pick<ListenerHost, "certificate"> {
  const { host, listener } = own[0] as Member;
  if (listener.certificates !== "automatic") return {};
  const askers = own.map(({ route }) => route).filter((route) => !isSolver(route));
  const isName = host !== ANY_HOST;
  const asker = askers.find(({ object }) => isName && mayCertify(host, object.namespace, listener, owners));
  if (asker) return { certificate: { object: asker.object } };
  for (const { object } of askers) {
    const message = isName
      ? `Host "${host}" gets no automatic certificate: namespace "${owners.ownerOf(host)}" holds it. Ask that namespace for the annotation ${SHARE_HOSTS}: "${object.namespace}", or the operator to set the option sharedHosts or hostOwners.`
      : `Listener "${listener.spec.name}" gets automatic certificates only for hostnames. List some in the route's hostnames, or give the listener a Secret.`;
    problems.push({ object, reason: isName ? "HostHeld" : "NoCertificate", message, field: ["spec", "hostnames"] });
  }
  return {};
}
