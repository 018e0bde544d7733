import { checkOptions, dnsSettingsOf } from "../../shared/dns/settings.ts";
import { stackName, stackZoneIds } from "../../shared/dns/stack.ts";
import type { Verdict } from "../../shared/federation/member.ts";
import type { RecordCopy } from "../../shared/federation/record.ts";
import { connect } from "../../shared/fleet/connect.ts";
import { ownRegistry, UnknownClusterError } from "../../shared/fleet/registry.ts";
import { CredentialError } from "../../shared/fleet/token.ts";
import { readCurrentSettings, readServed } from "../../shared/installation/served.ts";
import { type Cluster, readCaddyEndpoints } from "../../shared/kube/cluster.ts";
import { hasStatus, KubeError, messageOf } from "../../shared/kube/errors.ts";
import { NO_OWNERS } from "../../shared/model/owners.ts";
import { within } from "../../shared/runtime/within.ts";
import { translateDns } from "../../shared/translate/dns/desired.ts";
import type { ClusterInputs } from "../../shared/translate/dns/requests.ts";
import { answersTo } from "./answers.ts";
import type { Check } from "./readiness.ts";

const PROBE_MS = 5000;
const READ_MS = 10_000;
const DETAIL_LIMIT = 300;

/** Checks a cluster's health, and reads its answers for the records. A failure becomes a verdict, and is not thrown. */
export async function checkCluster(name: string, records: RecordCopy[], signal: AbortSignal): Promise<Check> {
  let cluster: Cluster;
  try {
    cluster = await connect(name, signal);
  } catch (error) {
    return error instanceof UnknownClusterError ? { verdict: "left" } : found("unreadable", error);
  }
  const probed = await probe(cluster, signal);
  if (probed.verdict !== "healthy" && probed.verdict !== "no-pods") return probed;
  try {
    return { ...probed, ...(await within(READ_MS, signal, (limit) => readAnswers(until(cluster, limit), records))) };
  } catch (error) {
    return probed.verdict === "no-pods" ? probed : found(hasStatus(error, 401, 403) ? "refused" : "unreadable", error);
  }
}

/** A cluster's current options and Ingresses, or undefined if it cannot be read. */
export async function askCluster(name: string, signal: AbortSignal): Promise<ClusterInputs | undefined> {
  return within(READ_MS, signal, async (limit) => readInputs(await connect(name, limit), true)).catch(() => undefined);
}

/** Reads the registry directly, because `connect` caches its entries in a warm function. */
export async function hasLeft(name: string, signal: AbortSignal): Promise<boolean> {
  const entry = await ownRegistry()
    .read(name, signal)
    .catch(() => undefined);
  return entry instanceof UnknownClusterError;
}

export function until(cluster: Cluster, signal: AbortSignal): Cluster {
  return { ...cluster, kube: cluster.kube.until(signal) };
}

async function probe({ kube, namespace }: Cluster, signal: AbortSignal): Promise<Check> {
  // The credential is fetched first, so that a slow Secrets Manager or STS is not mistaken for a dead cluster.
  try {
    await within(PROBE_MS, signal, () => kube.endpoint.requestOptions());
  } catch (error) {
    return found("refused", error);
  }
  try {
    const endpoints = await within(PROBE_MS, signal, (limit) => readCaddyEndpoints(kube.until(limit), namespace));
    const ready = endpoints.some(({ conditions }) => conditions?.ready !== false);
    return { verdict: ready ? "healthy" : "no-pods" };
  } catch (error) {
    return found(verdictOf(error), error);
  }
}

function verdictOf(error: unknown): Verdict {
  if (hasStatus(error, 401, 403) || error instanceof CredentialError) return "refused";
  if (error instanceof KubeError) return error.status >= 500 ? "unreachable" : "unreadable";
  // A certificate error means that the server is up, and that the registry's certificate authority is out of date.
  const code = String((error as { cause?: { code?: string } } | undefined)?.cause?.code);
  return /CERT|UNABLE_TO_VERIFY/.test(code) ? "refused" : "unreachable";
}

function found(verdict: Verdict, error: unknown): Check {
  return { verdict, detail: messageOf(error).slice(0, DETAIL_LIMIT) };
}

/** Every Ingress is listed, because any of them may own a federated host or decide its target. */
async function readAnswers(cluster: Cluster, records: RecordCopy[]): Promise<Pick<Check, "answers" | "settings">> {
  const inputs = await readInputs(cluster, records.length > 0);
  return {
    answers: answersTo(records, translateDns(inputs)),
    settings: dnsSettingsOf(stackName(), cluster.name, inputs.options),
  };
}

async function readInputs(cluster: Cluster, withIngresses: boolean): Promise<ClusterInputs> {
  const settings = await readCurrentSettings(cluster);
  if (stackZoneIds().length > 0) checkOptions(settings.options, stackZoneIds());
  return withIngresses ? readServed(cluster, settings) : { options: settings.options, served: [], owners: NO_OWNERS };
}
