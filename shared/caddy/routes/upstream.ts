import { isIP } from "node:net";
import type { Backend, MissingBackend } from "../../model/backend.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import type { ServicePort } from "../../protocol/hosts.ts";
import { always, type CaddyRoute, equals, fail, type Handler, setVars, subroute, when } from "./json.ts";
import { A_LISTED_POD, choicePlaceholders, listedPods, podsInDns } from "./pod-choice.ts";
import { inState, isStale, readState, statePlaceholders } from "./pod-state.ts";
import { ROW } from "./row.ts";
import type { RowData } from "./row-data.ts";

/** `pods` balances over pods, `direct` dials the Service's address, and `named` dials a name that must be resolved. */
export type UpstreamKind = "pods" | "direct" | "named";

/** All that a profile may know of a backend. In format 2 it knows nothing, so a Service's change needs no reload. */
export interface Reach {
  kind: UpstreamKind | "missing" | "inRow";
  h2c?: boolean | "inRow";
}

export function reachOf(backend: Backend | MissingBackend | undefined, { inTable }: RowData): Reach {
  if (!inTable) return { kind: "inRow", h2c: "inRow" };
  return !backend || "why" in backend ? { kind: "missing" } : { kind: upstreamKind(backend), h2c: backend.h2c };
}

export interface ProxySettings {
  kind: Reach["kind"];
  /** A Caddy selection policy. By default, a pod is picked at random. */
  selection?: object;
  /** Further keys of the `reverse_proxy` handler. */
  proxy: Record<string, unknown> & { transport?: object };
  /** Answers for a Service that has no usable pod. */
  unavailable?: Handler;
  /** Replaces `RETRY_SECONDS`. */
  retrySeconds?: number;
}

/** Enough to find the one pod that accepts, when a rollout has just stopped the others. */
const RETRIES = 20;
/** No further try starts after this long, or after two dials have timed out if that is later. */
const RETRY_SECONDS = 12;

/** Retries only a failed dial, after which the backend has seen nothing. */
const DIALS_ONLY = { retry_match: [{ not: [{}] }] };
/** For a proxy that depends on the sidecar. It retries for long enough that the sidecar's worker can be replaced. */
export const UNTIL_SIDECAR_RETURNS = { retries: 8, try_duration: "5s", try_interval: "200ms" };

/** The Service's own address, dialled when its pods are not. In format 1 it is the backend's key in the pod table. */
export function upstreamAddress({ type, address, port, targetPort }: Backend): string {
  const dialled = type !== "clusterIP" && typeof targetPort === "number" ? targetPort : port;
  return `${address.includes(":") ? `[${address}]` : address}:${dialled}`;
}

/** A headless Service has no address of its own to dial. */
export function upstreamKind({ type, address, viaService }: Backend): UpstreamKind {
  if (type === "externalName") return isIP(address) ? "direct" : "named";
  return type === "headless" || !viaService ? "pods" : "direct";
}

/** The backend as the sidecar is told of it. An ExternalName has no pods, and no address that it could lose. */
export function servicePortOf(backend: Backend): ServicePort | undefined {
  if (backend.type === "externalName") return undefined;
  const { namespace, service, port, portName, byName } = backend;
  const direct = upstreamKind(backend) !== "pods" && ({ direct: true } as const);
  return {
    namespace,
    service,
    port,
    portName,
    ...(byName && { byName }),
    address: upstreamAddress(backend),
    ...direct,
  };
}

/** Makes a proxy resolve names in the sidecar, which drops local addresses: infra/sidecar/dns/external-names.ts. */
export function remoteOnly(proxy: Handler & { transport: object }, options: Options): Handler {
  if (options.allowLocalBackends || awaitsUpgrade(options)) return proxy;
  return {
    ...proxy,
    transport: { ...proxy.transport, forecaddie_remote_only: true },
    load_balancing: { ...DIALS_ONLY, ...UNTIL_SIDECAR_RETURNS },
  };
}

/** Routes that end in proxying the request to the backend. */
export function proxyRoutes(settings: ProxySettings, options: Options): CaddyRoute[] {
  const { kind, selection, proxy, unavailable = fail(503) } = settings;
  // Caddy closes an old config's idle connections only if the transport is spelt out.
  const common = {
    handler: "reverse_proxy",
    transport: { protocol: "http" },
    stream_close_delay: options.streamCloseDelay,
    ...proxy,
  };
  const retries = (count: number): object => retriesOf(count, proxy.transport ?? {}, settings.retrySeconds);
  const direct = { ...common, upstreams: [{ dial: `tcp/${ROW.address}` }], load_balancing: retries(2) };
  const others = { direct, named: remoteOnly(direct, options), missing: unavailable };
  if (kind !== "pods" && kind !== "inRow") return [always(others[kind])];
  const format = formatOf(options);
  const unusual = Object.entries(others).map(([via, handler]) => when(equals(ROW.via, via), handler));
  const overPods = (upstreams: object): Handler => {
    return { ...common, ...upstreams, load_balancing: { ...retries(RETRIES), selection_policy: selection } };
  };
  const inDns = (fallback: string): Handler => overPods(podsInDns(fallback, selection, format));
  // The sidecar may die between giving the state and answering the query. Nothing can listen on port 0.
  const withSafeFallback = [
    always(setVars({ fallback: ROW.address })),
    when(isStale(ROW.backend), setVars({ fallback: "127.0.0.1:0" })),
    always(inDns("{http.vars.fallback}")),
  ];
  return [
    ...(kind === "inRow" ? [when(equals(ROW.backend, ""), subroute(unusual))] : []),
    ...readState(kind === "inRow" ? ROW.backend : ROW.address, ROW.pods, format),
    ...(selection ? [] : [when(inState("few"), overPods(listedPods(format)))]),
    when(inState("few", "many"), format === 1 ? inDns(ROW.address) : subroute(withSafeFallback)),
    when(inState("none"), unavailable),
    always(direct),
  ];
}

/** The address that `checkAddress` sets. */
export const CHECKED_ADDRESS = "{http.vars.checked}";

/** Finds where a Service that is dialled directly is now, given its published address. If it is gone, answers 503. */
export function checkAddress(address: string, key: string): CaddyRoute[] {
  return [
    ...readState(key, "", 2),
    when(inState("none", "many"), fail(503)),
    always(setVars({ checked: address })),
    when(inState("few"), setVars({ checked: A_LISTED_POD })),
  ];
}

/** Defines the placeholders that these routes read, once for the whole server. Each is computed only when read. */
export function podPlaceholders(options: Options): CaddyRoute {
  return always(...statePlaceholders(), ...choicePlaceholders(formatOf(options)));
}

function formatOf(options: Options): 1 | 2 {
  return awaitsUpgrade(options) ? 1 : 2;
}

function retriesOf(count: number, { dial_timeout = "0s" }: { dial_timeout?: string }, limit?: number): object {
  const seconds = limit ?? Math.max(RETRY_SECONDS, 2 * Number.parseFloat(dial_timeout));
  return { retries: count, try_duration: `${seconds}s`, try_interval: "1ns", ...DIALS_ONLY };
}
