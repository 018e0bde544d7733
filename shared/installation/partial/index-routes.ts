// Brings the entries of the frame, of routes and of their tables up to date.
import { placesOf } from "../../translate/gateway/attach.ts";
import type { GatewayInputs } from "../../translate/gateway/inputs.ts";
import { settleKinds } from "../../translate/gateway/kinds.ts";
import { marksOnGateways } from "../../translate/gateway/results.ts";
import { routeKey } from "../budget/routes.ts";
import { frameDigest, linksOfRoute, routeDigests, tablesAbove } from "./gateway-links.ts";
import type { IndexDraft } from "./index-draft.ts";
import { countOf, FRAME, fingerprint, indexKey, isKind, type Links } from "./index-entry.ts";

export function indexRoutes(draft: IndexDraft, { frame, routes }: GatewayInputs): void {
  draft.set(FRAME, { digest: frameDigest(frame) });
  const links = new Map<string, Links>();
  for (const key of draft.keys().filter((it) => isKind("route", it))) {
    draft.set(key, { digest: undefined, refusal: undefined, warnings: undefined });
    links.set(key, {});
  }
  const digests = routeDigests(routes);
  for (const [at, settled] of settleKinds(routes).entries()) {
    const key = indexKey("route", routeKey(settled.object));
    // A route that lost a hostname to one of another kind keeps its links, since it gets that back when the other goes.
    const own = linksOfRoute(routes[at] ?? settled);
    for (const [gateway, marks] of marksOnGateways(settled, frame)) {
      for (const mark of marks) own[mark] = [...(own[mark] ?? []), indexKey("gateway", gateway)];
    }
    links.set(key, own);
    const isWhole = !settled.keeps && settled.parents.every(({ refusal }) => !refusal);
    const served = [
      placesOf(settled).length,
      settled.rules.map(({ matches }) => matches.length),
      settled.parents.map((it) => it.refusal?.reason),
    ];
    draft.set(key, { digest: digests.get(key), refusal: isWhole ? undefined : fingerprint(served) });
  }
  draft.link(links);
  const tables = draft.keys().filter((key) => isKind("table", key));
  draft.link(
    tables.map((key) => [key, { under: countOf(draft.get(key), "serves") > 0 ? tablesAbove(key, frame) : [] }]),
  );
}
