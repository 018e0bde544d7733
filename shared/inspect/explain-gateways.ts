// What each Gateway does with a request. A URL does not tell which address it reaches, so all that know its host answer.
import type { Condition } from "../kube/gateway.ts";
import { keyOf } from "../kube/objects.ts";
import { type Problem, titleOf } from "../kube/problem.ts";
import { type ListenerRoute, matchesRequest, type RequestFacts } from "../model/listener-routes.ts";
import { hostnamesCovering, mostSpecific } from "../model/listeners.ts";
import { ANY_HOST, type Model } from "../model/model.ts";
import { plainPath } from "../model/paths.ts";
import { plainHost } from "../options/addresses.ts";
import type { GatewayResult, GatewayResults, ListenerResult, RouteResult } from "../translate/gateway/result.ts";
import { certificateOn, type HostCertificate, type Inventory } from "./certificates.ts";
import { whyNotProgrammed } from "./gateways.ts";
import {
  describeMatch,
  describeSteps,
  describeTargets,
  refuses,
  servingBackends,
  whyLost,
} from "./listener-reasons.ts";
import { areDown, type Weighted } from "./ready-pods.ts";
import type { BackendState } from "./route-entry.ts";

/** What a route can match on, beside the URL. Headers' names are in lower case. */
export interface RequestDetails {
  method?: string;
  headers?: Record<string, string>;
}

export interface RuleCandidate {
  /** Such as `HTTPRoute shop/web`. */
  route: string;
  rule: string;
  match: string;
}

export interface GatewayAnswer {
  /** `namespace/name` */
  gateway: string;
  addresses: string[];
  listener: string;
  /** Why the listener serves no request. */
  fault?: string;
  certificate?: HostCertificate;
  /** Absent if nothing matches, and the answer is 404. */
  winner?: RuleCandidate & {
    refuses: boolean;
    targets: string[];
    backends: BackendState[];
    behaviour: string[];
    problems: Problem[];
  };
  losers: (RuleCandidate & { why: string })[];
}

export interface GatewayExplanation {
  gateways: GatewayAnswer[];
  /** The routes that name the host, and are on none of the listeners that would get the request. */
  unattached: { route: string; gateway: string; why: string }[];
}

const LOSER_LIMIT = 100;

/** Looks up the pods of the backends that get the request. */
export type CountPods = (backends: readonly Weighted[]) => Promise<BackendState[]>;

export async function explainGateways(
  { model, results, inventory = new Map() }: { model: Model; results: GatewayResults; inventory?: Inventory },
  url: URL,
  details: RequestDetails,
  problems: Problem[],
  count: CountPods,
): Promise<GatewayExplanation> {
  const host = plainHost(url.hostname);
  const names = hostnamesCovering(host);
  const { method = "GET", headers = {} } = details;
  const request = {
    path: plainPath(url.pathname),
    method,
    headers: { host: url.host, ...headers },
    query: url.searchParams,
  };
  const listeners = new Map(
    results.gateways.map((gateway) => [keyOf(gateway.object), listenerFor(url, gateway, results)]),
  );

  const answers = results.gateways.map(async (gateway): Promise<GatewayAnswer[]> => {
    const listener = listeners.get(keyOf(gateway.object));
    if (!listener) return [];
    const tables = (model.listenerHosts ?? []).filter(({ podPort }) => podPort === listener.podPort);
    const { routes = [] } = mostSpecific(host, tables, (table) => table.host) ?? {};
    const attached = new Map(results.routes.map((route) => [titleOf(route.object), closeness(route, listener, names)]));
    if (!listener.spec.hostname && [...attached.values()].every((it) => it === undefined)) return [];
    return [
      {
        gateway: keyOf(gateway.object),
        addresses: (gateway.source.status?.addresses ?? []).map(({ value }) => value),
        listener: listener.spec.name + (listener.owner.kind === "Gateway" ? "" : ` of ${titleOf(listener.owner)}`),
        fault: faultOf(listener, results),
        certificate: url.protocol === "https:" ? certificateOn(listener, host, inventory) : undefined,
        ...(await choose(routes, request, attached, problems, count)),
      },
    ];
  });
  const unattached = results.routes
    .filter(({ source }) => source.spec.hostnames?.some((name) => names.includes(name)))
    .flatMap((route) => whyUnattached(route, listeners, names));
  return { gateways: (await Promise.all(answers)).flat(), unattached: unattached.slice(0, LOSER_LIMIT) };
}

