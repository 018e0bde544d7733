// Which of the records at a name an owner may change.
import { namespaceOf } from "../../model/dns.ts";
import { type DnsRecord, isAddressRecord, type Lookup } from "../records.ts";
import type { Task } from "../task.ts";
import { type Mark, markNames, markOf, marksIn, type Owner, parseMark } from "./marks.ts";

export interface Owned {
  records: DnsRecord[];
  /** The TXT sets that hold our marks, perhaps among other values. */
  marks: DnsRecord[];
  /** Those TXT sets without our marks. These values must survive when the marks are removed. */
  foreignValues: DnsRecord[];
  isOurs(value: string): boolean;
}

/** An owner id taken over from external-dns may also mark the records of Services and other kinds. */
const OUR_KINDS = /^ingress(dnsrecord)?\//;
export const GATEWAY_KINDS = /^(httproute|grpcroute|gateway|listenerset)\//;

export function ownedAt(task: Task, owners: Owner[], lookup: Lookup): Owned {
  const isBy = (owner: Owner, set: DnsRecord, mark: Mark | undefined): boolean =>
    mark !== undefined && isMarkOf(task, owner, mark) && mayHold(task, owner, set);
  const records = lookup(task.host)
    .filter(isAddressRecord)
    .filter((record) => owners.some((owner) => isBy(owner, record, markOf(record, owner, task, lookup))));
  const found = owners.flatMap((owner) =>
    markNames(owner, task)
      .flatMap(lookup)
      .filter((set) => marksIn(set).some((mark) => isBy(owner, set, mark))),
  );
  const marks = [...new Set(found)];
  const isOurs = (value: string): boolean => {
    const mark = parseMark(value);
    return mark !== undefined && owners.some((owner) => isMarkOf(task, owner, mark));
  };
  const foreignValues = marks
    .map((set) => ({ ...set, values: set.values.filter((value) => !isOurs(value)) }))
    .filter(({ values }) => values.length > 0);
  return { records, marks, foreignValues, isOurs };
}

/** Another owner's record counts only if its mark names the namespace that now wants the host. */
function isMarkOf(task: Task, owner: Owner, { owner: id, resource }: Mark): boolean {
  if (id !== owner.id) return false;
  if (!resource) return true;
  const isOurKind = OUR_KINDS.test(resource) || (!task.leavesRoutes && GATEWAY_KINDS.test(resource));
  return isOurKind && (owner === task.owner || namespaceOf(resource) === namespaceOf(task.desired?.resource));
}

function mayHold({ owner: own, asked, desired }: Task, owner: Owner, { setId, weight }: DnsRecord): boolean {
  const isWeighted = weight !== undefined;
  // A set with another routing policy, such as latency, is never ours.
  if (!isWeighted && (owner.weighted || setId !== undefined)) return false;
  if (!asked || owner !== own || asked.includes(setId ?? "")) return true;
  return desired?.sets.some((set) => !isWeighted || set.setId === setId) ?? false;
}
