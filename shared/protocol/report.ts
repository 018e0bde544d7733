// Each sidecar reports which config its Caddy has loaded. The report is JSON in an annotation of the pod's own Lease.
import { PREFIX } from "../kube/names.ts";
import { type Lease, microTime } from "../kube/objects.ts";

/** The sidecar writes this when it changes, and once a minute to show that it is alive. */
export interface LoadReport {
  /** The config that Caddy is serving. Absent while it has none, and the pod is not ready. */
  digest?: string;
  /** Why the published config is not the one being served, or why a Secret that it names cannot be read. */
  error?: string;
  /** The published config's digest, if the pod has refused that config. */
  refusedDigest?: string;
  /** A copy of the published config's probe annotation, for `forecaddie doctor`. */
  probe?: string;
  /** The tokens of the HTTP-01 challenges that this pod answers. */
  challenges?: string[];
  /** The formats of the published config that this sidecar reads. */
  formats: number[];
  /** Absent while the config has no further ports. A change of routes leaves it as it is. */
  gateway?: ListenerReport;
}

export interface ListenerReport {
  /** The `listenerId` of each listener that Caddy serves, sorted. One for HTTPS has a usable certificate. */
  listeners: string[];
  /** By `namespace/name`, what is wrong with the Secrets that ports and listeners name, such as "does not exist". */
  unusableSecrets: Record<string, string>;
}

export interface PodReport extends LoadReport {
  pod: string;
  /** When the pod first reported. */
  firstAt?: string;
  /** When the report was last written. */
  renewedAt?: string;
  /** The report has missed two renewals: the sidecar is gone, or cannot reach the API server. */
  stale: boolean;
}

/** The sidecar checks its report once a minute, and renews one that is older than this. */
export const REPORT_RENEWAL_MS = 30_000;
/** A report is stale after this long. Each Lease states it, so that a reader need not know the sidecar's release. */
const LIFETIME_SECONDS = 150;
/** For the first release's sidecars, which state no lifetime and renew every ten minutes. */
const LONGEST_LIFETIME_SECONDS = 25 * 60;

const REPORT_VERSION = 1;
/** The name of both the label that marks a Lease as a report, and the annotation that holds the JSON. */
export const REPORT_KEY = `${PREFIX}/report`;
const ERROR_LIMIT = 2000;

export interface Pod {
  namespace: string;
  name: string;
  uid?: string;
}

/** The pod owns its Lease, so that Kubernetes deletes the two together. */
export function encodeReport({ namespace, name, uid }: Pod, report: LoadReport, now: Date): Lease {
  const text = JSON.stringify({ version: REPORT_VERSION, ...report, error: report.error?.slice(0, ERROR_LIMIT) });
  return {
    metadata: {
      namespace,
      name,
      labels: { [REPORT_KEY]: "true" },
      annotations: { [REPORT_KEY]: text },
      ownerReferences: uid ? [{ apiVersion: "v1", kind: "Pod", name, uid }] : undefined,
    },
    spec: {
      holderIdentity: name,
      leaseDurationSeconds: LIFETIME_SECONDS,
      renewTime: microTime(now),
    },
  };
}

/** Ignores unknown fields, so that a newer sidecar's report can still be read. */
export function decodeReport({ metadata, spec }: Lease, now: Date): PodReport {
  const renewedAt = spec?.renewTime;
  const stale = isOlder(renewedAt, spec?.leaseDurationSeconds ?? LONGEST_LIFETIME_SECONDS, now);
  const about = { pod: metadata.name, firstAt: metadata.creationTimestamp, renewedAt, stale };
  try {
    const fields = JSON.parse(metadata.annotations?.[REPORT_KEY] ?? "") as Record<string, unknown>;
    const [digest, error, refusedDigest, probe] = ["digest", "error", "refusedDigest", "probe"].map((name) =>
      typeof fields[name] === "string" ? fields[name] : undefined,
    );
    const formats = Array.isArray(fields.formats) ? fields.formats.map(Number) : [];
    const challenges = Array.isArray(fields.challenges) ? fields.challenges.map(String) : undefined;
    const gateway = listenerReportOf(fields.gateway);
    return { ...about, digest, error, refusedDigest, probe, challenges, formats, ...(gateway && { gateway }) };
  } catch {
    return { ...about, error: "Its report cannot be read", formats: [] };
  }
}

function listenerReportOf(field: unknown): ListenerReport | undefined {
  const { listeners, unusableSecrets } = (field ?? {}) as Partial<ListenerReport>;
  if (!Array.isArray(listeners)) return undefined;
  const causes = Object.entries(unusableSecrets ?? {}).map(([secret, cause]) => [secret, String(cause)]);
  return { listeners: listeners.map(String), unusableSecrets: Object.fromEntries(causes) };
}

/** The report is so old that its sidecar must be gone. A short outage of the API server would not explain it. */
export function isAbandoned({ renewedAt }: PodReport): boolean {
  return isOlder(renewedAt, LONGEST_LIFETIME_SECONDS, new Date());
}

function isOlder(renewedAt: string | undefined, seconds: number, now: Date): boolean {
  return now.getTime() - Date.parse(renewedAt ?? "1970") > seconds * 1000;
}
