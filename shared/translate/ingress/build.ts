// From Ingresses to the model. `buildModel` names the steps, and each has a file of its own.
import { compareText } from "../../kube/objects.ts";
import type { Problem } from "../../kube/problem.ts";
import { ANY_HOST, everyRoute, type HostRoutes, type HostTables, type Model } from "../../model/model.ts";
import type { Route } from "../../model/route.ts";
import type { Verdict } from "../../model/verdict.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { addAliases } from "./aliases.ts";
import { NGINX } from "./annotations/table.ts";
import { locateAuthService } from "./auth-service.ts";
import { attachCanaries } from "./canaries.ts";
import { BuildContext, type ModelInputs } from "./context.ts";
import { globalFallbacks, lendersIn, operatorsBackend } from "./default-backend.ts";
import { setFilter } from "./filters/index.ts";
import { clientAuthOf, exemptFromClientAuth, guardHost } from "./host-guards.ts";
import { chooseFallback, groupByHost, mergeHost } from "./hosts.ts";
import { limitInherited } from "./inherited.ts";
import { installationHeadersOf, mergeBackendHeaders } from "./installation-headers.ts";
import { isolateHosts } from "./isolation.ts";
import { isAdmitted, withoutHeldHosts } from "./ownership/admission.ts";
import { parseIngresses } from "./parse.ts";
import { reservedByService, reserveHeaders, type ServiceHeaders } from "./reserved-headers.ts";
import { isChallenge, isSolverOnly, type ParsedIngress } from "./rules.ts";
import { applyServerSnippet } from "./snippets/host.ts";
import { planTls, type TlsPlan } from "./tls.ts";

/** The result does not depend on the order of the inputs. */
export function buildModel(inputs: ModelInputs): Model {
  const { options, owners } = inputs;
  const { all, admitted, lastResort } = admitIngresses(inputs);
  const context = new BuildContext(lastResort ? [...all, lastResort] : all, inputs);

  const { tables, aliases } = mergeIngresses(admitted, lastResort, context);
  const tlsUsers = admitted
    .filter(({ settings }) => !settings.canary)
    .map((one) => ({
      ingress: one.ingress,
      object: one.object,
      nginx: one.nginx,
      solver: !one.fallback && isSolverOnly(one.rules),
      hosts: [...one.hosts.filter((host) => !one.refusedHosts?.has(host)), ...(aliases.get(one) ?? [])],
    }));
  const tls = planTls(tlsUsers, options, owners);
  const reserved = inputs.reserved ?? reservedByService(admitted);
  finishRoutes(tables, tls, reserved, context);
  for (const problem of tls.problems) context.report(problem);
  const verdicts = context.verdicts();

  // Isolation rebuilds the tables without some Ingresses. The verdicts come first, to omit those builds' problems.
  isolateHosts(tables, admitted, lendersIn(admitted, lastResort), owners, (some) =>
    finishRoutes(mergeIngresses(some, lastResort, context).tables, tls, reserved, context),
  );
  if (!awaitsUpgrade(options)) addProblems(verdicts, limitInherited(tables, owners));
  const hosts = sortedByHost(tables);
  // The first entry that covers a host applies, so the wildcards, which sort first, go last.
  const clientAuth = hosts.flatMap(clientAuthOf).reverse();
  const noClientAuth = exemptFromClientAuth(hosts, clientAuth, owners);
  const headers = installationHeadersOf(options);
  return { hosts, owners, headers, certificates: tls.certificates, clientAuth, noClientAuth, verdicts };
}

function addProblems(verdicts: Verdict[], problems: Problem[]): void {
  const byObject = Map.groupBy(problems, ({ object }) => object);
  for (const verdict of verdicts) verdict.problems.push(...(byObject.get(verdict.object) ?? []));
}

/** A refused Ingress is not admitted, but its closed rules are served. */
function hasClosedHost({ hosts, refusedHosts }: ParsedIngress): boolean {
  return hosts.some((host) => refusedHosts?.has(host));
}

interface Admitted {
  /** Oldest first, as are the others. */
  parsed: ParsedIngress[];
  /** The same, without their rules for other namespaces' hosts. */
  all: ParsedIngress[];
  /** Those of `all` that get routes. */
  admitted: ParsedIngress[];
  lastResort: ParsedIngress | undefined;
}

export function admitIngresses({ served, services, options, owners }: ModelInputs): Admitted {
  const parsed = parseIngresses(served, options);
  const all = parsed.map((one) => withoutHeldHosts(one, owners));
  const admitted = all.filter(
    (one, index) => one.settings.canary || hasClosedHost(one) || isAdmitted(parsed[index] ?? one, owners, options),
  );
  const lastResort = operatorsBackend(options, services);
  return { parsed, all, admitted, lastResort };
}

/** The routes of every host, and the aliases that each Ingress got. */
function mergeIngresses(
  ingresses: ParsedIngress[],
  lastResort: ParsedIngress | undefined,
  context: BuildContext,
): { tables: HostTables; aliases: Map<ParsedIngress, string[]> } {
  const mains = ingresses.filter(({ settings }) => !settings.canary);
  const groups = groupByHost(mains);
  const tables: HostTables = new Map();
  for (const group of groups.values()) tables.set(group.host, mergeHost(group, context));
  const fallbacks = globalFallbacks(mains, lastResort);
  if (fallbacks.length > 0) {
    const table = tables.get(ANY_HOST) ?? { host: ANY_HOST, routes: [], sealed: false, shadowed: [] };
    chooseFallback(table, fallbacks, context);
    tables.set(ANY_HOST, table);
  }
  attachCanaries(ingresses, tables, context);
  for (const table of tables.values()) {
    const members = groups.get(table.host)?.members ?? [];
    applyServerSnippet(table, members, context);
    guardHost(table, members, context);
  }
  return { tables, aliases: addAliases(mains, groups, tables, context) };
}

/** Sets the filters that depend on every host's routes and certificate. */
function finishRoutes(tables: HostTables, tls: TlsPlan, reserved: ServiceHeaders, context: BuildContext): HostTables {
  for (const table of sortedByHost(tables)) {
    for (const route of everyRoute(table)) {
      if (isChallenge(route.source.path)) continue;
      requireHttps(route, tls.secured(table.host), context);
      locateAuthService(route, tables, context);
      mergeBackendHeaders(route, context.options);
    }
    if (!awaitsUpgrade(context.options)) reserveHeaders(table, reserved);
  }
  return tables;
}

function requireHttps(route: Route, hasTls: boolean, context: BuildContext): void {
  const { httpsRedirect, passthrough } = context.ingressOf(route).settings;
  const policy = passthrough ? "withTls" : httpsRedirect;
  if (policy === "always" || (policy === "withTls" && (hasTls || context.options.tlsOffload))) {
    setFilter(route, { type: "httpsRedirect" });
  }
  if (passthrough && !hasTls) {
    const why = "TLS cannot be passed through, and the host has no certificate to end it with. Add one to spec.tls";
    context.close(route, why, `${NGINX}ssl-passthrough`);
  }
}

function sortedByHost(tables: HostTables): HostRoutes[] {
  return [...tables.values()].sort((a, b) => compareText(a.host, b.host));
}
