// Holds each namespace to its budget, so that none can fill the config or Caddy, which all of them share. It is pure.
import { isDeepStrictEqual } from "node:util";
import { type KubeObject, keyOf } from "../../kube/objects.ts";
import type { Options } from "../../options/options.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import type { GatewayInputs } from "../../translate/gateway/inputs.ts";
import { draftOf } from "../../translate/ingress/parse.ts";
import type { Draft } from "../../translate/ingress/rules.ts";
import { oldestFirst, type ServedIngress } from "../../translate/ingress/selection.ts";
import { Book, type Member } from "./book.ts";
import { decide, wholeEntry } from "./decide.ts";
import { type Ledger, type LedgerEntry, namespaceOfKey } from "./ledger.ts";
import { decideRoute, isRouteKey, routeKey, routeWithEntry } from "./routes.ts";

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
  /** With only as much of each route as is served. */
  gateway?: GatewayInputs;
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

/**
 * The result does not depend on the order of `selected`. Once its changes are stored, another call finds none. Without
 * `gateway`, routes have not been looked at, and keep their entries for as long as Gateway API is served.
 */
export function admit(
  selected: ServedIngress[],
  options: Options,
  view: LedgerView,
  gateway?: GatewayInputs,
): Admission {
  const byNamespace = Map.groupBy(selected, (one) => namespaceOfKey(ledgerKeyOf(one)));
  const routesByNamespace = Map.groupBy(gateway?.routes ?? [], ({ object }) => object.namespace);
  const storedByNamespace = Map.groupBy(view.ledger, ([key]) => namespaceOfKey(key));
  const entries = new Map<string, LedgerEntry>();
  const needsWhole: string[] = [];
  for (const namespace of new Set([...byNamespace.keys(), ...routesByNamespace.keys(), ...storedByNamespace.keys()])) {
    const ingresses = (byNamespace.get(namespace) ?? []).sort((a, b) => oldestFirst(a.ingress, b.ingress));
    const drafts = new Map(ingresses.map((one) => [ledgerKeyOf(one), draftOf(one, options)]));
    const stored = new Map(storedByNamespace.get(namespace)?.filter(([key]) => key !== namespace));
    const isWhole = view.isWhole(namespace);
    const book = new Book(stored, isWhole ? undefined : (view.ledger.get(namespace)?.tally ?? {}));
    const routes = gateway && { frame: gateway.frame, routes: routesByNamespace.get(namespace) ?? [] };
    book.update(membersOf(drafts, routes, stored, options, view.inherits));
    if (isWhole) book.shutLeaks(drafts);
    else if (book.concernsOthers) needsWhole.push(namespace);
    for (const [key, entry] of book.entries) entries.set(key, entry);
    const total = totalOf(book, view.ledger.get(namespace));
    if (total) entries.set(namespace, total);
  }
  const served = selected.map((one) => withEntry(one, entries.get(ledgerKeyOf(one))));
  const routes = gateway?.routes.map((route) => routeWithEntry(route, entries.get(routeKey(route.object)))) ?? [];
  return { served, gateway: gateway && { ...gateway, routes }, changes: differences(view.ledger, entries), needsWhole };
}

/** One namespace's Ingresses and routes, oldest first. */
function membersOf(
  drafts: Map<string, Draft>,
  gateway: Pick<GatewayInputs, "frame" | "routes"> | undefined,
  stored: Ledger,
  options: Options,
  admitsAll = false,
): Map<string, Member> {
  const members: { key: string; source: KubeObject; member: Member }[] = [];
  for (const [key, draft] of drafts) {
    const member: Member = (old, account) => (admitsAll ? wholeEntry(draft) : decide(draft, old, account, options));
    members.push({ key, source: draft.parsed.ingress, member });
  }
  for (const route of gateway?.routes ?? []) {
    const context = { frame: gateway?.frame as Frame, options };
    const member: Member = (old, account) => decideRoute(route, old, account, context);
    members.push({ key: routeKey(route.object), source: route.source, member });
  }
  members.sort((a, b) => oldestFirst(a.source, b.source));
  const unread = gateway || !options.gatewayApi ? [] : [...stored].filter(([key]) => isRouteKey(key));
  return new Map([
    ...unread.map(([key, entry]): [string, Member] => [key, () => entry]),
    ...members.map(({ key, member }): [string, Member] => [key, member]),
  ]);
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
function withEntry({ ingress, nginx }: ServedIngress, entry: LedgerEntry | undefined): ServedIngress {
  const { refusal, marks = "", shut } = entry ?? {};
  return { ingress, nginx, ...(refusal && { refusal: { ...refusal, keeps: marks } }), ...(shut && { shut }) };
}
