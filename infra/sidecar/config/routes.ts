import { isDeepStrictEqual } from "node:util";
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import type { SecretUse } from "../../../shared/protocol/document.ts";
import { LOOKUP } from "../../../shared/protocol/hosts.ts";
import type { LimiterMarker } from "../../../shared/protocol/limits.ts";
import { localNamesIn, refusingLocal } from "../dns/external-names.ts";
import { formatAddress, limiterDirectory } from "../flags.ts";
import { askLimiter } from "../limits/question.ts";
import { throughExpiringLink } from "../pods/expiring-links.ts";
import { OWN_ROUTES } from "../rows/names.ts";
import { poolOf } from "../tls/trust-anchors.ts";
import { type Json, moduleOf, notAllowed, objectOf } from "./allowed-modules.ts";
import type { AssemblyContext } from "./context.ts";
import {
  type BackendTlsMarker,
  type BasicAuthMarker,
  backendTls,
  basicAuth,
  CLOSED,
  clientAuthority,
} from "./secret-handlers.ts";

/**
 * Each connection to a pod keeps its two buffers while it idles, and Go's are 4 KiB each. These hold the usual headers,
 * or about one packet. Large bodies bypass them.
 */
const BUFFERS = { read_buffer_size: 1024, write_buffer_size: 1536 };

/** Copies the published server's routes, refusing what is not allowed and filling in what only the pod knows. */
export class RouteFiller {
  readonly #uses: SecretUse[];
  readonly #context: AssemblyContext;
  readonly #authorities: string;
  #localNames: string[] | undefined;

  /** `authorities` are those of a `PortProfile`. */
  constructor(uses: SecretUse[], context: AssemblyContext, authorities = "") {
    this.#authorities = authorities;
    this.#uses = uses;
    this.#context = context;
  }