/** The Gateway's most specific listener for the URL. One that is not served counts only if no other covers the host. */
function listenerFor(url: URL, gateway: GatewayResult, { listenerSets }: GatewayResults): ListenerResult | undefined {
  const [protocol, usual] = url.protocol === "https:" ? ["HTTPS", 443] : ["HTTP", 80];
  const sets = listenerSets.filter((set) => keyOf(set.gateway) === keyOf(gateway.object));
  const onPort = [gateway, ...sets]
    .flatMap(({ listeners }) => listeners)
    .filter(({ spec }) => spec.protocol === protocol && spec.port === Number(url.port || usual));
  const pick = (some: ListenerResult[]): ListenerResult | undefined =>
    mostSpecific(plainHost(url.hostname), some, ({ spec }) => spec.hostname ?? ANY_HOST);
  return pick(onPort.filter(({ podPort }) => podPort !== undefined)) ?? pick(onPort);
}

/** The index in `names` of the route's most specific hostname on the listener. Undefined if it has none of them there. */
function closeness({ parents }: RouteResult, listener: ListenerResult, names: string[]): number | undefined {
  const own = parents.flatMap(({ attachments }) => attachments).filter((it) => it.listener === listener);
  const index = names.findIndex((name) => own.some(({ hostnames }) => hostnames.includes(name)));
  return index < 0 ? undefined : index;
}

/** What depends on a Secret or on the pods is known only from the status. */
export function faultOf(listener: ListenerResult, { gateways, listenerSets }: GatewayResults): string | undefined {
  const owner = [...gateways, ...listenerSets].find(({ object }) => titleOf(object) === titleOf(listener.owner));
  const written = owner?.source.status?.listeners?.find(({ name }) => name === listener.spec.name)?.conditions ?? [];
  if (listener.isServed) return whyNotProgrammed(written, owner?.source.metadata.generation);
  return firstFailure([...listener.conditions, ...(owner?.conditions ?? [])]) ?? "its Gateway is not served";
}

function firstFailure(conditions: Condition[]): string | undefined {
  return conditions.find(({ type, status }) => status === "False" && type !== "Conflicted")?.message;
}

async function choose(
  routes: ListenerRoute[],
  request: RequestFacts,
  attached: Map<string, number | undefined>,
  problems: Problem[],
  count: CountPods,
): Promise<Pick<GatewayAnswer, "winner" | "losers">> {
  const winner = routes.find(({ match }) => matchesRequest(match, request));
  const candidateOf = ({ source, match }: ListenerRoute): RuleCandidate => ({
    route: titleOf(source.object),
    rule: source.label,
    match: describeMatch(match),
  });
  const distanceOf = (route: ListenerRoute): number => attached.get(titleOf(route.source.object)) ?? 0;
  const losers = routes.filter((route) => route !== winner).slice(0, LOSER_LIMIT);
  const backends = winner ? await count(servingBackends(winner)) : [];
  return {
    winner: winner && {
      ...candidateOf(winner),
      refuses: refuses(winner) || areDown(backends),
      backends,
      targets: describeTargets(winner),
      behaviour: describeSteps(winner),
      problems: problems.filter(({ object }) => titleOf(object) === titleOf(winner.source.object)),
    },
    losers: losers.map((route) => ({
      ...candidateOf(route),
      why: whyLost(route, winner, request, distanceOf(route) > distanceOf(winner ?? route)),
    })),
  };
}

function whyUnattached(
  route: RouteResult,
  listeners: Map<string, ListenerResult | undefined>,
  names: string[],
): GatewayExplanation["unattached"] {
  return [...Map.groupBy(route.parents, ({ gateway }) => keyOf(gateway))].flatMap(([gateway, parents]) => {
    const listener = listeners.get(gateway);
    if (listener && closeness(route, listener, names) !== undefined) return [];
    const refusal = firstFailure(
      parents.flatMap(({ conditions }) => conditions.filter(({ type }) => type === "Accepted")),
    );
    const elsewhere = listener
      ? `it is not attached to the listener "${listener.spec.name}", which takes this host`
      : "no listener has this scheme, port and host";
    return { route: titleOf(route.object), gateway, why: refusal?.replace(/\.$/, "") ?? elsewhere };
  });
}
