import {
  bareMarkName,
  formatMark,
  MARK_TTL,
  type Mark,
  markName,
  markNames,
  markOf,
  marksIn,
  type Owner,
  type Place,
  parseMark,
} from "./marks.ts";
import { areSame, type DnsRecord, isAddressRecord, type Lookup, slotOf } from "./records.ts";
import { recordsFor, type Wish } from "./wish.ts";

export type Policy = "sync" | "upsert-only" | "create-only";

/** One host in one zone, and what is asked of it. */
export interface Task extends Place {
  owner: Owner;
  policy: Policy;
  /** Absent when nothing asks for the host any more. */
  wish?: Wish;
  /** Other owners whose records this one may replace. */
  peers?: Owner[];
  /** Who gets the name when nothing asks for it, given the records that it has. */
  heir?(records: DnsRecord[]): Claim | "undecided" | undefined;
}

export interface Claim {
  owner: Owner;
  wish: Wish;
}

/** One atomic step. It deletes everything that it relied on, so that it fails if any of that has changed since. */
export interface Plan {
  state: "synced" | "waiting" | "kept" | "blocked";
  deletes: DnsRecord[];
  creates: DnsRecord[];
  /** The owner's address records before the step, and after it. */
  before: DnsRecord[];
  after: DnsRecord[];
  /** Completes a sentence that starts with the host. */
  detail?: string;
}

interface Holdings {
  records: DnsRecord[];
  /** The TXT sets that hold our marks, perhaps among other values. */
  marks: DnsRecord[];
  /** What those sets are without our marks. */
  remnants: DnsRecord[];
  isOurs(value: string): boolean;
}

const OUR_KINDS = /^ingress(dnsrecord)?\//;

/** The names that a plan depends on. */
export function namesRead(task: Task): string[] {
  return [...new Set([task.host, ...ownersOf(task).flatMap((owner) => markNames(owner, task))])];
}

export function planName(task: Task, lookup: Lookup): Plan {
  const held = holdings(task, ownersOf(task), lookup);
  const before = holdings(task, [task.owner], lookup).records;
  const unchanged = { deletes: [], creates: [], before, after: before };
  const claim = task.wish ? { owner: task.owner, wish: task.wish } : successor(task, before);
  if (claim === "undecided" || claim?.wish.sets.length === 0) return { ...unchanged, state: "waiting" };
  if (!claim) {
    if (task.policy !== "sync") return { ...unchanged, state: "kept" };
    return { state: "synced", deletes: [...held.records, ...held.marks], creates: held.remnants, before, after: [] };
  }

  const { records, detail } = grantable(task, claim, held, lookup);
  if (records.length === 0) return { ...unchanged, state: "blocked", detail };
  const deletes = [...held.records, ...held.marks];
  const creates = [...records, ...marksFor(task, claim, records, held, lookup)];
  if (task.policy === "create-only" && before.length > 0) {
    return { ...unchanged, state: areSame(before, records) ? "synced" : "kept", detail };
  }
  if (areSame(deletes, creates)) return { ...unchanged, state: "synced", detail };
  return { state: "synced", deletes, creates, before, after: task.wish ? records : [], detail };
}

/** The name stops resolving. */
export function isRemoval({ deletes, creates }: Plan): boolean {
  return deletes.some(isAddressRecord) && !creates.some(isAddressRecord);
}

function ownersOf({ owner, wish, peers = [] }: Task): Owner[] {
  return wish?.sets.length ? [owner, ...peers] : [owner];
}

function successor(task: Task, records: DnsRecord[]): Claim | "undecided" | undefined {
  return records.length > 0 ? task.heir?.(records) : undefined;
}

