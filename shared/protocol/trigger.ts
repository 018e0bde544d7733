import * as z from "zod";
import * as events from "./events.ts";

/** Why a function runs. */
export interface Trigger {
  /** `schedule` is the one-minute rule. It wakes the resync function, which sends each cluster a `resync` event. */
  cause: "change" | "resync" | "schedule" | "manual";
  /** Absent when the whole fleet is meant. */
  cluster?: string;
  eventId?: string;
  /** What changed. Absent if the event is of a newer version than this release reads: then check everything. */
  change?: events.ChangeDetail;
  /** On a resync: the cluster is new, and its chart may not be installed yet. */
  awaitsChart?: boolean;
  dryRun: boolean;
  /** The operator confirms a change that was held back because it removes too much. */
  force: boolean;
  /** Further arguments from a manual payload. Each function parses its own, with `parseRequest`. */
  request?: unknown;
}

const clusterName = z.string().regex(events.CLUSTER_NAME, `a cluster's name is ${events.CLUSTER_NAME_RULE}`);

/** Strict, so that a misspelt `dryRun` does not write. */
const manualPayload = z.strictObject({
  cluster: clusterName.optional(),
  dryRun: z.boolean().default(false),
  force: z.boolean().default(false),
  request: z.unknown().optional(),
});

export type ManualPayload = z.input<typeof manualPayload>;

const busEvent = z.object({ id: z.string(), source: z.string(), "detail-type": z.string(), detail: z.unknown() });

const changedObject = z.object({
  namespace: z.string().optional(),
  name: z.string().min(1),
  resourceVersion: z.string(),
  deleted: z.boolean().optional(),
});

export const changeDetail = z.object({
  version: z.literal(events.EVENT_VERSION),
  apiVersion: z.string(),
  kind: z.string(),
  /** Nothing but `status` changed in these objects. */
  statusOnly: z.boolean(),
  /** These objects are in the installation's own namespace. */
  ownNamespace: z.boolean(),
  /** These objects are Gateway API's, or bear on its objects. Only with the chart's `gateway.enabled`. */
  gatewayApi: z.boolean().optional(),
  objects: z.array(changedObject),
  /** More objects changed than the forwarder could remember, so a function must list the whole kind. */
  overflow: z.boolean().optional(),
});

/** Parses what Lambda passes to a function: an event from the bus, or the payload of a manual invocation. */
export function parseTrigger(payload: unknown): Trigger {
  if (typeof payload !== "object" || payload === null || !("detail-type" in payload)) {
    return { cause: "manual", ...parse(manualPayload, payload || {}) };
  }
  const { id: eventId, source, "detail-type": type, detail } = parse(busEvent, payload);
  const common = { eventId, dryRun: false, force: false };
  if (source === "aws.events" && type === "Scheduled Event") return { ...common, cause: "schedule" };
  if (source === events.RESYNC_SOURCE && (type === events.RESYNC || type === events.CHART_AWAITED)) {
    const { cluster } = parse(z.object({ cluster: clusterName }), detail);
    return { ...common, cause: "resync", cluster, ...(type === events.CHART_AWAITED && { awaitsChart: true }) };
  }
  if (source.startsWith(events.CLUSTER_SOURCE_PREFIX) && type === events.CHANGE) {
    // The cluster comes from the source, never from the detail, because IAM stops a forwarder from faking its source.
    const cluster = parse(clusterName, source.slice(events.CLUSTER_SOURCE_PREFIX.length));
    const { version } = parse(z.object({ version: z.int().positive() }), detail);
    const change = version === events.EVENT_VERSION ? parse(changeDetail, detail) : undefined;
    return { ...common, cause: "change", cluster, change };
  }
  throw new Error(`Event ${eventId} is not one that wakes a function: "${type}" from "${source}"`);
}

export function parseRequest<T>(schema: z.ZodType<T>, request: unknown): T {
  return parse(schema, request, "request");
}

function parse<T>(schema: z.ZodType<T>, value: unknown, what = "event"): T {
  const result = schema.safeParse(value);
  if (!result.success) throw new Error(`The ${what} is malformed: ${z.prettifyError(result.error)}`);
  return result.data;
}
