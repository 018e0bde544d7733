// The order in which hosts change, so that no request falls from a host's rows to older ones of its wildcard.
import { setImmediate as nextTurn } from "node:timers/promises";
import { hostnamesCovering } from "../../../shared/model/listeners.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { parseScopedKey, scopedKey } from "../../../shared/protocol/ports.ts";
import { NO_HOST } from "./names.ts";
import type { RowTree } from "./tree.ts";

/** Tables written before the event loop gets a turn. */
const BATCH = 10;
const NO_ROWS: HostEntry = { rows: [] };
/** These have a table whatever the config says, so that every look-up ends in one. */
export const ALWAYS_THERE = ["", NO_HOST];

/**
 * Brings the `pending` hosts in the tree up to date with `hosts`, and takes them out of `pending`. A host that
 * `mustWait` stays pending. It gets the rows that it has in `meanwhile`, or else keeps those that its requests get today.
 */
export async function changeRows(
  tree: RowTree,
  hosts: ReadonlyMap<string, HostEntry>,
  pending: Set<string>,
  mustWait: (host: string) => boolean,
  meanwhile?: ReadonlyMap<string, HostEntry>,
): Promise<void> {
  const wanted = (host: string): HostEntry | undefined =>
    hosts.get(host)?.rows ? hosts.get(host) : ALWAYS_THERE.includes(host) ? NO_ROWS : undefined;
  const earlier = (host: string): HostEntry | undefined => (meanwhile ? meanwhile.get(host) : tree.entryOf(host));
  const narrowFirst = [...pending].sort((a, b) => widthOf(a) - widthOf(b));

  // Hosts get their tables before their wildcard changes, and lose them after it.
  for (const [index, host] of narrowFirst.filter(wanted).entries()) {
    const waits = mustWait(host);
    const entry = (waits ? [host, ...above(host)].map(earlier).find((one) => one?.rows) : wanted(host)) ?? NO_ROWS;
    if (entry !== tree.entryOf(host)) await tree.set(host, entry);
    if (!waits) pending.delete(host);
    if (index % BATCH === BATCH - 1) await nextTurn();
  }
  for (const host of narrowFirst.reverse()) {
    if (wanted(host) || above(host).some((name) => pending.has(name))) continue;
    tree.delete(host);
    pending.delete(host);
  }
}

/** The entries that take a host's requests if it has none, the narrowest first. */
function above(key: string): string[] {
  const { host, podPort } = parseScopedKey(key);
  const wider = podPort ? hostnamesCovering(host).map((it) => scopedKey(it, podPort)) : [wildcardOf(host) ?? "", ""];
  return wider.filter((other) => other !== key);
}

/** A shorter wildcard is wider. */
function widthOf(key: string): number {
  return /^(\*|:|$)/.test(key) ? 1000 - key.length : 0;
}
