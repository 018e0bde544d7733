// A `server-snippet` is inherited by the routes of other Ingresses on its host, so each kind of snippet makes a further
// profile with each profile that it meets. No one Ingress knows those pairs. Each leaves counters by group of hosts, and the
// namespace's account pairs them up:
//
//   server:GROUP:ID:COPIES:RANGES   A snippet.
//   heir:GROUP:ID:RANGES:SERVER     A profile before it inherits. Its Ingress has already paid for its own snippet, SERVER.
import { groupOf } from "./counters.ts";
import type { Tally } from "./ledger.ts";

/** A profile, and how many address ranges it has. */
export interface Heir {
  id: string;
  ranges: number;
}

/** What routes inherit. It makes `copies` profiles of each that it meets. */
export interface Server extends Heir {
  copies: number;
}

export function addInheritance(tally: Tally, hosts: string[], heirs: Heir[], server: Server | undefined): void {
  const own = server ? `${server.id}:${server.copies}:${server.ranges}` : "";
  for (const group of new Set(hosts.map(groupOf))) {
    if (server) tally[`server:${group}:${own}`] = 1;
    for (const { id, ranges } of heirs) tally[`heir:${group}:${id}:${ranges}:${own}`] = 1;
  }
}

/** The pairs of snippet and profile in one namespace. A pair is charged once, however many hosts have it. */
export class Pairs {
  readonly #usage: { profiles: number; addressRanges: number };
  /** By group: its counters' names, from the ID on. */
  readonly #groups = new Map<string, Record<"server" | "heir", Set<string>>>();
  /** By pair: how often it occurs. */
  readonly #counts = new Map<string, number>();

  constructor(usage: { profiles: number; addressRanges: number }) {
    this.#usage = usage;
  }

  /** `appeared` is 1 for a counter's first user, and -1 after its last. */
  change(kind: "server" | "heir", group: string, name: string, appeared: number): void {
    const members = this.#groups.get(group) ?? { server: new Set<string>(), heir: new Set<string>() };
    this.#groups.set(group, members);
    if (appeared > 0) members[kind].add(name);
    else members[kind].delete(name);
    if (kind === "server") for (const heir of members.heir) this.#charge(name, heir, appeared);
    else for (const server of members.server) this.#charge(server, name, appeared);
  }

  #charge(server: string, heir: string, change: number): void {
    if (heir.endsWith(`:${server}`)) return;
    const [id, ranges] = heir.split(":");
    const pair = `${server} ${id}:${ranges}`;
    const before = this.#counts.get(pair) ?? 0;
    this.#counts.set(pair, before + change);
    const [, copies, inherited] = server.split(":");
    const profiles = (Math.sign(before + change) - Math.sign(before)) * Number(copies);
    this.#usage.profiles += profiles;
    this.#usage.addressRanges += profiles * (Number(ranges) + Number(inherited));
  }
}
