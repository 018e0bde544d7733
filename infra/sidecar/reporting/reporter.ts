import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { hasStatus } from "../../../shared/kube/errors.ts";
import { LOADED_NAME } from "../../../shared/kube/names.ts";
import { type ConfigMap, configMaps, type KubeObject, leases, type Resource } from "../../../shared/kube/objects.ts";
import {
  ANNOTATIONS,
  CONFIG_FORMATS,
  encodePublished,
  storedEntries,
  tryDecodePublished,
} from "../../../shared/protocol/published.ts";
import { encodeReport, type LoadReport, type Pod, REPORT_RENEWAL_MS } from "../../../shared/protocol/report.ts";
import type { Loader } from "../config/loader.ts";
import type { Candidate } from "../config/source.ts";
import type { SecretStore } from "../secrets/store.ts";

export function reportOf(
  { digest, published, installer }: Loader,
  { failure }: SecretStore,
  { probe, challenges }: Pick<LoadReport, "probe" | "challenges">,
): LoadReport {
  const error = [published.error, installer.failure, failure].filter(Boolean).join(". ") || undefined;
  const refusedDigest = published.error && published.digest;
  const gateway = installer.ports.report;
  return { digest, error, refusedDigest, probe, challenges, formats: CONFIG_FORMATS, gateway };
}

/** Writes the pod's Lease, unless it already says this and is not due for renewal. */
export async function writeReport(kube: KubeClient, pod: Pod, report: LoadReport): Promise<void> {
  const now = new Date();
  const [stored, lease] = [await kube.get(leases, pod), encodeReport(pod, report, now)];
  const content = ({ metadata }: KubeObject): string =>
    JSON.stringify([metadata.annotations, metadata.ownerReferences?.[0]?.uid]);
  const due = now.getTime() - Date.parse(stored?.spec?.renewTime ?? "1970") >= REPORT_RENEWAL_MS;
  if (!stored || due || content(stored) !== content(lease)) await put(kube, leases, lease, stored);
}

/** Saves the config that Caddy accepted, as a fallback for new pods. A lagging pod never overwrites a newer config. */
export async function saveLastGood(kube: KubeClient, namespace: string, loader: Loader): Promise<void> {
  const key = { namespace, name: LOADED_NAME };
  const stored = await kube.get(configMaps, key);
  const [current, { published }] = [loader.installer.installed, loader];
  if (!current || (stored && !replaces(current, stored, published.digest))) return;
  const annotations = current.publishedAt ? { [ANNOTATIONS.publishedAt]: current.publishedAt } : undefined;
  const copy = { metadata: { ...key, annotations }, ...encodePublished(current.packed) };
  // A conflict means that another pod saved first, most likely the same config. The next report compares again.
  await put(kube, configMaps, copy, stored).catch((error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
  });
}

function replaces(
  { packed, publishedAt = "" }: Candidate,
  stored: ConfigMap,
  publishedDigest: string | undefined,
): boolean {
  const { digest } = storedEntries(stored);
  if (isDeepStrictEqual(storedEntries(stored), storedEntries(encodePublished(packed)))) return false;
  if (digest !== packed.digest && packed.digest === publishedDigest) return true;
  return publishedAt > (stored.metadata.annotations?.[ANNOTATIONS.publishedAt] ?? "") || !tryDecodePublished(stored);
}

async function put<T extends KubeObject>(
  kube: KubeClient,
  resource: Resource<T>,
  object: T,
  stored: T | undefined,
): Promise<void> {
  const metadata = { ...object.metadata, resourceVersion: stored?.metadata.resourceVersion };
  await (stored ? kube.replace(resource, { ...object, metadata }) : kube.create(resource, object));
}
