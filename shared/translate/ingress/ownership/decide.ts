import { compareText } from "../../../kube/objects.ts";
import { ANY_HOST } from "../../../model/model.ts";
import { type Guest, type Holding, HostOwners, type HostRecord, type Tenant } from "../../../model/owners.ts";
import { plainHost, wildcardOf, wwwTwinOf } from "../../../options/addresses.ts";
import { budgetOf, DEFAULT_BUDGET } from "../../../options/budget.ts";
import type { Options } from "../../../options/options.ts";
import { ALL } from "../../../options/ownership.ts";
import { isOverLimit, type ParsedIngress } from "../rules.ts";
import { claimedNames, routedNames, usedNames } from "./names.ts";

/** The names that an object asks a namespace to hold. */
export interface Claim {
  namespace: string;
  names: string[];
  sharesWith: string[];
  creationTimestamp?: string;
}

/**
 * Brings the record up to date with the served Ingresses and with other objects' claims, which both come oldest first.
 *
 * An owner whose absence is noticed only now keeps its hosts in this decision, whatever the grace period. So a caller
 * that has read only some of the Ingresses is never told that a recorded host is free.
 */
export function decideOwners(
  stored: HostRecord,
  ingresses: ParsedIngress[],
  options: Options,
  now: Date,
  others: Claim[] = [],
): HostOwners {
  const claims: (Claim & { parsed?: ParsedIngress })[] = [...ingresses.map(claimOf), ...others];
  if (others.length > 0) claims.sort((a, b) => compareText(a.creationTimestamp ?? "~", b.creationTimestamp ?? "~"));
  const decision = new Decision(ingresses, claims, options, now);
  const surplus = surplusOf(stored, options);
  for (const [name, holding] of stored) decision.review(name, holding, surplus.has(name));
  for (const [name, namespace] of Object.entries(options.hostOwners))
    decision.assign(name, namespace, stored.get(name));
  decision.endUnsharedHoldings();
  // Routed names are granted first: a rule gets the host's requests, so it beats an older `hostname` annotation.
  const ordered = sharersFirst(claims);
  for (const namesOf of [routedNames, claimedNames]) {
    for (const { namespace, names, parsed } of ordered) {
      for (const name of parsed ? namesOf(parsed) : names) {
        if (!parsed || !isUnservedAlias(name, parsed, decision.owners)) decision.grant(name, namespace);
      }
    }
  }
  return decision.owners;
}

function claimOf(parsed: ParsedIngress): Claim & { parsed: ParsedIngress } {
  const { object, ingress, sharesWith } = parsed;
  const { creationTimestamp } = ingress.metadata;
  return { namespace: object.namespace, names: keptNames(parsed), sharesWith, creationTimestamp, parsed };
}

/**
 * The unused names whose grace period ends early, the longest unused first. Otherwise a namespace could fill the record
 * by creating and deleting Ingresses.
 */
function surplusOf(stored: HostRecord, options: Options): Set<string> {
  const unused = [...stored].filter(([, { absentSince }]) => absentSince !== undefined);
  const surplus = [...Map.groupBy(unused, ([, { namespace }]) => namespace)].flatMap(([namespace, names]) => {
    const most = Math.max(budgetOf(options, namespace).hosts, DEFAULT_BUDGET.hosts);
    if (names.length <= most) return [];
    return names.sort(([a, x], [b, y]) => compareText(`${y.absentSince} ${b}`, `${x.absentSince} ${a}`)).slice(most);
  });
  return new Set(surplus.map(([name]) => name));
}

/** One `kubectl apply` creates Ingresses in the same second. Of those, any that share hosts go first, as owners. */
function sharersFirst<T extends Claim>(claims: T[]): T[] {
  const bySecond = Map.groupBy(claims, ({ creationTimestamp }) => creationTimestamp);
  const shares = ({ sharesWith }: Claim): number => Math.min(1, sharesWith.length);
  return [...bySecond.values()].flatMap((group) => group.sort((a, b) => shares(b) - shares(a)));
}

/** Whether `name` is an alias or `www.` twin of another namespace's host. It is not served, so it is not granted. */
function isUnservedAlias(name: string, { object, hosts, settings }: ParsedIngress, owners: HostOwners): boolean {
  if (hosts.includes(name)) return false;
  const twin = settings.wwwRedirect ? hosts.find((host) => wwwTwinOf(host) === name) : undefined;
  const original = settings.aliases.includes(name) ? hosts.find(Boolean) : twin;
  return original !== undefined && owners.ownerOf(original) !== object.namespace;
}

/** An Ingress that is over a limit gains no host, but keeps those that it has. */
export function keptNames(parsed: ParsedIngress): string[] {
  if (!isOverLimit(parsed)) return claimedNames(parsed);
  return (parsed.ingress.spec?.rules ?? []).map(({ host = "" }) => plainHost(host));
}

class Decision {
  readonly owners: HostOwners;
  readonly #record = new Map<string, Holding>();
  /** By name: the claims on it, oldest first. */
  readonly #askers = new Map<string, Claim[]>();
  readonly #ingresses: ParsedIngress[];
  readonly #options: Options;
  readonly #now: Date;
  #uses: Set<string> | undefined;

