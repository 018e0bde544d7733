import * as z from "zod";
import { connect } from "../../shared/fleet/connect.ts";
import { readAccess } from "../../shared/inspect/access.ts";
import { type ClusterRequest, clusterRequest, inspectCluster, type View } from "../../shared/inspect/inspect.ts";
import { cursor, type Paged, pageOf } from "../../shared/inspect/pages.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { type Handler, lambda } from "../../shared/lambda/handler.ts";
import { parseRequest } from "../../shared/protocol/trigger.ts";
import { checkChart, describeWait } from "../../shared/reconciler/awaited.ts";
import { describeFleet, explainWithDns, type Fleet, isAwaited, statusWithDns } from "./fleet.ts";

const pagedRequest = z.looseObject({ after: cursor.optional() });

/** Describes one cluster for the command line, or the fleet if the payload names none. It writes nothing. */
export const handler: Handler<Paged<Fleet | View>> = lambda(async ({ trigger: { cluster, request }, signal }) => {
  const { after, ...rest } = parseRequest(pagedRequest, request ?? { view: "status" });
  if (!cluster) return pageOf<Fleet | View>(await describeFleet(signal), after);
  const asked = parseRequest(clusterRequest, rest);
  return pageOf(await view(await connect(cluster, signal), asked, signal), after);
});

async function view(cluster: Cluster, asked: ClusterRequest, signal: AbortSignal): Promise<View> {
  if (asked.view === "access") {
    const access = await readAccess(cluster);
    return !access.installed && (await isAwaited(cluster, signal)) ? { ...access, awaitsChart: true } : access;
  }
  const { installed, error, timedOut } = await checkChart(cluster);
  if (!installed && (await isAwaited(cluster, signal))) {
    const wait = describeWait(error);
    if (asked.view === "explain") return { httpsRedirect: false, losers: [], notServed: [], caveat: wait };
    if (asked.view === "routes") return { routes: [], problems: [], caveat: wait };
    if (asked.view === "history") return { entries: [], caveat: wait };
    if (asked.view === "diff") throw new Error(wait);
    return { awaitsChart: true, pods: [], ingresses: 0, hosts: 0, problems: [], faults: [wait] };
  }
  // The API server is not answering, so further reads would only hang until the function's deadline.
  if (timedOut) throw new Error(error);
  if (asked.view !== "status" && asked.view !== "explain") return inspectCluster(cluster, asked);
  return asked.view === "status" ? statusWithDns(cluster, signal) : explainWithDns(cluster, asked, signal);
}
