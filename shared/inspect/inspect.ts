import * as z from "zod";
import type { Cluster } from "../kube/cluster.ts";
import { type Access, readAccess } from "./access.ts";
import { type Explanation, explainUrl } from "./explain.ts";
import { type DiffView, diffConfigs, type HistoryView, readHistory } from "./history.ts";
import { type RoutesView, routeFilter } from "./route-entry.ts";
import { listRoutes } from "./routes.ts";
import { type ClusterStatus, survey } from "./status.ts";

export const clusterRequest = z.discriminatedUnion("view", [
  z.strictObject({ view: z.literal("routes"), filter: routeFilter.optional() }),
  z.strictObject({ view: z.literal("history") }),
  // Digests may be shortened. `to` is the published config by default, and `from` the one before `to`.
  z.strictObject({ view: z.literal("diff"), from: z.string().optional(), to: z.string().optional() }),
  z.strictObject({ view: z.literal("access") }),
  z.strictObject({ view: z.literal("status") }),
  z.strictObject({
    view: z.literal("explain"),
    url: z.url({ protocol: /^https?$/ }),
    method: z.string().optional(),
    headers: z.record(z.string(), z.string()).optional(),
  }),
]);

export type ClusterRequest = z.infer<typeof clusterRequest>;

/** The answer to each request. */
export interface Views {
  access: Access;
  status: ClusterStatus;
  explain: Explanation;
  routes: RoutesView;
  history: HistoryView;
  diff: DiffView;
}

export type View = Views[keyof Views];

/** Answers a request from the cluster alone, for `--local`. The inspect function adds what only AWS knows. */
export async function inspectCluster(cluster: Cluster, request: ClusterRequest): Promise<View> {
  if (request.view === "routes") return listRoutes(cluster, request.filter);
  if (request.view === "history") return readHistory(cluster);
  if (request.view === "diff") return diffConfigs(cluster, request);
  if (request.view === "access") return readAccess(cluster);
  if (request.view === "explain") return explainUrl(cluster, new URL(request.url), request);
  return (await survey(cluster)).status;
}
