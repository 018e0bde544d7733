import {
  ChangeResourceRecordSetsCommand,
  GetChangeCommand,
  GetHostedZoneCommand,
  GetHostedZoneLimitCommand,
  ListResourceRecordSetsCommand,
  type ListResourceRecordSetsRequest,
  type ResourceRecordSet,
  type Route53Client,
  Route53ServiceException,
  type RRType,
} from "@aws-sdk/client-route-53";
import { messageOf } from "../../kube/errors.ts";
import { retry } from "../../runtime/retry.ts";
import { type Batch, type DnsRecord, type Lookup, lookupIn } from "../records.ts";
import { Superseded } from "../store/lease.ts";
import type { Zone } from "../zones.ts";

const PAGE_SIZE = 300;
/** Up to this many hosts are always read by name, so that the cost of one change does not depend on the zone's size. */
const FEW_HOSTS = 5;
/** Enough for the records that one name usually has, so that reading it takes one small call. */
const NAME_PAGE_SIZE = 10;
const ATTEMPTS = 4;
const PAUSES = { firstPauseMs: 100, longestPauseMs: 2000 };
const TIMEOUT_MS = 15_000;
const THROTTLING_ERRORS = ["Throttling", "ThrottlingException", "PriorRequestNotComplete"];

/** The account was still throttled at the time that the caller gave as `until`. Nothing was changed. */
export class Throttled extends Error {}

export interface Submitted {
  change?: string;
  refusal?: string;
}

/** Route 53, with retries for as long as the account is throttled. The SDK client must not retry by itself. */
export class Route53 {
  readonly #client: Route53Client;
  readonly #signal: AbortSignal;

  constructor(client: Route53Client, signal: AbortSignal) {
    this.#client = client;
    this.#signal = signal;
  }

  /** Describes the zones with these ids. Those in `known` cost no call. */
  async zones(ids: string[], known: Zone[]): Promise<Zone[]> {
    const zones: Zone[] = [];
    for (const id of ids) zones.push(known.find((zone) => zone.id === id) ?? (await this.#zone(id)));
    return zones;
  }

  async #zone(id: string): Promise<Zone> {
    const command = new GetHostedZoneCommand({ Id: id });
    const { HostedZone: zone } = await this.#call(id, (abortSignal) => this.#client.send(command, { abortSignal }));
    if (!zone?.Name) throw new Error(`Route 53 gave no name for zone ${id}`);
    return { id, name: plainName(zone.Name), private: zone.Config?.PrivateZone ?? false, size: 0, listedAt: 0 };
  }

  /** How many more record sets the zone's quota allows. */
  async room(id: string): Promise<number> {
    const command = new GetHostedZoneLimitCommand({ HostedZoneId: id, Type: "MAX_RRSETS_BY_ZONE" });
    const { Limit, Count = 0 } = await this.#call(id, (abortSignal) => this.#client.send(command, { abortSignal }));
    return Math.max((Limit?.Value ?? Infinity) - Count, 0);
  }

  /** The records at one name, or in the whole zone. A page that fails throws, so no result is ever partial. */
  async list(zoneId: string, name?: string): Promise<DnsRecord[]> {
    const records: DnsRecord[] = [];
    let from: Partial<ListResourceRecordSetsRequest> = name ? { StartRecordName: name, MaxItems: NAME_PAGE_SIZE } : {};
    for (;;) {
      const command = new ListResourceRecordSetsCommand({ HostedZoneId: zoneId, MaxItems: PAGE_SIZE, ...from });
      const page = await this.#call(zoneId, (abortSignal) => this.#client.send(command, { abortSignal }));
      records.push(...(page.ResourceRecordSets ?? []).map(fromWire).filter((record) => !name || record.name === name));
      if (!page.IsTruncated) return records;
      const { NextRecordName: next, NextRecordType: type, NextRecordIdentifier: setId } = page;
      if (!next) throw new Error(`Route 53 cut the listing of zone ${zoneId} short`);
      if (name && plainName(next) !== name) return records;
      from = { StartRecordName: next, StartRecordType: type, StartRecordIdentifier: setId };
    }
  }

  /** Reads the names that concern some `hosts` one by one, or lists the whole zone if that takes fewer calls. */
  async read(zone: Zone, names: Set<string>, hosts: number): Promise<Lookup> {
    if (hosts > FEW_HOSTS && names.size > zone.size / PAGE_SIZE) return lookupIn(await this.list(zone.id));
    const records = [];
    for (const name of names) records.push(...(await this.list(zone.id, name)));
    return lookupIn(records);
  }

  /** Applies a batch atomically. Returns Route 53's reason if it refuses. After `until` it may throw `Throttled`. */
  async change(zoneId: string, batch: Batch, until?: number): Promise<string | undefined> {
    return (await this.submit(zoneId, batch, until)).refusal;
  }

  /** The same, with the id of the change. */
  async submit(zoneId: string, { deletes, creates }: Batch, until?: number): Promise<Submitted> {
    const Changes = [
      ...deletes.map((record) => ({ Action: "DELETE" as const, ResourceRecordSet: toWire(record) })),
      ...creates.map((record) => ({ Action: "CREATE" as const, ResourceRecordSet: toWire(record) })),
    ];
    const command = new ChangeResourceRecordSetsCommand({ HostedZoneId: zoneId, ChangeBatch: { Changes } });
    const send = (abortSignal: AbortSignal): Promise<Submitted> =>
      this.#client.send(command, { abortSignal }).then(
        ({ ChangeInfo }) => ({ change: ChangeInfo?.Id?.replace("/change/", "") }),
        (error: Error) => ({ refusal: refusalOf(error) }),
      );
    return this.#call(zoneId, send, until);
  }

