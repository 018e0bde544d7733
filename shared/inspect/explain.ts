import { isInTransit } from "../installation/health/caddy-pods.ts";
import type { Served } from "../installation/served.ts";
import type { Cluster } from "../kube/cluster.ts";
import { type Ingress, keyOf } from "../kube/objects.ts";
import type { Problem } from "../kube/problem.ts";
import { describeRule, refuses } from "../model/answers.ts";
import { ANY_HOST, type Model } from "../model/model.ts";
import type { Route } from "../model/route.ts";
import { ALL } from "../options/ownership.ts";
import type { DnsName } from "../protocol/dns.ts";
import { describeFilters } from "../translate/ingress/filters/index.ts";
import { draftOf } from "../translate/ingress/parse.ts";
import { among, pathText } from "../translate/ingress/refusal.ts";
import { classOf } from "../translate/ingress/selection.ts";
import { certificateOf, type HostCertificate } from "./certificates.ts";
import { type CountPods, explainGateways, type GatewayExplanation, type RequestDetails } from "./explain-gateways.ts";
import { afterFallback, areDown, countPods, statesOf } from "./ready-pods.ts";
import { describeAnswer, describeTarget, explain, whyExcluded } from "./reasons.ts";
import { answerFor, chosenBackend, type Request } from "./request-rules.ts";
import type { BackendState } from "./route-entry.ts";
import { type ClusterStatus, survey } from "./status.ts";

export interface Candidate {
  /** `namespace/name` */
  ingress: string;
  /** Empty for a rule with no host. */
  host: string;
  path: string;
  pathType: string;
  /** The backend, or the fixed answer. */
  target: string;
}

/** What becomes of the request on the route that it takes. */
interface Fate {
  target: string;
  /** The request gets an error: the route is closed or turns it away, or no backend has a ready pod. */
  refuses: boolean;
  /** Their shares are for this request. */
  backends: BackendState[];
}

/** The fields of `GatewayExplanation` are there if the installation serves Gateway API. The others are for Ingresses. */
export interface Explanation extends Partial<GatewayExplanation> {
  /** Absent if nobody holds the host. `sharedWith` is `["*"]` if every namespace may use it. */
  owner?: { namespace: string; sharedWith: string[]; absentSince?: string };
  /** Absent if nothing matches, and the answer is 404. */
  winner?: Candidate & Fate & { behaviour: string[]; problems: Problem[] };
  /** There is no winner, and the answer is 400, because of the path's spelling. */
  ambiguous?: boolean;
  httpsRedirect: boolean;
  losers: (Candidate & { why: string })[];
  /** Ingresses that name the host, and are another controller's. */
  notServed: { ingress: string; class: string }[];
  /** Why Caddy may not be answering this way yet. */
  caveat?: string;
  /** Absent if the host has only the self-signed one. */
  certificate?: HostCertificate;
  dns?: DnsName[];
}

const LOSER_LIMIT = 500;

/** Explains what the cluster's objects call for, and says so if that is not what Caddy has loaded. */
export async function explainUrl(cluster: Cluster, url: URL, details: RequestDetails = {}): Promise<Explanation> {
  const { status, routing } = await survey(cluster);
  if (!routing) throw new Error(status.faults.join("; "));
  const { winner, ambiguous, httpsRedirect, losers } = explain(routing.model, url);
  const problems = status.problems.filter(
    ({ object }) => winner && object.kind === "Ingress" && keyOf(object) === keyOf(winner.source.object),
  );
  let uncounted: string | undefined;
  const count: CountPods = async (backends) => {
    const counts = await countPods(cluster, routing, backends);
    uncounted ??= counts.caveat;
    return statesOf(backends, counts);
  };
  const lost = losers.map(({ route, why }) => ({ ...candidateOf(route, describeTarget(route)), why }));
  const [owner, [host = ""]] = [ownerOf(routing, url), namesFor(url)];
  return {
    owner,
    certificate: certificateOf(host, routing.inventory, owner?.namespace),
    winner: winner && {
      ...candidateOf(winner, describeTarget(winner)),
      ...(await fateOf(winner, { ...details, url }, count)),
      behaviour: describeFilters(winner),
      problems,
    },
    ambiguous,
    httpsRedirect,
    losers: [...lost, ...excludedRules(routing.model, url), ...refusedRules(routing, url)].slice(0, LOSER_LIMIT),
    notServed: othersFor(routing, url),
    ...(routing.results &&
      (await explainGateways({ ...routing, results: routing.results }, url, details, status.problems, count))),
    caveat: caveatOf(status) ?? uncounted,
  };
}

