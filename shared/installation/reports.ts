import { type Home, readCaddyEndpoints } from "../kube/cluster.ts";
import { compareText, leases } from "../kube/objects.ts";
import { decodeReport, type PodReport, REPORT_KEY } from "../protocol/report.ts";

/** Every sidecar's report, sorted by pod. This includes the reports of pods that have ended. */
export async function listReports({ kube, namespace }: Home): Promise<PodReport[]> {
  const found = await kube.list(leases, { namespace, labelSelector: REPORT_KEY });
  return found.map((lease) => decodeReport(lease, new Date())).sort((a, b) => compareText(a.pod, b.pod));
}

/**
 * The reports of the pods in Caddy's Service. That leaves out an evicted pod, which keeps its Lease until someone
 * deletes the pod. `leaving: false` also leaves out the pods that are terminating.
 */
export async function readReports(cluster: Home, { leaving = true } = {}): Promise<PodReport[]> {
  const { kube, namespace } = cluster;
  const [reports, endpoints] = await Promise.all([listReports(cluster), readCaddyEndpoints(kube, namespace)]);
  const named = endpoints.filter(({ targetRef }) => targetRef?.name);
  const live = named.filter(({ conditions }) => leaving || !conditions?.terminating).map((it) => it.targetRef?.name);
  return reports.filter(({ pod }) => named.length === 0 || live.includes(pod));
}