function holdings(task: Task, owners: Owner[], lookup: Lookup): Holdings {
  // An owner id taken over from external-dns may also mark its Services' records, which no Ingress will ever ask for.
  const isForUs = ({ resource }: Mark): boolean => Boolean(task.wish) || !resource || OUR_KINDS.test(resource);
  const isBy = (owner: Owner, set: DnsRecord, mark: Mark | undefined): boolean =>
    mark?.owner === owner.id && isForUs(mark) && (owner.weighted ? set.weight !== undefined : set.setId === undefined);
  const records = lookup(task.host)
    .filter(isAddressRecord)
    .filter((record) => owners.some((owner) => isBy(owner, record, markOf(record, owner, task, lookup))));
  const found = owners.flatMap((owner) =>
    markNames(owner, task)
      .flatMap(lookup)
      .filter((set) => marksIn(set).some((mark) => isBy(owner, set, mark))),
  );
  const marks = [...new Set(found)];
  const isOurs = (value: string): boolean => owners.some(({ id }) => id === parseMark(value)?.owner);
  const remnants = marks
    .map((set) => ({ ...set, values: set.values.filter((value) => !isOurs(value)) }))
    .filter(({ values }) => values.length > 0);
  return { records, marks, remnants, isOurs };
}

/** The wished records that fit beside what others have. None means that the name must be left alone. */
function grantable(
  task: Task,
  claim: Claim,
  held: Holdings,
  lookup: Lookup,
): { records: DnsRecord[]; detail?: string } {
  const { records, note } = recordsFor(claim.wish, task);
  const othersAt = (name: string): DnsRecord[] =>
    lookup(name).filter((set) => !held.records.includes(set) && !held.marks.includes(set));
  const neighbours = [...othersAt(task.host), ...held.remnants.filter(({ name }) => name === task.host)];
  const obstacleTo = (record: DnsRecord): DnsRecord | undefined =>
    neighbours.find((other) => clashes(record.type, other) || (held.records.length === 0 && isAddressRecord(other))) ??
    othersAt(markName(claim.owner, task, record.type)).find((other) => clashes("TXT", other));

  const obstacle = records.map(obstacleTo).find(Boolean);
  if (!obstacle) return { records, detail: note };
  const losesOurs = records.some(
    (record) => obstacleTo(record) && held.records.some((own) => own.type === record.type),
  );
  const owner = (isAddressRecord(obstacle) ? markOf(obstacle, claim.owner, task, lookup) : marksIn(obstacle)[0])?.owner;
  const whose = owner && owner !== claim.owner.id ? `belongs to the owner "${owner}"` : "belongs to someone else";
  return {
    records: losesOurs ? [] : records.filter((record) => !obstacleTo(record)),
    detail: `is taken: the ${obstacle.type} record at ${obstacle.name} ${whose}, and is left alone. Remove it, or use another host`,
  };
}

function clashes(type: string, other: DnsRecord): boolean {
  return other.type === type || other.type === "CNAME" || type === "CNAME";
}

/** The marks of `records`. Marks in older forms are kept in step while they apply, so that a user can go back. */
function marksFor(
  task: Task,
  { owner, wish }: Claim,
  records: DnsRecord[],
  held: Holdings,
  lookup: Lookup,
): DnsRecord[] {
  const value = formatMark({ owner: owner.id, resource: wish.resource });
  const existing = new Map(held.marks.map((set) => [slotOf(set), set]));
  const marks = new Map(held.remnants.map((set) => [slotOf(set), set]));
  const put = (name: string, { setId }: DnsRecord, mayCreate: boolean): void => {
    const weighting = setId === undefined ? {} : { setId, weight: 1 };
    const fresh = { name, type: "TXT", ...weighting, ttl: MARK_TTL, values: [value] };
    const old = existing.get(slotOf(fresh));
    if (old) {
      const values = new Set(old.values.map((text) => (held.isOurs(text) ? value : text)));
      marks.set(slotOf(old), { ...old, values: [...values] });
    } else if (mayCreate) marks.set(slotOf(fresh), fresh);
  };
  const [legacy, bare] = [markName(owner, task, "CNAME"), bareMarkName(owner, task)];
  const wasCname = held.records.some(({ type }) => type === "CNAME");
  for (const record of records) {
    put(markName(owner, task, record.type), record, true);
    if (record.alias && record.type === "A" && (owner.legacyAliases || !wasCname)) {
      put(legacy, record, owner.legacyAliases && lookup(legacy).length === 0);
    }
    if (bare && !(record.type === "CNAME" && bare === task.host)) put(bare, record, false);
  }
  return [...marks.values()];
}
