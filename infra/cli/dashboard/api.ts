// The views that the page reads. Most are of one cluster, so that a slow or unreachable cluster holds up no other.
import { LRUCache } from "lru-cache";
import type { Fleet } from "../../../functions/inspect/fleet.ts";
import type { Views } from "../../../shared/inspect/inspect.ts";
import type { ClusterStatus } from "../../../shared/inspect/status.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import { addHeader, httpMethod, requestUrl } from "../arguments.ts";
import { readLastProbes } from "../control-plane/last-probe.ts";
import { readLastResyncs } from "../control-plane/last-resync.ts";
import { awsLinks } from "../doctor/aws.ts";
import { federationLink } from "../doctor/dns.ts";
import { examineCluster } from "../doctor/examine.ts";
import type { Prober } from "../doctor/probe.ts";
import { type LinkResult, walk } from "../doctor/walk.ts";
import { CliError, EXIT } from "../errors.ts";
import { isWell } from "../status/cluster.ts";
import type { Reader } from "../target/target.ts";
import { type Concern, clusterConcerns, federationConcerns, type PodSummary, podStates } from "./concerns.ts";

export interface Source {
  target: Reader;
  /** The flags that point another command at the same stack, quoted for a shell. */
  flags: string;
}

export interface FleetAnswer extends Fleet {
  /** Absent with `--local`. */
  stack?: string;
  flags: string;
  concerns: Concern[];
}

export interface StatusAnswer extends Omit<ClusterStatus, "pods"> {
  /** As the exit code of `status` has it. */
  well: boolean;
  concerns: Concern[];
  pods: PodSummary[];
  /** Null if no resync has succeeded lately, and absent if the log was not read. */
  lastResync?: string | null;
}

export interface Answers extends Pick<Views, "routes" | "history" | "diff" | "explain"> {
  fleet: FleetAnswer;
  status: StatusAnswer;
  /** A cluster's links or, with no cluster, those that the fleet shares. */
  doctor: LinkResult[];
}

export type Api = { [Name in keyof Answers]: (query: URLSearchParams) => Promise<Answers[Name]> };

/** One refresh asks about every cluster at once, and those requests share what they need of the whole fleet. */
const SHARED_MS = 1000;

export function createApi({ target, flags }: Source): Api {
  const { context } = target;
  const fleet = shared(() => target.fleet());
  const lastResyncs = context && shared(() => readLastResyncs(context));
  const lastProbes = context && shared(() => readLastProbes(context));
  return {
    async fleet() {
      const found = await fleet();
      return { ...found, stack: context?.stack, flags, concerns: federationConcerns(found.federation) };
    },
    async status(query) {
      const cluster = clusterIn(query);
      const [status, resyncs] = await Promise.all([
        target.view(cluster, { view: "status" }),
        lastResyncs?.().catch(() => undefined),
      ]);
      const entry = { ...status, cluster, lastResync: resyncs && (resyncs.get(cluster) ?? null) };
      return { ...entry, well: isWell(entry, false), concerns: clusterConcerns(entry), pods: podStates(status) };
    },
    routes: (query) => target.view(clusterIn(query), { view: "routes" }),
    history: (query) => target.view(clusterIn(query), { view: "history" }),
    diff: (query) =>
      target.view(clusterIn(query), {
        view: "diff",
        from: query.get("from") || undefined,
        to: query.get("to") || undefined,
      }),
    explain(query) {
      const lines = (query.get("headers") ?? "").split("\n").filter((line) => line.trim());
      return target.view(clusterIn(query), {
        view: "explain",
        url: field("URL", () => requestUrl(query.get("url") ?? "")),
        method: field("method", () => httpMethod(query.get("method") || "GET").toUpperCase()),
        headers: field("header", () => lines.reduce((earlier, line) => addHeader(line, earlier), {})),
      });
    },
    async doctor(query) {
      const cluster = query.get("cluster");
      if (!cluster) {
        const federation = (await fleet().catch(() => undefined))?.federation;
        return walk([...(context ? awsLinks(context) : []), ...(federation ? [federationLink(federation)] : [])]);
      }
      // A new probe would write to the cluster, so this shows the last one that `doctor` sent.
      const probe: Prober = async () => (await lastProbes?.().catch(() => undefined))?.get(cluster);
      return (await examineCluster(target, cluster, { probe, lastResyncs, hasDns: (await fleet()).hasDns })).links;
    },
  };
}

function shared<T extends object>(read: () => Promise<T>): () => Promise<T> {
  const cache = new LRUCache<string, T>({ max: 1, ttl: SHARED_MS, fetchMethod: read });
  return () => cache.forceFetch("");
}

function clusterIn(query: URLSearchParams): string {
  const cluster = query.get("cluster");
  if (!cluster) throw new CliError("The request names no cluster", EXIT.usage);
  return cluster;
}

function field<T>(name: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new CliError(`The ${name} is invalid`, EXIT.usage, messageOf(error));
  }
}
