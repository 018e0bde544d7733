// The order in which hosts change, so that no request falls from a host's rows to older ones of its wildcard.
import { setImmediate as nextTurn } from "node:timers/promises";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import type { RowTree } from "./tree.ts";

/** Tables written before the event loop gets a turn. */
const BATCH = 10;
const NO_ROWS: HostEntry = { rows: [] };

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
    hosts.get(host)?.rows ? hosts.get(host) : host === "" ? NO_ROWS : undefined;
  const above = (host: string): string[] => [wildcardOf(host) ?? "", ""].filter((name) => name !== host);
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

function widthOf(host: string): number {
  return host === "" ? 2 : Number(host.startsWith("*"));
}
