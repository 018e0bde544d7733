// From served Ingresses to a Gateway and its routes. It starts from the model, so annotations of both dialects,
// canaries, aliases and the options' defaults are already resolved as they are for traffic.
import { type Ingress, keyOf } from "../../../../shared/kube/objects.ts";
import { titleOf } from "../../../../shared/kube/problem.ts";
import { matchesEverything, reachableFrom } from "../../../../shared/model/matching.ts";
import { everyRoute, type Model } from "../../../../shared/model/model.ts";
import type { Route } from "../../../../shared/model/route.ts";
import { buildModel } from "../../../../shared/translate/ingress/build.ts";
import { isChallenge } from "../../../../shared/translate/ingress/rules.ts";
import { judge } from "../../manifests/judge.ts";
import { noteOnProblem } from "../ingresses.ts";
import type { Note } from "../plan.ts";
import type { Manifest } from "./api.ts";
import { grantsFor, type Reference } from "./grants.ts";
import { certificateFinder, type GatewayName, Listeners, type Site } from "./listeners.ts";
import { Notes } from "./notes.ts";
import { type Attachment, httpRoutesOf } from "./routes.ts";
import { type Converted, convertRoutes } from "./rules.ts";
import type { Starting } from "./starting.ts";
import { verify } from "./verify.ts";

export interface Conversion {
  /** The Gateway and its ListenerSets, then the HTTPRoutes, BackendTLSPolicies and ReferenceGrants. */
  objects: Manifest[];
  ingresses: number;
  notes: { object: string; notes: Note[] }[];
}

type Host = Site & { converted: Converted[] };

export function convert(starting: Starting, gateway: GatewayName): Conversion {
  const { served, options, services, home } = starting;
  const ingresses = served.map(({ ingress }) => ingress);
  const model = buildModel(starting);
  const notes = new Notes(ingresses);
  for (const [title, note] of starting.notes) notes.add(title, note);
  for (const problem of judge(model.verdicts, { ingresses, services, configMaps: [] })) {
    for (const note of noteOnProblem(problem)) if (note.verdict === "change") notes.add(titleOf(problem.object), note);
  }
  const certificateOf = certificateFinder(model, options, home);
  const hosts = routesByHost(model, notes).map(([host, routes]): Host => {
    const converted = convertRoutes(routes, notes);
    const namespaces = [...new Set(converted.map(({ route }) => route.source.object.namespace ?? "default"))].sort();
    return { host, namespaces, certificate: certificateOf(host), converted };
  });
  for (const host of hosts) noteHost(host, notes);
  for (const ingress of ingresses) noteCertManager(ingress, notes);

  const listeners = new Listeners(hosts, gateway);
  const attachments = attachmentsOf(hosts);
  const taken = new Set(ingresses.map(({ metadata }) => keyOf(metadata)));
  const routes = ingresses.flatMap((it) =>
    httpRoutesOf(it, attachments.get(keyOf(it.metadata)) ?? [], listeners, taken),
  );
  const converted = hosts.flatMap((host) => host.converted);
  const policies = new Map(converted.flatMap((it) => it.policies).map((it) => [keyOf(it.metadata), it]));
  const grants = grantsFor([
    ...listeners.secrets.map(
      ({ holder, secret }): Reference => ({
        from: { kind: holder.kind, namespace: gateway.namespace },
        to: { kind: "Secret", ...secret },
      }),
    ),
    ...converted.flatMap(foreignServices),
  ]);
  const objects = [...listeners.objects, ...routes, ...policies.values(), ...grants];
  verify(objects, gateway.className, starting, notes);
  return { objects, ingresses: served.length, notes: notes.all() };
}

/** A listener gets only its own routes. So each host also takes those that its requests fall through to now. */
function routesByHost({ hosts }: Model, notes: Notes): [string, Route[]][] {
  const tables = new Map(hosts.map((table) => [table.host, table]));
  // A solver's Ingress is temporary, and cert-manager makes an HTTPRoute in its place.
  const lasts = ({ source }: Route): boolean => !isChallenge(source.path);
  return hosts.flatMap((table): [string, Route[]][] => {
    const { routes, fallback } = reachableFrom(table, tables);
    const all = everyRoute({ routes, fallback: routes.some(matchesEverything) ? undefined : fallback }).filter(lasts);
    if (all.some(({ source }) => source.object.kind !== "Ingress"))
      notes.add("The options", {
        subject: "defaultBackend",
        verdict: "change",
        guard: false,
        message: "A Gateway answers 404 where no rule matches. Add a rule for / to each host that needs this backend.",
      });
    const own = all.filter(({ source }) => source.object.kind === "Ingress");
    return own.length > 0 && everyRoute(table).some(lasts) ? [[table.host, own]] : [];
  });
}

function noteHost({ host, certificate, converted }: Host, notes: Notes): void {
  const subject = host ? `host ${host}` : "rules with no host";
  for (const { route, redirected } of converted) {
    const about = notes.about(route);
    if (host.startsWith("*") && route.host === host)
      about.differs(subject, "A listener's wildcard also covers deeper names.");
    if (redirected && !certificate)
      about.change(
        subject,
        "It is redirected to HTTPS, and has no certificate here. Add an HTTPS listener, and attach its backends to that.",
      );
  }
}

function noteCertManager({ metadata }: Ingress, notes: Notes): void {
  const subject = Object.keys(metadata.annotations ?? {}).find((key) =>
    /^cert-manager\.io\/(cluster-)?issuer$|\/tls-acme$/.test(key),
  );
  const message =
    "Its Certificates belong to the Ingress, and go with it. Keep them as objects of their own, with an issuer that has a gatewayHTTPRoute or a DNS solver.";
  if (subject) notes.add(`Ingress ${keyOf(metadata)}`, { subject, verdict: "change", guard: false, message });
}

/** By Ingress. HTTPS comes first, so that the HTTPRoute with the backends gets the Ingress's own name. */
function attachmentsOf(hosts: Host[]): Map<string, Attachment[]> {
  const found = new Map<string, Attachment[]>();
  for (const scheme of ["https", "http"] as const) {
    for (const { host, converted } of hosts.filter(({ certificate }) => certificate || scheme === "http")) {
      for (const [key, own] of Map.groupBy(converted, ({ route }) => keyOf(route.source.object))) {
        const paths = own.map(({ rules, redirected }) => (scheme === "http" && redirected) || rules);
        found.set(key, [...(found.get(key) ?? []), { host, scheme, paths }]);
      }
    }
  }
  return found;
}

/** A canary's Service may be in another namespace than its route. */
function foreignServices({ route, rules }: Converted): Reference[] {
  const from = { kind: "HTTPRoute", namespace: route.source.object.namespace ?? "default" };
  return rules
    .flatMap(({ backendRefs = [] }) => backendRefs)
    .map(({ namespace = from.namespace, name }) => ({ from, to: { kind: "Service", namespace, name } }));
}
