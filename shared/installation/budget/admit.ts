// Holds each namespace to its budget, so that none can fill the config or Caddy, which all of them share. It is pure.
import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../kube/objects.ts";
import type { Options } from "../../options/options.ts";
import { draftOf } from "../../translate/ingress/parse.ts";
import { oldestFirst, type ServedIngress } from "../../translate/ingress/selection.ts";
import { Book } from "./book.ts";
import { type Ledger, type LedgerEntry, namespaceOfKey } from "./ledger.ts";

export interface LedgerView {
  /**
   * The stored entries of the Ingresses that were looked at, and of their namespaces. An Ingress that has an entry here,
   * and is not among the selected ones, is taken to be gone.
   */
  ledger: Ledger;
  /** Whether all of this namespace's Ingresses, and all of their entries, are in view. */
  isWhole(namespace: string): boolean;
  /** Admits all. Set it while the published config is in format 1, which was made with no budgets. */
  inherits?: boolean;
}

export interface Admission {
  /** The selected Ingresses in their order, each with its `refusal` and `shut`, which parsing then applies. */
  served: ServedIngress[];
  /** The entries to store, or with undefined to delete. An Ingress whose entry changed must be built again. */
  changes: Map<string, LedgerEntry | undefined>;
  /** Namespaces in which Ingresses out of view may be affected. Do not act on this result: look at all of them. */
  needsWhole: string[];
}

/** The view of a new installation. */
export const NO_LEDGER: LedgerView = { ledger: new Map(), isWhole: () => true };

export function ledgerKeyOf({ ingress: { metadata } }: ServedIngress): string {
  return keyOf({ namespace: metadata.namespace ?? "default", name: metadata.name });
}

/** The result does not depend on the order of `selected`. Once its changes are stored, another call finds none. */
export function admit(selected: ServedIngress[], options: Options, view: LedgerView): Admission {
  const byNamespace = Map.groupBy(selected, (one) => namespaceOfKey(ledgerKeyOf(one)));
  const storedByNamespace = Map.groupBy(view.ledger, ([key]) => namespaceOfKey(key));
  const entries = new Map<string, LedgerEntry>();
  const needsWhole: string[] = [];
  for (const namespace of new Set([...byNamespace.keys(), ...storedByNamespace.keys()])) {
    const members = (byNamespace.get(namespace) ?? []).sort((a, b) => oldestFirst(a.ingress, b.ingress));
    const drafts = new Map(members.map((one) => [ledgerKeyOf(one), draftOf(one, options)]));
    const stored = new Map(storedByNamespace.get(namespace)?.filter(([key]) => key !== namespace));
    const isWhole = view.isWhole(namespace);
    const book = new Book(stored, isWhole ? undefined : (view.ledger.get(namespace)?.tally ?? {}));
    book.update(drafts, options, view.inherits ?? false);
    if (isWhole) book.shutLeaks(drafts);
    else if (book.concernsOthers) needsWhole.push(namespace);
    for (const [key, entry] of book.entries) entries.set(key, entry);
    const total = totalOf(book, view.ledger.get(namespace));
    if (total) entries.set(namespace, total);
  }
  const served = selected.map((one) => withEntry(one, entries.get(ledgerKeyOf(one))));
  return { served, changes: differences(view.ledger, entries), needsWhole };
}

/** The namespace's entry. It has none once it has no Ingress. */
function totalOf({ account: { tally }, admittedLate }: Book, stored: LedgerEntry | undefined): LedgerEntry | undefined {
  if (Object.keys(tally).length === 0) return undefined;
  if (admittedLate) return { tally, admittedLate };
  return isDeepStrictEqual(tally, stored?.tally) ? stored : { tally };
}

function differences(before: Ledger, after: Ledger): Admission["changes"] {
  const keys = new Set([...before.keys(), ...after.keys()]).values();
  const changed = keys.filter((key) => !isDeepStrictEqual(before.get(key), after.get(key)));
  return new Map(changed.map((key) => [key, after.get(key)]));
}

/** An Ingress as its entry says that it is served. */
export function withEntry({ ingress, nginx }: ServedIngress, entry: LedgerEntry | undefined): ServedIngress {
  const { refusal, marks = "", shut } = entry ?? {};
  return { ingress, nginx, ...(refusal && { refusal: { ...refusal, keeps: marks } }), ...(shut && { shut }) };
}