  constructor(ingresses: ParsedIngress[], claims: Claim[], options: Options, now: Date) {
    this.owners = new HostOwners(this.#record, options.sharedHosts);
    this.#ingresses = ingresses;
    this.#options = options;
    this.#now = now;
    for (const claim of claims) {
      for (const name of claim.names) this.#askers.set(name, [...(this.#askers.get(name) ?? []), claim]);
    }
  }

  /** Keeps a recorded holding. If its owner has been absent past the grace period, it passes to a guest or ends. */
  review(name: string, holding: Holding, isSurplus: boolean): void {
    if (this.#asks(name, holding.namespace) || !(isSurplus || this.#hasExpired(holding))) {
      this.#keep(name, holding);
      return;
    }
    const before = new HostOwners(new Map([[name, holding]]), this.#options.sharedHosts);
    const askers = new Set(this.#askers.get(name)?.map(({ namespace }) => namespace));
    const [successor, ...guests] = [...askers].filter((namespace) => before.admitsRules(name, namespace));
    const unconfirmed = guests.map((namespace) => ({ namespace }));
    if (successor) this.#keep(name, { namespace: successor, unconfirmed, lent: holding.lent });
  }

  /** Applies an entry of the option `hostOwners`. It overrides the stored owner, even for an unused name. */
  assign(name: string, namespace: string, stored: Holding | undefined): void {
    this.#keep(name, stored?.namespace === namespace ? { ...stored, lent: undefined } : { namespace });
  }

  /** Ends each `lent` holding whose namespace may no longer use the wildcard. If the wildcard is gone, it stays. */
  endUnsharedHoldings(): void {
    for (const [name, holding] of this.#record) {
      if (!holding.lent) continue;
      const wildcard = wildcardOf(name) ?? name;
      if (!this.#record.has(wildcard)) this.#record.set(name, { ...holding, lent: undefined });
      else if (!this.#mayTake(name, holding.namespace)) this.#record.delete(name);
    }
  }

  /** Gives a name that is not in the record to a namespace, unless another's wildcard holds it. */
  grant(name: string, namespace: string): void {
    if (this.#record.has(name) || !this.#mayTake(name, namespace)) return;
    const lent = (this.owners.ownerOf(name) ?? namespace) !== namespace;
    this.#keep(name, { namespace, lent: lent || undefined });
  }

  #mayTake(name: string, namespace: string): boolean {
    const wildcard = this.#record.get(wildcardOf(name) ?? name);
    if (!wildcard || wildcard.namespace === namespace) return true;
    return this.#isInvited(name, wildcard, namespace);
  }

  #keep(name: string, holding: Holding): void {
    const own = this.#askers.get(name)?.filter(({ namespace }) => namespace === holding.namespace) ?? [];
    const sharedWith = own.length > 0 ? [...new Set(own.flatMap((it) => it.sharesWith))].sort() : holding.sharedWith;
    const kept = { ...this.#seen(holding, own.length > 0), sharedWith: sharedWith?.length ? sharedWith : undefined };
    const unconfirmed = this.#stillUnconfirmed(name, kept);
    this.#record.set(name, { ...kept, unconfirmed: unconfirmed.length > 0 ? unconfirmed : undefined });
  }

  /** An entry for the host in `sharedHosts` confirms the namespaces that it lists, and removes the others. */
  #stillUnconfirmed(name: string, holding: Holding): Guest[] {
    if (!holding.unconfirmed || Object.hasOwn(this.#options.sharedHosts, name)) return [];
    return holding.unconfirmed
      .filter(({ namespace }) => !this.#isInvited(name, holding, namespace))
      .filter((guest) => this.#isUsing(name, guest.namespace) || !this.#hasExpired(guest))
      .map((guest) => this.#seen(guest, this.#isUsing(name, guest.namespace)));
  }

  #isInvited(name: string, holding: Holding, namespace: string): boolean {
    return this.owners.invitedTo(name, holding).some((invited) => invited === namespace || invited === ALL);
  }

  #asks(name: string, namespace: string): boolean {
    return this.#askers.get(name)?.some((claim) => claim.namespace === namespace) ?? false;
  }

  #isUsing(name: string, namespace: string): boolean {
    this.#uses ??= new Set(
      this.#ingresses.flatMap((it) => usedNames(it).map((used) => `${it.object.namespace} ${used}`)),
    );
    return [name, wildcardOf(name), ANY_HOST].some((used) => this.#uses?.has(`${namespace} ${used}`));
  }

  #seen<T extends Tenant>(tenant: T, present: boolean): T {
    return { ...tenant, absentSince: present ? undefined : (tenant.absentSince ?? this.#now.toISOString()) };
  }

  #hasExpired({ absentSince }: Tenant): boolean {
    const graceMs = this.#options.hostGraceSeconds * 1000;
    return absentSince !== undefined && this.#now.getTime() - Date.parse(absentSince) >= graceMs;
  }
}
