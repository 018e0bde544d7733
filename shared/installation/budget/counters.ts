// What the counters of a tally have in common. cost.ts lists them.
import { crc32 } from "node:zlib";
import type { Tally } from "./ledger.ts";

/** Hosts are hashed into this many groups, so that a namespace's tally does not grow with them. It errs upwards. */
const GROUPS = 256;

export function sumOf(...tallies: Tally[]): Tally {
  const sum: Tally = {};
  for (const tally of tallies) for (const [name, count] of Object.entries(tally)) add(sum, name, count);
  return sum;
}

export function add(tally: Tally, name: string, count: number): void {
  if (count > 0) tally[name] = (tally[name] ?? 0) + count;
}

/** Names, wildcards and rules with no host are never in one group. */
export function groupOf(host: string): string {
  return host && `${host.startsWith("*") ? "*" : ""}${crc32(host) % GROUPS}`;
}