  /** Whether all of Route 53's servers have a change. */
  async isInSync(change: string): Promise<boolean> {
    const command = new GetChangeCommand({ Id: change });
    const send = (abortSignal: AbortSignal) => this.#client.send(command, { abortSignal });
    return (await this.#call(`of change ${change}`, send)).ChangeInfo?.Status === "INSYNC";
  }

  async #call<T>(zoneId: string, send: (abortSignal: AbortSignal) => Promise<T>, until = Infinity): Promise<T> {
    const signal = this.#signal;
    let faults = 0;
    // `retry` rejects once the signal has aborted, but the caller still needs the outcome of the last attempt.
    let last: { answer: T } | Error | undefined;
    const attempt = async (): Promise<T> => {
      try {
        last = { answer: await send(AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)])) };
        return last.answer;
      } catch (cause) {
        // Give up only if every attempt was throttled. After any other fault, the change may have been applied.
        const givesUp = isThrottling(cause) && faults === 0 && Date.now() >= until;
        last = new (givesUp ? Throttled : Error)(`Route 53, zone ${zoneId}: ${messageOf(cause)}`, { cause });
        throw cause;
      }
    };
    const when = (error: unknown): boolean =>
      isThrottling(error) ? !(last instanceof Throttled) : !isFinal(error) && ++faults < ATTEMPTS;
    return retry(attempt, { ...PAUSES, retries: Infinity, signal, when }).catch((error: unknown) => {
      if (last && "answer" in last) return last.answer;
      throw signal.reason instanceof Superseded && !(last instanceof Throttled) ? signal.reason : (last ?? error);
    });
  }
}

function isThrottling(error: unknown): boolean {
  return error instanceof Error && THROTTLING_ERRORS.includes(error.name);
}

function isFinal(error: unknown): boolean {
  return error instanceof Route53ServiceException && (error.$metadata.httpStatusCode ?? 500) < 500;
}

/** A refusal may also come as a bare list of messages with no code, which the SDK gives no name. */
function refusalOf(error: Error & { Messages?: { Message?: string | string[] } }): string {
  if (error.Messages?.Message) return [error.Messages.Message].flat().join("; ");
  if (error.name !== "InvalidChangeBatch" && error.name !== "InvalidInput") throw error;
  return error.message;
}

/** Route 53 lists `*` in octal. Other escapes stay, as no host of ours holds such a character. */
function plainName(name: string): string {
  return name.toLowerCase().replaceAll("\\052", "*").replace(/\.$/, "");
}

export function fromWire(set: ResourceRecordSet): DnsRecord {
  const { Name = "", Type = "", SetIdentifier, Weight, TTL, ResourceRecords = [], AliasTarget, ...others } = set;
  const extra = Object.entries(others).filter(([, value]) => value !== undefined);
  return {
    name: plainName(Name),
    type: Type,
    setId: SetIdentifier,
    weight: Weight,
    ttl: AliasTarget ? undefined : TTL,
    values: ResourceRecords.map(({ Value = "" }) => Value),
    alias: AliasTarget && {
      zoneId: AliasTarget.HostedZoneId ?? "",
      target: plainName(AliasTarget.DNSName ?? ""),
      evaluateHealth: AliasTarget.EvaluateTargetHealth ?? false,
    },
    extra: extra.length > 0 ? Object.fromEntries(extra) : undefined,
  };
}

export function toWire({ name, type, setId, weight, ttl, values, alias, extra }: DnsRecord): ResourceRecordSet {
  const data = alias
    ? { AliasTarget: { HostedZoneId: alias.zoneId, DNSName: alias.target, EvaluateTargetHealth: alias.evaluateHealth } }
    : { TTL: ttl, ResourceRecords: values.map((Value) => ({ Value })) };
  return { Name: name, Type: type as RRType, SetIdentifier: setId, Weight: weight, ...data, ...extra };
}
