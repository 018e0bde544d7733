import { compile } from "../installation/compile.ts";
import { checkAddress } from "../installation/health/address.ts";
import { type CaddyPod, judgeCaddyPods } from "../installation/health/caddy-pods.ts";
import type { HealthCheck } from "../installation/health/finding.ts";
import { readSnapshot } from "../installation/health/snapshot.ts";
import { checkWorkloads } from "../installation/health/workloads.ts";
import { type Inputs, readInputs } from "../installation/inputs.ts";
import { readSettings, type Served } from "../installation/served.ts";
import { findShardFault } from "../installation/stored-config.ts";
import { namespaceScopes } from "../kube/client.ts";
import { type Cluster, readPublished } from "../kube/cluster.ts";
import { messageOf } from "../kube/errors.ts";
import { CONFIG_NAME } from "../kube/names.ts";
import { type ConfigMap, compareText, keyOf, kubeEvents } from "../kube/objects.ts";
import type { ObjectReference, Problem } from "../kube/problem.ts";
import { INSTALLATION_LABEL, REPORTER_LABEL } from "../kube/warnings.ts";
import type { Model } from "../model/model.ts";
import { everyRoute } from "../model/model.ts";
import { waitingProtections } from "../options/upgrade.ts";
import type { DnsFault, DnsName } from "../protocol/dns.ts";
import { SYNC_FAILING } from "../protocol/dns.ts";
import {
  chooseFormat,
  decodePublished,
  draftOf,
  type Pin,
  pack,
  pinOf,
  publishedAtOf,
  tryDecodePublished,
} from "../protocol/published.ts";
import type { GatewayResults } from "../translate/gateway/result.ts";
import { gatewayResults } from "../translate/gateway/results.ts";
import { firstRecord } from "../translate/ingress/ownership/spanning.ts";
import { type HostCertificate, type Inventory, listCertificates, readInventory } from "./certificates.ts";
import { describeGatewayApi, type GatewayApiStatus } from "./gateways.ts";

export interface ClusterStatus {
  /** The cluster was added, and its chart has never been installed. Never set with `--local`. */
  awaitsChart?: boolean;
  published?: { digest: string; format: number; publishedAt?: string; previousDigest?: string };
  pin?: Pin;
  /** The digest of the config that the cluster's objects would give now. */
  wantedDigest?: string;
  pods: (CaddyPod & { current: boolean })[];
  /** Absent while the chart is awaited. */
  health?: { workloads: HealthCheck; address: HealthCheck };
  ingresses: number;
  hosts: number;
  /** Absent unless the installation serves Gateway API. */
  gatewayApi?: GatewayApiStatus;
  problems: Problem[];
  /** Why the published config cannot be read, or a new one cannot be made. */
  faults: string[];
  /** The protections that are not in force until the cluster's chart is upgraded, and its pods replaced. */
  waiting?: string[];
  /** Hosts that several namespaces shared before hosts had owners. The operator must confirm or remove the sharing. */
  unconfirmed?: { host: string; owner: string; namespaces: string[] }[];
  /** Of each host that has more than the self-signed one, as the sidecars report it. */
  certificates?: HostCertificate[];
  /** Absent with `--local`. */
  dns?: DnsName[];
  /** Why DNS sync keeps failing, or is blocked. With `--local`, only failures that have an Event are known. */
  dnsFaults?: DnsFault[];
}

const PROBLEM_LIMIT = 2000;

