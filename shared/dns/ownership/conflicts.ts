// Which of the desired records can be created beside the records that others have in the zone.
import { namespaceOf } from "../../model/dns.ts";
import { type Resolved, recordsFor } from "../desired/records.ts";
import { type DnsRecord, isAddressRecord, type Lookup } from "../records.ts";
import type { Claim, Task } from "../task.ts";
import { DEFAULT_NAMING, type Mark, markName, markOf, marksIn, type Owner } from "./marks.ts";
import { GATEWAY_KINDS, type Owned } from "./owned.ts";
import { whyReserved } from "./reserved.ts";

export function allowedRecords(task: Task, claim: Claim, owned: Owned, lookup: Lookup): Resolved {
  const { records, detail } = recordsFor(claim.desired, task, lookup);
  const reserved = whyReserved(task, records, owned, lookup);
  if (reserved) return { records: [], detail: reserved };
  const othersAt = (name: string): DnsRecord[] =>
    lookup(name).filter((set) => !owned.records.includes(set) && !owned.marks.includes(set));
  const foreign = [...othersAt(task.host), ...owned.foreignValues.filter(({ name }) => name === task.host)];
  const shares = mayShare(task, claim, owned, foreign, lookup);
  const isSibling = (record: DnsRecord, other: DnsRecord): boolean =>
    shares && record.weight !== undefined && other.weight !== undefined && record.setId !== other.setId;
  // Federation cannot fail over from another owner's record, so it takes a name only if it can take all its records.
  const wantsAll = owned.records.length === 0 || (claim.owner.weighted && !isOwn(task, owned, lookup));
  const conflictWith = (record: DnsRecord): DnsRecord | undefined =>
    foreign.find((other) =>
      isSibling(record, other)
        ? (record.type === "CNAME") !== (other.type === "CNAME")
        : clashes(record.type, other) || (wantsAll && isAddressRecord(other)),
    ) ??
    othersAt(markName(claim.owner, task, record.type)).find(
      (other) => clashes("TXT", other) && !(other.type === "TXT" && isSibling(record, other)),
    );

  const conflict = records.map(conflictWith).find(Boolean);
  if (!conflict) return { records: records.map((record) => withTtlOf(foreign, record)), detail };
  const holds = (type: string): boolean => owned.records.some((own) => own.type === type);
  // A conflict on one of these blocks the whole name. An AAAA record alone must not replace a CNAME, for example,
  // because an AAAA alias may answer nothing.
  const isNeeded = ({ type }: DnsRecord): boolean => holds(type) || (type === "A" && !holds("AAAA"));
  return {
    records: records.filter(isNeeded).some(conflictWith) ? [] : records.filter((record) => !conflictWith(record)),
    detail: `is taken: ${describeConflict(conflict, task, lookup)}, and is left alone. Remove it, or use another host`,
  };
}

function describeConflict(conflict: DnsRecord, task: Task, lookup: Lookup): string {
  const { name, type } = conflict;
  if (type === "CNAME" && name !== task.host) return `its owner mark must go at ${name}, where a CNAME came first`;
  const mark = isAddressRecord(conflict) ? anyMarkOf(conflict, task, lookup) : marksIn(conflict)[0];
  return `the ${type} record at ${name} ${whose(mark, task)}`;
}

/** The owners whose mark names are looked up. For a weighted set, other owners' sets may use the default naming. */
export function namingsFor({ owner, peers = [], desired }: Task): Owner[] {
  const isWeighted = desired?.sets.some(({ setId }) => setId !== undefined);
  return [owner, ...peers, ...(isWeighted ? [{ ...owner, ...DEFAULT_NAMING }] : [])];
}

/**
 * Whether a cluster's weighted set may stand beside other owners' sets. A new set must be for the same namespace as
 * theirs. Otherwise any Ingress could take a share of any weighted name's traffic.
 */
function mayShare(task: Task, { owner, desired }: Claim, owned: Owned, others: DnsRecord[], lookup: Lookup): boolean {
  if (owner.weighted) return false;
  const isSibling = (other: DnsRecord): boolean => {
    const { resource = "" } = anyMarkOf(other, task, lookup) ?? {};
    const isRouting = resource.startsWith("ingress/") || GATEWAY_KINDS.test(resource);
    return isRouting && namespaceOf(resource) === namespaceOf(desired.resource);
  };
  return owned.records.length > 0 || others.filter(isAddressRecord).every(isSibling);
}

function isOwn(task: Task, { records }: Owned, lookup: Lookup): boolean {
  return records.some((record) => markOf(record, task.owner, task, lookup)?.owner === task.owner.id);
}

function anyMarkOf(record: DnsRecord, task: Task, lookup: Lookup): Mark | undefined {
  const namings = namingsFor(task);
  return namings.map((naming) => markOf(record, naming, task, lookup)).find(Boolean);
}

function whose(mark: Mark | undefined, { owner, peers = [] }: Task): string {
  if (!mark?.owner) return "belongs to someone else";
  const isOurId = [owner, ...peers].some(({ id }) => id === mark.owner);
  if (!isOurId) return `belongs to the owner "${mark.owner}"`;
  return mark.resource ? `is marked for ${mark.resource}` : "belongs to someone else";
}

function clashes(type: string, other: DnsRecord): boolean {
  return other.type === type || other.type === "CNAME" || type === "CNAME";
}

/** Route 53 requires one TTL for all weighted sets of a name and type. */
function withTtlOf(others: DnsRecord[], record: DnsRecord): DnsRecord {
  const ttl = others.find((other) => other.type === record.type && other.ttl !== undefined)?.ttl;
  return record.ttl === undefined || ttl === undefined ? record : { ...record, ttl };
}
