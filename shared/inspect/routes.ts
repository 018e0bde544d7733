// The view `routes`: every host and path that a cluster's objects call for.
import type { Cluster } from "../kube/cluster.ts";
import { compareText } from "../kube/objects.ts";
import { type Problem, titleOf } from "../kube/problem.ts";
import type { RouteSource } from "../model/route.ts";
import { warningsOf } from "../model/verdict.ts";
import { caveatOf } from "./explain.ts";
import { listenerDrafts } from "./listener-drafts.ts";
import { afterFallback, areDown, backendFault, countPods, type PodCounts, statesOf } from "./ready-pods.ts";
import { ingressDrafts, type RouteDraft } from "./route-drafts.ts";
import type { RouteEntry, RouteFilter, RoutesView } from "./route-entry.ts";
import { matcherFor } from "./route-filter.ts";
import { survey } from "./status.ts";

export async function listRoutes(cluster: Cluster, filter: RouteFilter = {}): Promise<RoutesView> {
  const { status, routing } = await survey(cluster);
  if (!routing) throw new Error(status.faults.join("; "));
  const { model, results, inventory } = routing;
  const ofListeners = results ? listenerDrafts(model, results, inventory) : [];
  const drafts = [...ingressDrafts(model, inventory), ...ofListeners].filter(matcherFor(filter));
  const counts = await countPods(
    cluster,
    routing,
    drafts.flatMap(({ backends }) => backends),
  );
  // The status has only the first of very many problems.
  const all = new Set([...warningsOf(model.verdicts), ...status.problems]);
  const problems = Map.groupBy(all, ({ object }) => titleOf(object));
  const entries = drafts.map((draft) => entryOf(draft, counts, problems.get(titleOf(draft.source.object)) ?? []));
  const routes = withUniqueIds(entries).filter(({ state }) => !filter.unwell || state !== "ok");
  const sources = new Set(routes.map(({ source }) => titleOf(source)));
  return {
    routes: routes.sort((a, b) => compareText(a.id, b.id)),
    problems: [...sources].flatMap((title) => problems.get(title) ?? []),
    caveat: caveatOf(status) ?? counts.caveat,
  };
}

function entryOf({ source, refuses, ...draft }: RouteDraft, counts: PodCounts, problems: Problem[]): RouteEntry {
  const { kind, namespace, name } = source.object;
  const { host, path, pathType, conditions = [], listener, certificate } = draft;
  const backends = statesOf(draft.backends, counts);
  const faults = [...draft.faults, ...backends.flatMap((backend) => backendFault(backend) ?? [])];
  if (certificate?.missing) faults.push("The host's own certificate is not in use. `forecaddie status` says why.");
  else if (certificate?.expiresAt && Date.parse(certificate.expiresAt) < Date.now())
    faults.push(`The certificate expired at ${certificate.expiresAt}. Renew it.`);
  const isWell = faults.length === 0 && !problems.some((problem) => concerns(problem, source));
  const place = listener ? [`${listener.gateway}:${listener.port}`] : [];
  return {
    id: [host || "*", path, pathType, ...conditions, titleOf(source.object), ...place].join(" "),
    ...draft,
    source: { kind, namespace, name },
    backends,
    state: refuses || areDown(listener ? backends : afterFallback(backends)) ? "failing" : isWell ? "ok" : "degraded",
    faults,
  };
}

/** A problem in one rule, or in one path of an Ingress's rule, leaves the object's other routes well. */
function concerns({ field = [] }: Problem, { field: own }: RouteSource): boolean {
  if (field[1] !== "rules") return true;
  const depth = field[4] === "paths" ? 6 : 3;
  return field.slice(0, depth).every((part, index) => part === own[index]);
}

/** An object may repeat a match. */
function withUniqueIds(entries: RouteEntry[]): RouteEntry[] {
  const groups = [...Map.groupBy(entries, ({ id }) => id).values()];
  return groups.flatMap((same) =>
    same.map((entry, nth) => (nth ? { ...entry, id: `${entry.id} #${nth + 1}` } : entry)),
  );
}
