export interface Alias {
  zoneId: string;
  target: string;
  evaluateHealth: boolean;
}

/** A record set. Names are in lower case and have no trailing dot. */
export interface DnsRecord {
  name: string;
  type: string;
  setId?: string;
  weight?: number;
  ttl?: number;
  values: string[];
  alias?: Alias;
  /** Route 53's other fields, such as a health check, which an exact DELETE must repeat. */
  extra?: object;
}

/** The record sets that a zone has at a name. */
export type Lookup = (name: string) => DnsRecord[];

export function lookupIn(records: DnsRecord[]): Lookup {
  const byName = Map.groupBy(records, (record) => record.name);
  return (name) => byName.get(name) ?? [];
}

export function isAddressRecord({ type }: DnsRecord): boolean {
  return type === "A" || type === "AAAA" || type === "CNAME";
}

/** A zone holds at most one record set for each slot. */
export function slotOf({ name, type, setId = "" }: DnsRecord): string {
  return `${name} ${type} ${setId}`;
}

function contentOf(record: DnsRecord): string {
  const { weight, ttl, values, alias, extra } = record;
  const aliased = alias && [alias.zoneId, alias.target, alias.evaluateHealth];
  return JSON.stringify([slotOf(record), weight, ttl, values.toSorted(), aliased, extra]);
}

/** Those of `records` that have no exact equal in `others`. */
export function difference(records: DnsRecord[], others: DnsRecord[]): DnsRecord[] {
  const known = new Set(others.map(contentOf));
  return records.filter((record) => !known.has(contentOf(record)));
}

export function areSame(records: DnsRecord[], others: DnsRecord[]): boolean {
  return records.length === others.length && difference(records, others).length === 0;
}

/** Such as `A 192.0.2.1 (TTL 300)`. */
export function describeRecord({ type, values, alias, ttl, setId, weight }: DnsRecord): string {
  const notes = [alias ? "alias" : `TTL ${ttl}`, ...(setId === undefined ? [] : [setId, `weight ${weight}`])];
  return `${type} ${alias?.target ?? values.join(" ")} (${notes.join(", ")})`;
}

/** Tells whether any of these records, as `describeRecord` gives them, has an address among its targets. */
export function leadingTo(described: string[]): (address: string) => boolean {
  return (address) => described.some((record) => record.split(" ").includes(address));
}

export interface Batch {
  deletes: DnsRecord[];
  creates: DnsRecord[];
}
