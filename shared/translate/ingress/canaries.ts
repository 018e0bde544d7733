// A canary Ingress adds no route. It gives a second, weighted backend to the routes that have its hosts and paths.
import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../kube/objects.ts";
import { describeBackend } from "../../model/backend.ts";
import { filterOf } from "../../model/filters.ts";
import { ANY_HOST, describeHost, type HostRoutes, type HostTables } from "../../model/model.ts";
import { plainPath, withoutTrailingSlash } from "../../model/paths.ts";
import type { Route, WeightedBackend } from "../../model/route.ts";
import type { Finding } from "../../model/verdict.ts";
import { NGINX, nameOf } from "./annotations/table.ts";
import { noEffect } from "./annotations/warnings.ts";
import type { BuildContext } from "./context.ts";
import type { Canary } from "./filters/backend-choice.ts";
import { setFilter } from "./filters/index.ts";
import type { ParsedIngress, Rule } from "./rules.ts";

/** `ingresses` is oldest first, and a route takes the first canary that fits it. */
export function attachCanaries(ingresses: ParsedIngress[], tables: HostTables, context: BuildContext): void {
  const taken = new Map<Route, ParsedIngress>();
  for (const canary of ingresses) {
    if (!canary.settings.canary) continue;
    for (const rule of rulesOf(canary)) {
      const route = mainRouteOf(rule, tables.get(rule.host), context);
      // A canary may list all of an application's paths, and name the stable Service for those that it leaves alone.
      if (goesThereAlready(rule, route, context)) continue;
      const fault = route
        ? faultOf(canary, route, taken.get(route), context)
        : "no other Ingress has that host and path";
      if (fault || !route) {
        const message = `The canary for path ${JSON.stringify(rule.source.path)} of ${describeHost(rule.host)} gets no requests: ${fault}.`;
        context.report({ object: canary.object, reason: "CanaryIgnored", message, field: rule.source.field });
        continue;
      }
      reportIgnored(canary, context.ingressOf(route), context);
      if (attach(rule, canary.settings.canary, route, context)) taken.set(route, canary);
    }
  }
}

/** Returns false if the canary's Service cannot be used. */
function attach(rule: Rule, { weight, total, filter }: Canary, route: Route, context: BuildContext): boolean {
  const backend = context.backendOf(rule, "the canary gets no requests");
  if ("why" in backend) return false;
  const [main] = route.backends;
  if (main) {
    const second = { source: rule.source, weight, backend };
    route.backends = [{ ...main, weight: total - weight }, second];
    setFilter(route, filter);
  }
  return true;
}

function rulesOf({ rules, fallback, hosts }: ParsedIngress): Rule[] {
  if (!fallback) return rules;
  return [...rules, ...(hosts.length > 0 ? hosts : [ANY_HOST]).map((host) => ({ ...fallback, host }))];
}

/** Whether the route has the rule's Service and port, as its main backend or from the same canary. */
function goesThereAlready(rule: Rule, route: Route | undefined, context: BuildContext): boolean {
  const backends = route?.backends ?? [];
  const wanted = context.backendOf(rule, undefined);
  const own = backends.filter(({ source }, index) => index === 0 || source.object === rule.source.object);
  const isSame = ({ backend }: WeightedBackend): boolean =>
    !("why" in backend) && !("why" in wanted) && describeBackend(backend) === describeBackend(wanted);
  return own.some(isSame);
}

/**
 * The route that has the rule's path and `pathType`. Failing that, one that matches the same requests, as the Prefixes
 * `/api` and `/api/` do, or else one that has the path with another type.
 */
function mainRouteOf(rule: Rule, table: HostRoutes | undefined, context: BuildContext): Route | undefined {
  const routes = rule.origin === "defaultBackend" ? [table?.fallback ?? []].flat() : (table?.routes ?? []);
  const stemOf = ({ source }: Pick<Route, "source">): string => withoutTrailingSlash(plainPath(source.path));
  const stem = stemOf(rule);
  const candidates = routes
    .filter((route) => stemOf(route) === stem && (route.closed || !filterOf(route.filters, "redirect")))
    .map((route) => ({ route, main: context.ingressOf(route).rules.find(({ source }) => source === route.source) }));
  const sameText = candidates.filter(({ route }) => route.source.path === rule.source.path);
  const best =
    sameText.find(({ main }) => main?.pathType === rule.pathType) ??
    candidates.find(({ main }) => isDeepStrictEqual(main?.match, rule.match)) ??
    sameText[0];
  return best?.route;
}

function faultOf(
  canary: ParsedIngress,
  route: Route,
  older: ParsedIngress | undefined,
  context: BuildContext,
): string | undefined {
  const main = context.ingressOf(route);
  if (older) return `the older canary "${keyOf(older.object)}" has it`;
  if (main.object.namespace !== canary.object.namespace && !context.options.crossNamespaceCanaries) {
    return `Ingress "${keyOf(main.object)}" is in another namespace, which needs the option crossNamespaceCanaries`;
  }
  const guard = ownSettings(canary, main).find((finding) => finding.guard);
  return guard && `it would inherit the guards of "${keyOf(main.object)}", and lose its own "${guard.annotation}"`;
}

/** The findings for the canary's annotations whose values differ from the main Ingress's. */
function ownSettings(canary: ParsedIngress, main: ParsedIngress): Finding[] {
  const textOf = ({ ingress }: ParsedIngress, key: string): string | undefined => ingress.metadata.annotations?.[key];
  return canary.settings.findings.filter(
    ({ annotation, outcome, waived }) =>
      !waived &&
      outcome !== "inert" &&
      !nameOf(annotation).includes("canary") &&
      annotation !== `${NGINX}service-upstream` &&
      textOf(canary, annotation) !== textOf(main, annotation),
  );
}

function reportIgnored(canary: ParsedIngress, main: ParsedIngress, context: BuildContext): void {
  const why = `a canary inherits the settings of "${keyOf(main.object)}"`;
  for (const { annotation } of ownSettings(canary, main)) context.report(noEffect(canary.object, annotation, why));
}
