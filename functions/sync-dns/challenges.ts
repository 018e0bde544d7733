// Writes the DNS-01 challenges that the cluster's issuer asks for, and tells it when Route 53 has them.
import { isDeepStrictEqual } from "node:util";
import { type Ledger, type LedgerEntry, readLedger, writeLedger } from "../../shared/dns/challenges/ledger.ts";
import { syncChallenges, type Wanted } from "../../shared/dns/challenges/sync.ts";
import { Route53 } from "../../shared/dns/route53/client.ts";
import type { DnsStack } from "../../shared/dns/stack.ts";
import { loadIndex } from "../../shared/dns/store/name-index.ts";
import { type Cluster, readConfigMap, updateConfigMap } from "../../shared/kube/cluster.ts";
import { CHALLENGE_RESULTS_NAME, CHALLENGES_NAME, OPTIONS_NAME } from "../../shared/kube/names.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { usesAcme } from "../../shared/options/acme.ts";
import type { Options } from "../../shared/options/options.ts";
import { awaitsUpgrade } from "../../shared/options/upgrade.ts";
import {
  type ChallengeRequest,
  type ChallengeResult,
  challengeName,
  decodeRequests,
  decodeResults,
  encodeChallenges,
} from "../../shared/protocol/challenges.ts";
import { backoffMs, pause } from "../../shared/runtime/backoff.ts";
import { parseOptions } from "../../shared/translate/ingress/options.ts";
import { type Reach, reachOf, whyRefused, zonesOf } from "./challenge-reach.ts";

type Results = Map<string, ChallengeResult>;

/** The time left for the rest of the invocation. The next one goes on waiting for Route 53. */
const SPARE_MS = 10_000;

/** Returns a line for each value that it has written. */
export async function answerChallenges(stack: DnsStack, cluster: Cluster, run: Run): Promise<string[]> {
  const options = await readOptions(cluster);
  if (!options) return [];
  const route53 = new Route53(stack.route53, run.signal);
  const { index } = await loadIndex(stack.table, cluster.name, run.signal);
  const zones = await route53.zones(stack.zoneIds, index.zones);
  const reach = reachOf(zones, index, options);
  const save = (before: Ledger, entries: LedgerEntry[]): Promise<Ledger | undefined> =>
    writeLedger(stack.table, cluster.name, before, entries, run.signal);
  const lines: string[] = [];
  /** The values that a zone has refused. Trying them again now would rewrite their other zones without end. */
  const turnedDown = new Set<string>();

  // A request may be withdrawn while its value is being written, so each pass that writes is followed by another.
  for (let isSettled = false; !isSettled; ) {
    const ledger = await readLedger(stack.table, cluster.name, run.signal);
    const { wanted, refused } = await readWanted(cluster, reach, turnedDown);
    const synced = await syncChallenges({ route53, zones, ledger, wanted, save });
    await publish(cluster, reach, new Map([...refused, ...synced.results]));
    for (const [value, { state }] of synced.results) if (state === "refused") turnedDown.add(value);
    const written = wanted.filter(({ value }) => synced.results.get(value)?.state === "pending");
    lines.push(...written.map(({ name, value }) => `+ ${name} TXT "${value}"`));
    ({ isSettled } = synced);
  }
  await confirm(cluster, reach, route53, run);
  return lines;
}

/** Undefined if the cluster has never had anything to do with challenges. */
async function readOptions(cluster: Cluster): Promise<Options | undefined> {
  const object = await readConfigMap(cluster, OPTIONS_NAME);
  const options = object && parseOptions(object.data ?? {}).options;
  if (!options || awaitsUpgrade(options)) return undefined;
  return usesAcme(options) || (await readConfigMap(cluster, CHALLENGE_RESULTS_NAME)) ? options : undefined;
}

async function readWanted(
  cluster: Cluster,
  reach: Reach,
  turnedDown: Set<string>,
): Promise<{ wanted: Wanted[]; refused: Results }> {
  const [requests, results] = await Promise.all([readRequests(cluster), readResults(cluster)]);
  const refusals = await whyRefused(cluster, requests, reach);
  const [wanted, refused]: [Wanted[], Results] = [[], new Map()];
  for (const { host, value } of requests) {
    const reason = refusals.get(host);
    const isTried = turnedDown.has(value) || (results.get(value)?.state ?? "refused") !== "refused";
    if (reason) refused.set(value, { state: "refused", reason });
    else wanted.push({ name: challengeName(host), value, zoneIds: zonesOf(host, reach).map(({ id }) => id), isTried });
  }
  return { wanted, refused };
}

async function readResults(cluster: Cluster): Promise<Results> {
  return new Map(Object.entries(decodeResults(await readConfigMap(cluster, CHALLENGE_RESULTS_NAME))?.results ?? {}));
}

async function readRequests(cluster: Cluster): Promise<ChallengeRequest[]> {
  return decodeRequests(await readConfigMap(cluster, CHALLENGES_NAME));
}

/** Waits until all of Route 53's servers have the changes, since the CA may ask any of them. */
async function confirm(cluster: Cluster, reach: Reach, route53: Route53, run: Run): Promise<void> {
  const pendingIn = async (): Promise<[string, string[]][]> =>
    [...(await readResults(cluster))].flatMap(([value, it]) => (it.state === "pending" ? [[value, it.changes]] : []));
  const own = new Set((await pendingIn()).map(([value]) => value));
  for (let attempt = 0; own.size > 0 && run.remainingMs() > SPARE_MS; attempt++) {
    const pending = (await pendingIn()).filter(([value]) => own.has(value));
    const waiting = new Set<string>();
    for (const change of new Set(pending.flatMap(([, changes]) => changes)))
      if (!(await route53.isInSync(change))) waiting.add(change);
    const done = pending.filter(([, changes]) => !changes.some((change) => waiting.has(change)));
    if (done.length > 0) await publish(cluster, reach, new Map(done.map(([value]) => [value, { state: "present" }])));
    if (done.length === pending.length) return;
    await pause(backoffMs(attempt, 1000, 8000), run.signal);
  }
}

/** Adds these results to those of other invocations, and drops those that nobody waits for. */
function publish(cluster: Cluster, { zones, scope, shared }: Reach, fresh: Results): Promise<void> {
  return updateConfigMap(cluster, CHALLENGE_RESULTS_NAME, async (current) => {
    const before = decodeResults(current);
    const results = (await readRequests(cluster)).flatMap(({ value }) => {
      const result = fresh.get(value) ?? before?.results[value];
      return result ? [[value, result]] : [];
    });
    const content = {
      zones: [...new Set(zones.map(({ name }) => name))],
      scope,
      shared,
      results: Object.fromEntries(results),
    };
    return isDeepStrictEqual(before, content) ? undefined : { ...current, data: encodeChallenges(content) };
  });
}
