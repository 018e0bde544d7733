// Follows a change through the index, from what differs to all that is made from it.
import { isDeepStrictEqual } from "node:util";
import { CATCH_ALL, type Index, type IndexEntry, isKind, isServedKind, linkedTo } from "./index-entry.ts";
import { reservedIn } from "./indexed-build.ts";

/** Stands for the members of a list that is stored only as a number. */
const UNLISTED = "?";

/**
 * Compares the entries of a scope before and after its build. Returns the keys of the hosts and tables that may come out
 * differently and of the Ingresses whose Warnings may, some of which may be outside the scope. Returns undefined if
 * they are too many to be listed, or if the change reaches something that every host can fall through to.
 */
export function affectedBy(before: Index, after: Index): Set<string> | undefined {
  const keys = [...new Set([...before.keys(), ...after.keys()])];
  const from = (key: string, role: string): string[] => linkedTo(after.get(key), role) ?? [UNLISTED];
  const to = (key: string, role: string): string[] => [before, after].flatMap((it) => it.get(key)?.links?.[role] ?? []);
  const madeFrom = (key: string): string[] => {
    if (isKind("ingress", key)) return to(key, "serves");
    // A route's claim changes a host only by way of its owners, which have a digest of their own.
    if (isKind("route", key)) return to(key, "serves").filter((it) => isKind("table", it));
    if (isKind("table", key)) return from(key, "under");
    if (!isKind("host", key)) return from(key, "uses");
    // A new owner decides anew which of the host's Ingresses are served.
    const servers = before.get(key)?.digest === after.get(key)?.digest ? [] : from(key, "serves");
    return [...servers, ...from(key, "reads"), ...from(key, "under")];
  };

  const changed = new Set(keys.filter((key) => differs(key, before.get(key), after.get(key))));
  // A loop over a Set also visits what is added during it.
  for (const key of changed) for (const next of madeFrom(key)) changed.add(next);
  // These must be built again. Nothing else is made from them, unless that shows a certificate to differ.
  const listed = [...changed].flatMap((key) => [...to(key, "lists"), ...from(key, "lists")]);
  const affected = changed.union(new Set(listed));

  const hasNewLender = (key: string): boolean => {
    const lender = after.get(key)?.chosen;
    return lender !== before.get(key)?.chosen || changed.has(lender ?? "");
  };
  const reachesAll = changed.has(CATCH_ALL) || keys.some((key) => isKind("namespace", key) && hasNewLender(key));
  return reachesAll || affected.has(UNLISTED) ? undefined : affected;
}

function differs(key: string, was: IndexEntry | undefined, is: IndexEntry | undefined): boolean {
  if (was?.digest !== is?.digest || was?.certificate !== is?.certificate) return true;
  if (isServedKind(key)) return was?.refusal !== is?.refusal || !isDeepStrictEqual(was?.links, is?.links);
  return isKind("service", key) && !isDeepStrictEqual(reservedIn(was), reservedIn(is));
}
