// One pass that makes a cluster's challenge values in Route 53 agree with what it asks for.
import type { ChallengeResult } from "../../protocol/challenges.ts";
import type { Lookup } from "../records.ts";
import type { Route53, Submitted } from "../route53/client.ts";
import type { Zone } from "../zones.ts";
import { applyEdits, type Edit, hasValue, whyUnwritable } from "./edit.ts";
import type { Ledger, LedgerEntry } from "./ledger.ts";

/** A value that should be in these zones. */
export interface Wanted {
  name: string;
  value: string;
  zoneIds: string[];
  /** Route 53 has taken it already, or has just refused it. */
  isTried: boolean;
}

export interface Pass {
  route53: Route53;
  zones: Zone[];
  /** It must have been read before `wanted` was. */
  ledger: Ledger;
  wanted: Wanted[];
  save(before: Ledger, entries: LedgerEntry[]): Promise<Ledger | undefined>;
}

/**
 * A slow invocation may still write a value after another has removed it. So a removed value stays in the ledger for
 * longer than an invocation can run, and is then looked for once more.
 */
const LINGER_MS = 4 * 60_000;

const keyOf = ({ zoneId, name, value }: LedgerEntry): string => `${zoneId} ${name} ${value}`;

export interface Synced {
  /** By value, for those that it has tried to write. */
  results: Map<string, ChallengeResult>;
  /** It has changed nothing, and no other invocation was in its way. */
  isSettled: boolean;
}

export async function syncChallenges({ route53, zones, ledger, wanted, save }: Pass): Promise<Synced> {
  const now = Date.now();
  const entriesOf = ({ name, value, zoneIds }: Wanted): LedgerEntry[] =>
    zoneIds.map((zoneId) => ({ zoneId, name, value }));
  const needed = new Set(wanted.flatMap(entriesOf).map(keyOf));
  // A zone that the stack no longer has cannot be written.
  const noted = new Map(
    ledger.entries.filter((entry) => zones.some(({ id }) => id === entry.zoneId)).map((it) => [keyOf(it), it]),
  );
  const isLive = (entry: LedgerEntry): boolean => noted.has(keyOf(entry)) && !noted.get(keyOf(entry))?.removedAt;
  const unwritten = wanted.filter((one) => !one.isTried || !entriesOf(one).every(isLive));
  const removals = [...noted.values()].filter((it) => !needed.has(keyOf(it)) && now - (it.removedAt ?? 0) >= LINGER_MS);
  const lookups = await read(route53, zones, [...unwritten.flatMap(entriesOf), ...removals]);

  const results = new Map<string, ChallengeResult>();
  const whyNot = (entry: LedgerEntry): string | undefined => {
    const records = lookups.get(entry.zoneId)?.(entry.name) ?? [];
    const isForeign = hasValue(records, entry.value) && !noted.has(keyOf(entry));
    return isForeign ? `${entry.name} has that value from someone else` : whyUnwritable(entry.name, records);
  };
  const additions = unwritten.flatMap((one) => {
    const reason = entriesOf(one).map(whyNot).find(Boolean);
    results.set(one.value, reason ? { state: "refused", reason } : { state: "pending", changes: [] });
    return reason ? [] : entriesOf(one);
  });
  for (const entry of additions) noted.set(keyOf(entry), entry);
  const saved = await save(ledger, [...noted.values()]);
  if (!saved) return { results: new Map(), isSettled: false };
  let isSettled = true;

  for (const [zoneId, lookup] of lookups) {
    const [add, remove] = [additions, removals].map((all) => all.filter((it) => it.zoneId === zoneId)) as [
      LedgerEntry[],
      LedgerEntry[],
    ];
    const edited = await applyEdits(route53, zoneId, editsOf(add, remove), lookup);
    if (edited.values().some(({ change }) => change)) isSettled = false;
    for (const { name, value } of add) results.set(value, withEdit(results.get(value), edited.get(name)));
    for (const entry of remove.filter(({ name }) => !edited.get(name)?.refusal)) {
      if (entry.removedAt) noted.delete(keyOf(entry));
      else noted.set(keyOf(entry), { ...entry, removedAt: now });
    }
  }
  // After a conflict here, the next pass finds the removed values gone, and notes that.
  await save(saved, [...noted.values()]);
  return { results, isSettled };
}

async function read(route53: Route53, zones: Zone[], entries: LedgerEntry[]): Promise<Map<string, Lookup>> {
  const lookups = new Map<string, Lookup>();
  for (const zone of zones) {
    const names = new Set(entries.filter(({ zoneId }) => zoneId === zone.id).map(({ name }) => name));
    // The size of a zone that has never been listed is unknown, so it is read by name.
    if (names.size > 0) lookups.set(zone.id, await route53.read(zone, names, zone.listedAt ? names.size : 0));
  }
  return lookups;
}

function editsOf(add: LedgerEntry[], remove: LedgerEntry[]): Edit[] {
  const at = (name: string, all: LedgerEntry[]): string[] => all.filter((it) => it.name === name).map((it) => it.value);
  const names = new Set([...add, ...remove].map(({ name }) => name));
  return [...names].map((name) => ({ name, add: at(name, add), remove: at(name, remove) }));
}

function withEdit(result: ChallengeResult | undefined, { change, refusal }: Submitted = {}): ChallengeResult {
  if (refusal) return { state: "refused", reason: `Route 53 refuses it: ${refusal.slice(0, 300)}` };
  if (result?.state === "refused") return result;
  return {
    state: "pending",
    changes: [...(result?.state === "pending" ? result.changes : []), ...(change ? [change] : [])],
  };
}