  server(value: unknown): Json {
    const server = objectOf("server", value);
    each(server.listener_wrappers, (wrapper) => moduleOf("wrapper", wrapper));
    if (server.trusted_proxies) moduleOf("source", server.trusted_proxies);
    const named = Object.entries(server.named_routes ?? {}).map(([name, route]) => [name, this.#route(route)]);
    const errors = server.errors && this.#withRoutes(objectOf("errors", server.errors));
    const routes = each(server.routes, (route) => (isMarker(route) ? route : this.#route(route))) ?? [];
    return { ...server, routes, errors, named_routes: Object.fromEntries(named) };
  }

  routes(list: unknown): Json[] | undefined {
    return each(list, (route) => this.#route(route));
  }

  #withRoutes(holder: Json): Json {
    const errors = holder.errors && this.#withRoutes(objectOf("errors", holder.errors));
    return { ...holder, routes: this.routes(holder.routes), errors };
  }

  #route(value: unknown): Json {
    const route = objectOf("route", value);
    return { ...route, match: this.#matchers(route.match), handle: each(route.handle, (one) => this.#handler(one)) };
  }

  #matchers(sets: unknown): Json[] | undefined {
    return each(sets, (value) => {
      const set = objectOf("matcher", value);
      const file = set.file === undefined ? undefined : this.#file(objectOf("file", set.file));
      return { ...set, not: this.#matchers(set.not), file };
    });
  }

  #file(matcher: Json): Json {
    const patterns = each(matcher.try_files, (pattern) => throughExpiringLink(String(pattern)));
    return { ...matcher, try_files: patterns, root: this.#context.layout.runDirectory };
  }

  #handler(value: unknown): object {
    switch ((value as Json | null)?.handler) {
      case "subroute":
        return this.#withRoutes(objectOf("subroute", value));
      case "reverse_proxy":
        return this.#proxy(objectOf("reverse_proxy", value));
      case "intercept":
        return { handler: "intercept", handle_response: this.#responseHandlers(objectOf("intercept", value)) };
      case "invoke":
        return invocation(objectOf("invoke", value));
      case "map":
        return withoutEmptyMappings(value as Json);
      case "forecaddie_basic_auth":
        return basicAuth(value as BasicAuthMarker, this.#uses, this.#context);
      case "forecaddie_client_ca":
        return clientAuthority((value as { secret: ObjectKey }).secret, this.#context);
      case "forecaddie_rate_limit":
        return askLimiter(limiterMarker(objectOf("rate_limit", value)), limiterDirectory(this.#context.layout));
      default:
        return moduleOf("handler", value);
    }
  }

  #proxy(proxy: Json): object {
    const dials = each(proxy.upstreams, (upstream) => {
      const dial = String(objectOf("upstream", upstream).dial);
      // Caddy reads the network after it has expanded placeholders. Without a literal prefix, it could become `unix/`.
      if (!dial.startsWith("tcp/")) throw notAllowed(`an upstream "${dial}" that does not start with "tcp/"`);
      return dial;
    });
    if (proxy.health_checks) objectOf("health_checks", proxy.health_checks);
    const written = proxy.transport ? moduleOf("protocol", objectOf("transport", proxy.transport)) : undefined;
    const transport = written && this.#transport(written);
    if (written && !transport) return CLOSED;
    const dynamic =
      proxy.dynamic_upstreams && moduleOf("source", objectOf("dynamic_upstreams", proxy.dynamic_upstreams));
    const filled = {
      ...proxy,
      handler: "reverse_proxy",
      transport,
      dynamic_upstreams: dynamic ? { ...dynamic, resolver: this.#resolver } : undefined,
      load_balancing: proxy.load_balancing && this.#balancing(objectOf("load_balancing", proxy.load_balancing)),
      handle_response: this.#responseHandlers(proxy),
    };
    if (!written?.forecaddie_remote_only) return filled;
    this.#localNames ??= localNamesIn(this.#context.layout.hostsFile);
    return refusingLocal(filled, dials?.[0] ?? "", this.#localNames);
  }

  #responseHandlers({ handle_response }: Json): Json[] | undefined {
    return each(handle_response, (one) => this.#withRoutes(objectOf("handle_response", one)));
  }

  /** The sidecar's DNS server. */
  get #resolver(): Json {
    return { addresses: [`tcp/${formatAddress(this.#context.layout.internal)}`] };
  }

  #transport({ forecaddie_remote_only: remoteOnly, ...rest }: Json): Json | undefined {
    const transport: Json = { ...rest, ...BUFFERS, resolver: remoteOnly ? this.#resolver : undefined };
    if (!transport.tls) return transport;
    const { forecaddie_secret: marker, forecaddie_authorities: isChecked, ...tls } = objectOf("tls", transport.tls);
    const ca = isChecked ? poolOf(this.#authorities, this.#context) : undefined;
    if (isChecked && !ca) return undefined;
    const supplied = marker ? backendTls(marker as BackendTlsMarker, this.#uses, this.#context) : {};
    return supplied && { ...transport, tls: { ...tls, ...supplied, ...(ca && { ca }) } };
  }

  #balancing(balancing: Json): Json {
    for (let policy = balancing.selection_policy; policy; policy = moduleOf("policy", policy).fallback);
    return { ...balancing, retry_match: this.#matchers(balancing.retry_match) };
  }
}

/** The routes that with-rows.ts replaces. In format 1 they stay, and Caddy refuses them. */
function isMarker(route: unknown): boolean {
  return [LOOKUP.findRow, LOOKUP.runProfile].some((handler) => isDeepStrictEqual(route, { handle: [{ handler }] }));
}

/** The look-up's own routes trust their variables, so a published config must not call them with its own. */
function invocation(handler: Json): Json {
  if (String(handler.name).startsWith(OWN_ROUTES)) throw notAllowed(`a call of the route "${handler.name}"`);
  return handler;
}

function limiterMarker(marker: Json): LimiterMarker {
  if (typeof marker.queue !== "string" || typeof marker.limits !== "string") throw notAllowed("an incomplete limit");
  return marker as LimiterMarker;
}

/** Caddy ignores a mapping that has no output, but it still spends time on loading it. */
function withoutEmptyMappings(map: Json): Json {
  const mappings = each(map.mappings, (mapping) => mapping as { outputs?: unknown[] });
  return { ...map, mappings: mappings?.filter(({ outputs }) => outputs?.some((output) => output !== null) ?? true) };
}

function each<T>(list: unknown, visit: (item: unknown) => T): T[] | undefined {
  if (list === undefined || list === null) return undefined;
  if (!Array.isArray(list)) throw notAllowed("something other than a list where one belongs");
  return list.map(visit);
}
