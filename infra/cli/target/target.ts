import pMap from "p-map";
import type { Fleet } from "../../../functions/inspect/fleet.ts";
import type { ClusterRequest, Views } from "../../../shared/inspect/inspect.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { Outcome, Report } from "../../../shared/protocol/outcome.ts";
import type { ManualPayload } from "../../../shared/protocol/trigger.ts";
import type { Context } from "../context.ts";
import type { Invocation } from "../control-plane/invoke.ts";
import { emptyFleetError } from "../errors.ts";
import { red, yellow } from "../output.ts";

/** Does a command's work: it invokes the stack's functions or, with `--local`, runs their code in this process. */
export interface Target {
  /** Absent with `--local`. */
  context?: Context;
  /** The fleet, narrowed to one cluster if `--cluster` is given. */
  fleet(): Promise<Fleet>;
  view<Request extends ClusterRequest>(cluster: string, request: Request): Promise<Views[Request["view"]]>;
  run<Result = Outcome>(name: string, payload: ManualPayload): Promise<Invocation<Report<Result>>>;
}

/** A target that cannot invoke a function that writes. */
export type Reader = Omit<Target, "run">;

export type Viewed<View> = { cluster: string } & (View | { error: string });

/**
 * Reads a view of each cluster, and calls `onAnswer` as each arrives. A cluster that cannot be read gets an entry with
 * its error, so that the others are still shown.
 */
export async function viewEach<Request extends ClusterRequest>(
  target: Target,
  clusters: string[],
  request: Request,
  onAnswer?: (entry: Viewed<Views[Request["view"]]>) => Promise<void>,
): Promise<Viewed<Views[Request["view"]]>[]> {
  if (clusters.length === 0) throw emptyFleetError();
  const view = async (cluster: string): Promise<Viewed<Views[Request["view"]]>> => {
    const answer = await target.view(cluster, request).catch((error: unknown) => ({ error: messageOf(error) }));
    const entry = { cluster, ...answer };
    await onAnswer?.(entry);
    return entry;
  };
  return pMap(clusters, view, { concurrency: 10 });
}

/** For below a table of several clusters: a line for each that cannot be read, or whose view has a caveat. */
export function remarksOn(clusters: Viewed<{ caveat?: string }>[]): string[] {
  return clusters.flatMap((entry) => {
    if ("error" in entry) return red(`${entry.cluster} cannot be read: ${entry.error}`);
    return entry.caveat ? yellow(`${entry.cluster}: ${entry.caveat}`) : [];
  });
}
