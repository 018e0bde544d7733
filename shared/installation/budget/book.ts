import { isDeepStrictEqual } from "node:util";
import { keptPart } from "../../translate/ingress/refusal.ts";
import type { Draft } from "../../translate/ingress/rules.ts";
import { Account, type Usage } from "./account.ts";
import type { LedgerEntry, Tally } from "./ledger.ts";
import { shutFor } from "./shut.ts";

/** A tenant could arrange for each round to make room for just one more Ingress. The next call goes on from there. */
const MOST_ROUNDS = 10;

/** Decides the entry of an Ingress or a route. `account` includes `stored`. */
export type Member = (stored: LedgerEntry | undefined, account: Account) => LedgerEntry;

/** One namespace's part of the ledger, while it is brought up to date. */
export class Book {
  /** The entries of the Ingresses in view. */
  readonly entries: Map<string, LedgerEntry>;
  readonly account = new Account();
  /** An Ingress that was refused whole has been admitted. */
  admittedLate = false;
  readonly #before: Usage;
  #isChanged = false;
  #isFreed = false;

  /** `total` is the namespace's stored tally. Leave it out if `stored` is complete: summing anew repairs a wrong one. */
  constructor(stored: Map<string, LedgerEntry>, total?: Tally) {
    this.entries = stored;
    for (const tally of total ? [total] : stored.values().map((entry) => entry.tally)) this.account.add(tally);
    this.#before = { ...this.account.usage };
  }

  /** Whether Ingresses that are out of view may be affected by what has changed. */
  get concernsOthers(): boolean {
    const [before, now] = [this.#before, this.account.usage];
    const waitingInView = [...this.entries.values()].filter(({ refusal }) => refusal).length;
    // A new profile or expression can make room too, since a refused Ingress may need the same one.
    const hasRoom = this.#isFreed || now.profiles > before.profiles || now.expressions > before.expressions;
    const mayShut = this.#isChanged || this.entries.values().some(({ tally }) => tally.unclosed);
    return (hasRoom && now.waiting > waitingInView) || (mayShut && before.unclosed + now.unclosed > 0);
  }

  /** `members` is oldest first. An entry that has no member is deleted. */
  update(members: Map<string, Member>): void {
    for (const key of this.entries.keys()) if (!members.has(key)) this.#set(key, undefined);
    const isNew = (key: string): number => Number(!this.entries.get(key)?.marks);
    const servedFirst = [...members].sort(([a], [b]) => isNew(a) - isNew(b));
    // One Ingress's shrinking can make room for another that was looked at before it.
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const changed = servedFirst.filter(([key, decide]) => {
        const old = this.entries.get(key);
        const entry = decide(old, this.account);
        return this.#set(key, old?.shut ? { ...entry, shut: old.shut } : entry);
      });
      if (changed.length === 0 || this.account.usage.waiting === 0) return;
    }
  }

  /** Needs all of the namespace's Ingresses. See shut.ts. */
  shutLeaks(drafts: Map<string, Draft>): void {
    const unclosed = [...drafts].flatMap(([key, draft]) => {
      const { tally, marks = "" } = this.entries.get(key) ?? {};
      return tally?.unclosed ? { draft, keeps: marks } : [];
    });
    const shutOf = unclosed.length > 0 ? shutFor(unclosed) : undefined;
    for (const [key, { shut: old, ...entry }] of this.entries) {
      const [draft, keeps] = [drafts.get(key), entry.marks];
      const shut = draft && keeps ? shutOf?.(entry.refusal ? keptPart(draft, { keeps }) : draft) : undefined;
      if (shut || old) this.entries.set(key, shut ? { ...entry, shut } : entry);
    }
  }

  /** Returns whether the entry changed. */
  #set(key: string, entry: LedgerEntry | undefined): boolean {
    const old = this.entries.get(key);
    if (isDeepStrictEqual(old, entry)) return false;
    const [before, after] = [old?.tally ?? {}, entry?.tally ?? {}];
    this.account.replace(before, after);
    this.#isChanged = true;
    this.admittedLate ||= old?.refusal !== undefined && !old.marks && entry !== undefined && !entry.refusal;
    this.#isFreed ||= Object.entries(before).some(([name, count]) => (after[name] ?? 0) < count);
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
    return true;
  }
}
