// The events on the bus. The rules in serverless.yml match their sources, types and fields.
// The schemas are in trigger.ts. Only their types are imported here, so that the forwarder does not load zod.
import type * as z from "zod";
import type { changeDetail } from "./trigger.ts";

/** Within a version, fields may be added, but never changed or removed. */
export const EVENT_VERSION = 1;

/** A forwarder's source ends in its cluster's name, and IAM lets it use no other. */
export const CLUSTER_SOURCE_PREFIX = "forecaddie.cluster.";
export const RESYNC_SOURCE = "forecaddie.resync";

export const CHANGE = "Objects Changed";
export const HEARTBEAT = "Heartbeat";
export const RESYNC = "Resync";
/** Sent instead of a Resync until a new cluster's chart is installed. Only reconcile-config listens for it. */
export const CHART_AWAITED = "Chart Awaited";

export type ChangeDetail = z.infer<typeof changeDetail>;
export type ChangedObject = ChangeDetail["objects"][number];

export interface HeartbeatDetail {
  version: typeof EVENT_VERSION;
}

export interface ResyncDetail {
  version: typeof EVENT_VERSION;
  cluster: string;
}

export const CLUSTER_NAME = /^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$/;
export const CLUSTER_NAME_RULE = "up to 40 lower-case letters, digits and inner hyphens";

/** EventBridge's limit for one `PutEvents` call. */
export const ENTRIES_PER_CALL = 10;
