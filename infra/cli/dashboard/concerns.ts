// Turns a status into the list of what is wrong, which the fleet's page shows first.
import type { FederationView } from "../../../shared/federation/describe.ts";
import type { ClusterStatus } from "../../../shared/inspect/status.ts";
import { isInTransit } from "../../../shared/installation/health/caddy-pods.ts";
import { isBroken } from "../../../shared/installation/health/finding.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { ago, count } from "../../../shared/runtime/phrases.ts";
import { describeResync, isOverdue } from "../control-plane/last-resync.ts";
import { describePod, INSTALL_REMEDY, isHealthy } from "../status/cluster.ts";
import { RECORD_STATES } from "../status/federation.ts";
import { lacksOf } from "../status/gateways.ts";

export type Tone = "good" | "warning" | "bad" | "neutral";

export interface Concern {
  tone: "bad" | "warning";
  text: string;
  details?: string[];
  /** The arguments of the `forecaddie` command that mends or explains it, without those that choose the cluster. */
  command?: string;
}

export interface PodSummary {
  pod: string;
  tone: Tone;
  text: string;
}

type Entry = ClusterStatus & { lastResync?: string | null };

const bad = (text: string, more?: Partial<Concern>): Concern => ({ tone: "bad", text, ...more });
const warning = (text: string, more?: Partial<Concern>): Concern => ({ tone: "warning", text, ...more });

export function podStates({ pods }: ClusterStatus): PodSummary[] {
  return pods.map((pod) => ({
    pod: pod.pod,
    tone: isInTransit(pod) ? "warning" : isHealthy(pod) ? "good" : "bad",
    text: describePod(pod),
  }));
}

/** Objects' problems and certificates are left out, since the page has lists of its own for them. */
export function clusterConcerns(entry: Entry): Concern[] {
  if (entry.awaitsChart) return [bad("The cluster awaits its chart", { details: [...entry.faults, INSTALL_REMEDY] })];
  const { lastResync, dnsFaults = [], gatewayApi, waiting = [], unconfirmed = [] } = entry;
  const shared = unconfirmed.slice(0, 5).map(({ host, namespaces }) => `${host}: ${namespaces.join(", ")}`);
  return [
    ...podConcerns(entry),
    ...configConcerns(entry),
    isOverdue(lastResync) && bad(`Resync: ${describeResync(lastResync ?? null)}`, { command: "invoke resync" }),
    ...dnsFaults.map(({ message }) => bad(message, { command: "invoke sync-dns --dry-run" })),
    ...(gatewayApi ? lacksOf(gatewayApi) : []).map((text) => warning(text)),
    ...(gatewayApi?.gateways ?? []).map(
      ({ gateway, faults }) =>
        faults.length > 0 && warning(`Gateway ${gateway} is not programmed`, { details: faults }),
    ),
    waiting.length > 0 && warning("Some protections wait until the chart is upgraded", { details: waiting }),
    unconfirmed.length > 0 &&
      warning(`${count(unconfirmed.length, "host")} shared without consent`, { details: shared, command: "status" }),
  ].filter((concern) => concern !== false);
}

function podConcerns(status: ClusterStatus): Concern[] {
  const { health, pods } = status;
  const findings = health ? [...health.workloads.findings, ...health.address.findings] : [];
  const unmentioned = podStates(status).filter(
    ({ pod, tone }) => tone === "bad" && !findings.some(({ message }) => message.includes(pod)),
  );
  const noPod = pods.every(isInTransit) && !findings.some(isBroken);
  return [
    ...(noPod ? [bad("No Caddy pod serves", { command: "doctor" })] : []),
    ...findings.map((finding) => (isBroken(finding) ? bad : warning)(finding.message, { details: finding.events })),
    ...unmentioned.map(({ pod, text }) => bad(`Pod ${pod} ${text}`, { command: "doctor" })),
  ];
}

function configConcerns({ faults, pin, published, wantedDigest, problems }: ClusterStatus): (Concern | false)[] {
  const preview = { command: "invoke reconcile-config --dry-run" };
  const pinned = pin && `The config was pinned by a ${pin.by}${pin.since ? ` ${ago(pin.since)}` : ""}`;
  const held = problems.find(({ reason }) => reason === "SelectionHeld");
  const behind = wantedDigest !== undefined && wantedDigest !== published?.digest;
  return [
    ...faults.map((fault) => bad(fault, preview)),
    !!pinned && bad(`${pinned}, so no change is published`, { command: "resume" }),
    !!held && bad(held.message, { command: "invoke reconcile-config --force --dry-run" }),
    behind && !pin && !held && warning("Changes wait to be published", preview),
  ];
}

export function federationConcerns(federation: FederationView | undefined): Concern[] {
  if (!federation) return [];
  const { faults, members, records } = federation;
  return [
    ...faults.map(({ message }) => bad(message, { command: "invoke federate --dry-run" })),
    ...members.flatMap(({ cluster, ready, reason, drained }) => {
      if (drained) return warning(`Cluster ${cluster} is drained`, { command: `cluster undrain ${cluster}` });
      if (ready && !reason) return [];
      return bad(`Cluster ${cluster} ${ready ? "fails its checks" : "is not ready"}`, {
        details: reason ? [reason] : [],
      });
    }),
    ...records
      .filter(({ state }) => state !== "served")
      .map((record) => warning(`Record ${keyOf(record)}: ${RECORD_STATES[record.state]}`)),
  ];
}
