import { fallThrough, matchesEverything, wildcardAbove } from "../../model/matching.ts";
import { ANY_HOST, everyRoute, type HostTables } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import { offersHostless } from "./default-backend.ts";
import type { ParsedIngress } from "./rules.ts";

/**
 * Keeps a held host's unmatched requests from other namespaces' wildcards, hostless rules and default backends. The
 * host falls through as if those namespaces' Ingresses did not exist, so `tablesOf` builds the tables without them.
 * Filtering the finished tables would not do: their rule may have won a conflict with one of the owner's.
 */
export function isolateHosts(
  tables: HostTables,
  ingresses: ParsedIngress[],
  lenders: ParsedIngress[],
  owners: HostOwners,
  tablesOf: (ingresses: ParsedIngress[]) => HostTables,
): void {
  const catchers = catchersIn(tables, ingresses);
  const lending = new Set(lenders.map(({ object }) => object.namespace));
  const views = new Map<string, HostTables>();
  const viewFor = (host: string): HostTables => {
    const admitted = owners.admittedTo(host);
    const above = [ANY_HOST, wildcardAbove(host, tables)?.host].flatMap((name) => [...(catchers.get(name) ?? [])]);
    if (!admitted || above.every((namespace) => admitted.includes(namespace))) return tables;
    // Without the others, an admitted namespace's default backend may be the one that answers.
    const kept = admitted.filter((namespace) => above.includes(namespace) || lending.has(namespace)).sort();
    const key = kept.join();
    const view =
      views.get(key) ?? tablesOf(ingresses.filter((it) => it.settings.canary || kept.includes(it.object.namespace)));
    views.set(key, view);
    return view;
  };
  // An owned host has no table if it is reserved or its Ingress was just deleted. It gets an empty one, to be isolated.
  for (const [host, { namespace }] of owners.record) {
    if (tables.has(host) || viewFor(host) === tables) continue;
    tables.set(host, { host, owner: namespace, routes: [], sealed: false, shadowed: [] });
  }
  const wildcardsFirst = [...tables.values()].sort((a, b) => Number(b.host[0] === "*") - Number(a.host[0] === "*"));
  for (const table of wildcardsFirst) {
    if (table.host === ANY_HOST || table.routes.some(matchesEverything)) continue;
    const view = viewFor(table.host);
    if (view !== tables || table.sealed || wildcardAbove(table.host, tables)?.rest)
      table.rest = fallThrough(table, view);
  }
}

/** By wildcard or `ANY_HOST`: the namespaces that have, or compete for, the requests that fall through to it. */
function catchersIn(tables: HostTables, ingresses: ParsedIngress[]): Map<string | undefined, Set<string>> {
  const catchers = new Map<string | undefined, Set<string>>();
  for (const table of tables.values()) {
    if (table.host !== ANY_HOST && !table.host.startsWith("*")) continue;
    const sources = [...everyRoute(table), ...table.shadowed].map(({ source }) => source.object);
    // A rule with no paths can still seal the table.
    const others = ingresses.filter(
      (it) => !it.settings.canary && (it.hosts.includes(table.host) || (table.host === ANY_HOST && offersHostless(it))),
    );
    const objects = [...sources, ...others.map(({ object }) => object)].filter(({ kind }) => kind === "Ingress");
    catchers.set(table.host, new Set(objects.map(({ namespace }) => namespace)));
  }
  return catchers;
}
