import { reconcileConfig } from "../../../functions/reconcile-config/handler.ts";
import { syncStatus } from "../../../functions/sync-status/handler.ts";
import { inspectCluster, type Views } from "../../../shared/inspect/inspect.ts";
import type { Cluster } from "../../../shared/kube/cluster.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { Run } from "../../../shared/lambda/run.ts";
import type { Report } from "../../../shared/protocol/outcome.ts";
import type { ManualPayload } from "../../../shared/protocol/trigger.ts";
import { WRITER_LIMIT_MS } from "../../../shared/shards/stored.ts";
import type { Invocation } from "../control-plane/invoke.ts";
import { CliError, EXIT } from "../errors.ts";
import type { Target } from "./target.ts";

/** The functions that need only the cluster, and nothing from AWS. */
const RECONCILERS = new Map(Object.entries({ "reconcile-config": reconcileConfig, "sync-status": syncStatus }));
const TIMEOUT_MS = WRITER_LIMIT_MS;

/** The target for `--local`, which runs the functions' code in this process. */
export function inProcessTarget(cluster: Cluster): Target {
  return {
    fleet: async () => ({ clusters: [cluster.name] }),
    view: async (_, request) => (await inspectCluster(cluster, request)) as Views[(typeof request)["view"]],
    run: ((name, payload) => runReconciler(cluster, name, payload)) as Target["run"],
  };
}

async function runReconciler(cluster: Cluster, name: string, payload: ManualPayload): Promise<Invocation<Report>> {
  const reconcile = RECONCILERS.get(name);
  if (!reconcile) {
    const remedy = `Only ${[...RECONCILERS.keys()].join(" and ")} work without AWS.`;
    throw new CliError(`"${name}" cannot run with --local`, EXIT.usage, remedy);
  }
  const { dryRun = false, force = false, request } = payload;
  const log: string[] = [];
  const write = (level: string) => (message: string, fields?: object) =>
    void log.push(JSON.stringify({ level, message, ...fields }));
  const [signal, deadline] = [AbortSignal.timeout(TIMEOUT_MS), Date.now() + TIMEOUT_MS];
  const run: Run = {
    trigger: { cause: "manual", cluster: cluster.name, dryRun, force, request },
    log: { info: write("INFO"), warn: write("WARN") },
    signal,
    remainingMs: () => deadline - Date.now(),
    metric: () => {},
  };
  return reconcile({ ...cluster, kube: cluster.kube.until(signal) }, run).then(
    (outcome) => ({ result: { dryRun, clusters: [{ cluster: cluster.name, ...outcome }] }, log }),
    (error: unknown) => ({ error: messageOf(error), log }),
  );
}