async function fateOf(route: Route, request: Request, count: CountPods): Promise<Fate> {
  const rule = answerFor(route, request);
  if (rule) return { target: describeRule(rule), refuses: refuses(rule), backends: [] };
  const answer = describeAnswer(route);
  if (answer) return { target: answer, refuses: Boolean(route.closed), backends: [] };
  const chosen = chosenBackend(route, request);
  const weighted = route.backends.map((it) => (chosen ? { ...it, weight: Number(it === chosen) } : it));
  const backends = afterFallback(await count(weighted));
  const served = route.backends.filter((_, index) => backends[index]?.share);
  return { target: describeTarget({ ...route, backends: served }), refuses: areDown(backends), backends };
}

/** Why Caddy may not be answering as the cluster's objects call for. */
export function caveatOf({ wantedDigest, published, pin, pods }: ClusterStatus): string | undefined {
  if (wantedDigest !== published?.digest) {
    const why = pin ? `The config is pinned by a ${pin.by}` : "Changes wait to be published";
    return `${why}, so Caddy may answer differently`;
  }
  const behind = pods.filter((pod) => !pod.current && !isInTransit(pod)).map(({ pod }) => pod);
  return behind.length > 0 ? `Not every pod has loaded the published config: ${behind.join(", ")}` : undefined;
}

/** The names under which a URL's host may be listed, the closest first. */
function namesFor({ hostname }: URL): string[] {
  const host = hostname.replace(/\.$/, "");
  return [host, host.replace(/^[^.]*/, "*")];
}

function candidateOf({ host, source }: Pick<Route, "host" | "source">, target: string): Candidate {
  return { ingress: keyOf(source.object), host, path: source.path, pathType: source.label, target };
}

function ownerOf({ owners }: Served, url: URL): Explanation["owner"] {
  const [host = ""] = namesFor(url);
  const holding = owners.holdingOf(host);
  const sharedWith = owners.admittedTo(host)?.slice(1) ?? [ALL];
  return holding && { namespace: holding.namespace, sharedWith, absentSince: holding.absentSince };
}

/** The rules that the model leaves out, because their host is another namespace's. */
function excludedRules({ verdicts, owners }: Model, url: URL): Explanation["losers"] {
  const names = namesFor(url);
  return verdicts
    .flatMap(({ excluded }) => excluded.filter(({ host }) => names.includes(host)))
    .map((it) => ({ ...candidateOf(it, "not served"), why: whyExcluded(it.host, it.source.object.namespace, owners) }));
}

/** The rules that do not fit their namespace's budget. */
function refusedRules({ served, options }: Served, url: URL): Explanation["losers"] {
  const names = [...namesFor(url), ANY_HOST];
  return served.flatMap(({ refusal, ...one }) => {
    if (!refusal) return [];
    const isKept = among(refusal.keeps);
    return draftOf(one, options)
      .paths.filter((path) => names.includes(path.host) && !isKept(pathText(path)))
      .map((path) => ({ ...candidateOf(path, "not served"), why: refusal.why.replace(/\.$/, "") }));
  });
}

function othersFor({ ingresses, served }: Served, url: URL): Explanation["notServed"] {
  const ours = new Set(served.map(({ ingress }) => ingress));
  const names = namesFor(url);
  const namesHost = ({ spec }: Ingress): boolean => spec?.rules?.some(({ host = "" }) => names.includes(host)) ?? false;
  return ingresses
    .filter((ingress) => !ours.has(ingress) && namesHost(ingress))
    .map((ingress) => ({ ingress: keyOf(ingress.metadata), class: classOf(ingress) }));
}
