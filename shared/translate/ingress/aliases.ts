// The hosts that `server-alias` and `from-to-www-redirect` add.
import { keyOf } from "../../kube/objects.ts";
import type { HostRoutes, HostTables } from "../../model/model.ts";
import type { Route } from "../../model/route.ts";
import type { Template } from "../../model/template.ts";
import { wwwTwinOf } from "../../options/addresses.ts";
import { NGINX } from "./annotations/table.ts";
import { annotationField, noEffect } from "./annotations/warnings.ts";
import type { BuildContext } from "./context.ts";
import { type HostGroup, redirectRoute } from "./hosts.ts";
import { LIMITS } from "./limits.ts";
import { hostHeld } from "./ownership/admission.ts";
import { isSolverOnly, type ParsedIngress, ROOT } from "./rules.ts";

interface Addition {
  parsed: ParsedIngress;
  annotation: string;
  table: HostRoutes;
}

/** Adds the hosts that annotations ask for, where no rule names them. Returns the names that each Ingress got. */
export function addAliases(
  ingresses: ParsedIngress[],
  groups: Map<string, HostGroup>,
  tables: HostTables,
  context: BuildContext,
): Map<ParsedIngress, string[]> {
  const granted = new Map<ParsedIngress, string[]>();
  const holders = new Map<string, ParsedIngress>();
  const additions = ingresses
    .filter(({ settings }) => settings.aliases.length > 0 || settings.wwwRedirect)
    .flatMap((parsed) => [...aliasesOf(parsed, tables, context), ...wwwRedirectsOf(parsed)]);
  for (const { parsed, table, annotation } of additions) {
    const { object } = parsed;
    if (!context.owners.admits(table.host, object.namespace)) {
      context.report(hostHeld(object, table.host, context.owners, annotationField(annotation)));
      continue;
    }
    const group = groups.get(table.host);
    const byRule =
      group && !isSolverOnly(group.rules) ? group.members.find((it) => !it.refusedHosts?.has(table.host)) : undefined;
    const holder = byRule ?? holders.get(table.host);
    if (!holder) {
      holders.set(table.host, parsed);
      granted.set(parsed, [...(granted.get(parsed) ?? []), table.host]);
      const owner = context.owners.ownerOf(table.host) ?? object.namespace;
      tables.set(table.host, { ...table, owner, routes: withSolvers(table.routes, tables.get(table.host)?.routes) });
    } else if (holder !== parsed && (byRule || holder.hosts[0] !== parsed.hosts[0])) {
      context.report(noEffect(object, annotation, `Ingress "${keyOf(holder.object)}" has "${table.host}"`));
    }
  }
  return granted;
}

/** Puts the alias's own routes, an ACME solver's or a refused Ingress's closed ones, before those that it copies. */
function withSolvers(routes: Route[], solvers: Route[] = []): Route[] {
  const others = routes.filter(({ match }) => !solvers.some((solver) => solver.match.path.value === match.path.value));
  return [...solvers.map((solver) => ({ ...solver, precedence: 2 ** 29 })), ...others];
}

/** An alias gets every route of the host, since other Ingresses may hold the guards of some of its paths. */
function aliasesOf(parsed: ParsedIngress, tables: HostTables, context: BuildContext): Addition[] {
  const { object, hosts, settings } = parsed;
  if (settings.aliases.length === 0) return [];
  const annotation = `${NGINX}server-alias`;
  const ignore = (why: string): [] => {
    context.report(noEffect(object, annotation, why));
    return [];
  };
  const first = hosts.find(Boolean);
  const original = tables.get(first ?? "");
  if (!first || !original?.owner) return ignore("no rule names a host");
  const { owner, routes, fallback, sealed } = original;
  if (owner !== object.namespace) return ignore(`"${first}" belongs to namespace "${owner}"`);
  if (routes.length * settings.aliases.length > LIMITS.paths) {
    return ignore(`it would add more than the limit of ${LIMITS.paths} paths`);
  }
  return settings.aliases.map((host) => {
    const copy = (route: Route): Route => ({ ...route, host });
    const table = { host, routes: routes.map(copy), fallback: fallback && copy(fallback), sealed, shadowed: [] };
    return { parsed, annotation, table };
  });
}

function wwwRedirectsOf(parsed: ParsedIngress): Addition[] {
  const label = "from-to-www-redirect";
  const annotation = NGINX + label;
  const source = { object: parsed.object, field: annotationField(annotation), path: "/", label };
  return (parsed.settings.wwwRedirect ? parsed.hosts : []).flatMap((to) => {
    const host = wwwTwinOf(to);
    if (!host) return [];
    const origin: Template = [{ variable: "scheme" }, `://${to}`, { variable: "portSuffix" }];
    const route = redirectRoute(host, source, { path: ROOT }, 308, [...origin, { variable: "requestUri" }]);
    return { parsed, annotation, table: { host, routes: [route], sealed: false, shadowed: [] } };
  });
}
