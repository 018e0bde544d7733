// What becomes of each of a route's filters in an HTTPRoute.

import type { PathModifier, RouteFilter } from "../../../../shared/kube/gateway-rules.ts";
import { type Filter, type FilterType, filterOf, isGuard } from "../../../../shared/model/filters.ts";
import { coversHeader, type HeaderEdit, type ResponseHeaderEdit } from "../../../../shared/model/headers.ts";
import type { Route } from "../../../../shared/model/route.ts";
import { isHostName } from "../../../../shared/options/addresses.ts";
import { corsOf, modifierOf } from "./headers.ts";
import type { RouteNotes } from "./notes.ts";
import { pathChangeOf, redirectOf, strippedOf, textOf } from "./paths.ts";

export const CLOSED = "Its rules have no backend, and answer 500.";

/** What is lost with each filter that has no counterpart. */
const LOST: Partial<Record<FilterType, string>> = {
  answers: "An HTTPRoute gives no answers of its own, other than redirects.",
  clientCertificate:
    "A Gateway asks for client certificates on a whole port: give the host a Gateway of its own, with tls.frontend.",
  rateLimit: "Gateway API has no rate limits.",
  addresses: "Gateway API has no address lists.",
  authentication: "Gateway API has no authentication.",
  trustProxies: "Only the option trustedProxies applies to a Gateway.",
  skipLog: "Every request to a Gateway is logged alike.",
  bodyLimit: "Gateway API has no limit on a body's size.",
  hashAffinity: "Gateway API has no affinity. Requests go to any pod.",
  cookieAffinity: "Gateway API's standard channel has no session persistence. Requests go to any pod.",
  editResponse: "An HTTPRoute cannot edit a part of a Location or a cookie.",
  errorBackend: "An HTTPRoute has no backend for errors.",
  balancing: "Only the option loadBalancing applies to a Gateway.",
  compression: "Only the option compression applies to a Gateway.",
  tracing: "Only the tracing options apply to a Gateway.",
};

/** Undefined if the route must not be served: it would let more clients in, or send them to the wrong place. */
export function filtersOf(route: Route, notes: RouteNotes): RouteFilter[] | undefined {
  for (const filter of route.filters) {
    const lost = LOST[filter.type];
    if (lost && isGuard(filter)) notes.guard(filter, `${lost} ${CLOSED}`);
    else if (lost) notes.change(filter, lost);
  }
  if (route.closed) notes.guard(`path ${route.source.path}`, `It answers 503, because ${route.closed}. ${CLOSED}`);
  const cors = filterOf(route.filters, "cors");
  const [request, target] = [
    requestFilters(route, notes),
    redirectFilters(route, notes) ?? rewriteFilters(route, notes),
  ];
  const response = [...(cors ? corsOf(cors, notes) : []), ...responseFilters(route, notes)];
  if (route.closed || route.filters.some(isGuard) || !request || target === "closed") return undefined;
  return [...(route.backends.length > 0 ? request : []), ...target, ...response];
}

const isHost = ({ name }: HeaderEdit): boolean => coversHeader("Host", name);

function requestEdits({ filters }: Route): HeaderEdit[] {
  const reserved = filterOf(filters, "reserveHeaders")?.names ?? [];
  return [
    ...reserved.map((name): HeaderEdit => ({ action: "remove", name })),
    ...(filterOf(filters, "requestHeaders")?.edits ?? []),
    ...(filterOf(filters, "backendHeaders")?.edits ?? []),
  ];
}

const cannotEdit = (edits: HeaderEdit[]): string =>
  `A filter cannot edit ${edits.map(({ name }) => name).join(", ")}: it takes up to 16 whole names, with fixed values.`;

function requestFilters(route: Route, notes: RouteNotes): RouteFilter[] | undefined {
  const { modifier, lost } = modifierOf(
    requestEdits(route).filter((edit) => !isHost(edit)),
    true,
  );
  // The backend may trust a header that the edit was to replace or remove, and a client could now send it.
  const isOpen = lost.some(({ action, name }) => action !== "add" && !modifier?.remove?.includes(name));
  if (isOpen) notes.guard({ type: "backendHeaders" }, `${cannotEdit(lost)} ${CLOSED}`);
  else if (lost.length > 0) notes.change({ type: "backendHeaders" }, cannotEdit(lost));
  if (isOpen) return undefined;
  return modifier ? [{ type: "RequestHeaderModifier", requestHeaderModifier: modifier }] : [];
}

function responseFilters({ filters: all }: Route, notes: RouteNotes): RouteFilter[] {
  const about = { type: "responseHeaders" } as const;
  const { edits = [], variants = [] } = filterOf(all, "responseHeaders") ?? {};
  const hidden = (filterOf(all, "backendHeaders")?.hide ?? []).map((name): HeaderEdit => ({ action: "remove", name }));
  const wanted: ResponseHeaderEdit[] = [...hidden, ...(variants.at(-1)?.edits ?? []), ...edits];
  const { modifier, lost } = modifierOf(wanted, false);
  if (lost.length > 0) notes.guard(about, cannotEdit(lost));
  if (variants.length > 1) notes.guard(about, "A filter has no conditions, so the edits that have some are left out.");
  if (wanted.some(({ statuses }) => statuses)) notes.differs(about, "The headers are now edited whatever the status.");
  return modifier ? [{ type: "ResponseHeaderModifier", responseHeaderModifier: modifier }] : [];
}

function redirectFilters(route: Route, notes: RouteNotes): RouteFilter[] | "closed" | undefined {
  const rewrite = filterOf(route.filters, "rewrite");
  const { origin, path = [], query } = rewrite ?? {};
  const moved = origin && { status: 302, location: [...origin, ...path, ...(query ? ["?", ...query] : [])] };
  const redirect = filterOf(route.filters, "redirect") ?? moved;
  if (!redirect) return undefined;
  const requestRedirect = redirectOf(redirect, route);
  if (requestRedirect) return [{ type: "RequestRedirect", requestRedirect }];
  const can =
    "A redirect can have the status 301, 302, 303, 307 or 308, and a fixed scheme, host, port, and path or prefix.";
  notes.change({ type: moved ? "rewrite" : "redirect" }, `${can} ${CLOSED}`);
  return "closed";
}

function rewriteFilters(route: Route, notes: RouteNotes): RouteFilter[] | "closed" {
  const [first, second] = route.filters.filter(({ type }) => ["rewrite", "rewriteRules", "stripPrefix"].includes(type));
  const path = first ? changeBy(first, route) : "unchanged";
  if (first && (second || !path)) {
    notes.change(
      second ?? first,
      `A rewrite can only replace the whole path, or the prefix that its rule matches. ${CLOSED}`,
    );
    return "closed";
  }
  const edit = requestEdits(route).findLast(isHost);
  const host = edit?.action === "set" ? textOf(edit.value)?.toLowerCase() : undefined;
  const hostname = host && isHostName(host) ? host : undefined;
  if (edit && !hostname) {
    const about = { type: "backendHeaders", only: /vhost|set-/ } as const;
    notes.change(about, "A rewrite can only give a fixed host with no port, so the backend gets the client's Host.");
  }
  const urlRewrite = { hostname, path: path === "unchanged" ? undefined : path };
  return hostname || urlRewrite.path ? [{ type: "URLRewrite", urlRewrite }] : [];
}

function changeBy(filter: Filter, route: Route): PathModifier | "unchanged" | undefined {
  if (filter.type === "stripPrefix") return strippedOf(filter.prefix, route);
  if (filter.type !== "rewrite" || filter.query) return undefined;
  return filter.path ? pathChangeOf(filter.path, route) : "unchanged";
}
