// From Gateway API's objects to the model. The steps before this one need no Service and no owner:
//
//   frame.ts    reads classes, Gateways and ListenerSets, and gives their ports numbers.
//   attach.ts   reads the routes, and attaches them to listeners.
//
// Namespaces' budgets and hosts' owners are decided from those, together with the Ingresses'.
import { compareText, type Service } from "../../kube/objects.ts";
import type { Problem } from "../../kube/problem.ts";
import type { ListenerHost, Port } from "../../model/listeners.ts";
import type { HostOwners } from "../../model/owners.ts";
import type { Verdict } from "../../model/verdict.ts";
import type { Options } from "../../options/options.ts";
import type { ServiceHeaders } from "../ingress/reserved-headers.ts";
import type { AttachedRoute } from "./attach.ts";
import { Backends } from "./backends.ts";
import { problemsOf } from "./conditions.ts";
import { faultsOf } from "./frame-results.ts";
import { claimsOf } from "./hosts.ts";
import type { GatewayInputs } from "./inputs.ts";
import { settleKinds } from "./kinds.ts";
import { portsOf } from "./model-ports.ts";
import { routeFaults } from "./results.ts";
import { buildTables } from "./tables.ts";

interface Surroundings {
  services: Service[];
  options: Options;
  owners: HostOwners;
  reserved: ServiceHeaders;
}

export interface GatewayModel {
  ports: Port[];
  listenerHosts: ListenerHost[];
  verdicts: Verdict[];
}

export function buildGatewayModel({ frame, routes: admitted }: GatewayInputs, around: Surroundings): GatewayModel {
  const routes = settleKinds(admitted);
  const backends = new Backends(around.services, frame, around.options);
  const tables = buildTables(frame, routes, around.owners, (route, gateway) =>
    backends.lower(route, gateway, around.reserved),
  );
  const ofTables = Map.groupBy(tables.problems, ({ object }) => object);
  const parents = frame.gateways.flatMap((gateway) => [gateway, ...gateway.sets]);
  const found = [
    ...parents.map((parsed) => ({ object: parsed.object, problems: problemsOf(parsed.object, faultsOf(parsed)) })),
    ...routes.map((route) => ({
      object: route.object,
      problems: routeProblems(route, backends, ofTables.get(route.object)),
    })),
  ];
  const verdicts = found.map((it) => ({ ...it, findings: [], excluded: [] }));
  return { ports: portsOf(frame), listenerHosts: tables.hosts, verdicts };
}

function routeProblems(route: AttachedRoute, backends: Backends, ofTables: Problem[] = []): Problem[] {
  const { object, parents } = route;
  const ofAnnotations: Problem[] = [];
  claimsOf(route, ofAnnotations);
  const faults = [
    ...parents.flatMap(({ refusal, gateway }) => refusal ?? backends.unreachable(route, gateway)),
    ...routeFaults(route),
    ...backends.unresolved(route),
    // In an order that does not depend on which other routes are in the build.
    ...[...ofAnnotations, ...ofTables.toSorted((a, b) => compareText(a.message, b.message))].map((it) => ({
      field: [],
      ...it,
    })),
  ];
  return problemsOf(object, faults);
}