/** Reads a cluster's status. `routing` is absent if no config can be made, and `status.faults` then says why. */
export async function survey(cluster: Cluster): Promise<{
  status: ClusterStatus;
  routing?: Inputs & { model: Model; inventory: Inventory; results?: GatewayResults };
}> {
  const [config, snapshot] = await Promise.all([readPublished(cluster), readSnapshot(cluster)]);
  const { published, faults } = await describePublished(cluster, config);
  const pods = judgeCaddyPods(snapshot).map((pod) => ({
    ...pod,
    current: !!published && pod.digest === published.digest,
  }));
  const health = { workloads: checkWorkloads(snapshot, pods), address: checkAddress(snapshot, []) };
  const counts = { ingresses: 0, hosts: 0, problems: [] };
  const status: ClusterStatus = { published, pin: pinOf(config), pods, health, ...counts, faults };
  try {
    const inputs = await readInputs(cluster, config, await readSettings(cluster, config));
    const { model, problems, ...wanted } = compile(inputs);
    const results = inputs.gateway && gatewayResults(inputs.gateway, inputs.services, inputs.options);
    const { json, digest: wantedDigest, hosts } = draftOf(wanted);
    // This throws if the config is too large or has no usable format, just as it would in reconcile-config.
    if (wantedDigest !== published?.digest) pack(json, chooseFormat(inputs.options.configFormats), hosts.root);
    const all = [...inputs.problems, ...problems, ...(await readOthersWarnings(cluster, inputs.namespaces))];
    const inventory = inputs.hostRecord ? await readInventory(cluster) : new Map();
    const served = model.hosts.filter((table) => table.host && everyRoute(table).length > 0);
    const found = {
      wantedDigest,
      health: { ...health, address: checkAddress(snapshot, inputs.options.statusAddresses) },
      ingresses: inputs.served.length,
      hosts: served.length,
      certificates: listCertificates(new Map(served.map(({ host, owner }) => [host, owner])), inventory),
      gatewayApi: results && (await describeGatewayApi(cluster, results)),
      waiting: waitingProtections(inputs.options, inputs.hostRecord !== undefined),
      unconfirmed: unconfirmedSharing(inputs).slice(0, PROBLEM_LIMIT),
      dnsFaults: all
        .filter(({ reason, object }) => reason === SYNC_FAILING && object.namespace === cluster.namespace)
        .map(({ reason, message }) => ({ reason, message })),
      problems: all.sort((a, b) => compareText(keyOf(a.object), keyOf(b.object))).slice(0, PROBLEM_LIMIT),
    };
    return { status: { ...status, ...found }, routing: { ...inputs, model, inventory, results } };
  } catch (error) {
    return { status: { ...status, faults: [...faults, messageOf(error)] } };
  }
}

function unconfirmedSharing(inputs: Served): NonNullable<ClusterStatus["unconfirmed"]> {
  // Until its chart is upgraded a cluster has no record, so this shows the one that it will start with.
  const record = inputs.hostRecord ? inputs.owners.record : firstRecord(inputs.served, inputs.options);
  return [...record].flatMap(([host, { namespace: owner, unconfirmed = [] }]) => {
    const namespaces = unconfirmed.filter(({ absentSince }) => !absentSince).map(({ namespace }) => namespace);
    return namespaces.length > 0 ? { host, owner, namespaces } : [];
  });
}

async function describePublished(
  cluster: Cluster,
  config: ConfigMap | undefined,
): Promise<Pick<ClusterStatus, "published" | "faults">> {
  if (!config) return { faults: [`No config has been published: ConfigMap "${CONFIG_NAME}" is missing`] };
  try {
    const { digest, format, hosts } = decodePublished(config);
    const fault = await findShardFault(cluster, hosts);
    const previousDigest = tryDecodePublished(config, "previous")?.digest;
    return {
      published: { digest, format, publishedAt: publishedAtOf(config), previousDigest },
      faults: fault ? [fault] : [],
    };
  } catch (error) {
    return { faults: [messageOf(error)] };
  }
}

/** The Warnings of the sidecar, DNS and users' reconcilers. Unlike routing problems, they cannot be recomputed here. */
async function readOthersWarnings({ kube, namespace }: Cluster, watched: string[]): Promise<Problem[]> {
  const labelSelector = `${INSTALLATION_LABEL}=${namespace},${REPORTER_LABEL}!=reconcile-config`;
  const events = await kube.listIn(kubeEvents, namespaceScopes(watched, namespace), { labelSelector });
  return events.map(({ involvedObject, reason = "", message = "" }) => ({
    object: involvedObject as ObjectReference,
    reason,
    message,
  }));
}
