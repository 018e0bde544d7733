import { isIP } from "node:net";
import type { Backend, MissingBackend } from "../../model/backend.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import {
  DEFAULT_INTERNAL_ADDRESS,
  DEFAULT_RUN_DIRECTORY,
  LISTED_PODS,
  POD_ZONE,
  PODS_LINK,
  SLOTS,
} from "../../protocol/pods.ts";
import {
  always,
  type CaddyRoute,
  define,
  equals,
  fail,
  type Handler,
  type Mapping,
  type Matcher,
  not,
  setVars,
  subroute,
  when,
} from "./json.ts";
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
  proxy: object;
  /** Answers for a Service that has no usable pod. */
  unavailable?: Handler;
}

/** With one of two pods refusing, all of these tries fail for one request in two million. */
const RETRIES = 20;
/** No further try starts after this long. */
const RETRY_WINDOW = "12s";

/** Retries only a failed dial, after which the backend has seen nothing. */
const DIALS_ONLY = { retry_match: [{ not: [{}] }] };
/** For a proxy that depends on the sidecar. It retries for long enough that the sidecar's worker can be replaced. */
export const UNTIL_SIDECAR_RETURNS = { retries: 8, try_duration: "5s", try_interval: "200ms" };

/** The name of the backend's file in the sidecar's table, or empty if it has none. */
const STATE = "{http.vars.pods}";

/** The Service's own address, dialled when its pods are not. In format 1 it is the backend's key in the pod table. */
export function upstreamAddress({ type, address, port, targetPort }: Backend): string {
  const dialled = type === "headless" && typeof targetPort === "number" ? targetPort : port;
  return `${address.includes(":") ? `[${address}]` : address}:${dialled}`;
}

/** A headless Service has no address of its own to dial. */
export function upstreamKind({ type, address, viaService }: Backend): UpstreamKind {
  if (type === "externalName") return isIP(address) ? "direct" : "named";
  return type === "headless" || !viaService ? "pods" : "direct";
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
  const direct = { ...common, upstreams: [{ dial: `tcp/${ROW.address}` }], load_balancing: retries(2) };
  const others = { direct, named: remoteOnly(direct, options), missing: unavailable };
  if (kind !== "pods" && kind !== "inRow") return [always(others[kind])];
  const unusual = Object.entries(others).map(([via, handler]) => when(equals(ROW.via, via), handler));
  return [
    ...(kind === "inRow" ? [when(not(equals(ROW.via, "")), subroute(unusual))] : []),
    ...readState(kind === "inRow" ? ROW.backend : ROW.address),
    ...(selection ? [] : [when(inState("few"), { ...common, ...listedPods() })]),
    when(inState("few", "many"), { ...common, ...podsInDns(ROW.address, selection) }),
    when(inState("none"), unavailable),
    always(direct),
  ];
}

/** The states are those of the sidecar's table: see shared/protocol/pods.ts. */
function inState(...states: string[]): Matcher {
  return equals("{pods.state}", ...states);
}

/** Takes the backend's state from the row, or else from the sidecar's table. */
function readState(key: string): CaddyRoute[] {
  const find = (pattern: string): Matcher => ({
    file: { root: DEFAULT_RUN_DIRECTORY, try_files: [pattern], try_policy: "first_exist_fallback" },
  });
  // The second matcher clears the result of an earlier look-up.
  const lookUp = subroute([
    always(setVars({ backend: key })),
    when([find(`/${PODS_LINK}/{pods.folder}/*`), find("/")], setVars({ pods: "{pods.found}" })),
  ]);
  return [always(setVars({ pods: ROW.pods })), when(equals(STATE, ""), lookUp)];
}

/** Defines the placeholders that `proxyRoutes` reads, once for the whole server. Each is computed only when read. */
export function podPlaceholders(): CaddyRoute {
  const backend = "{http.vars.backend}";
  const folder = define("{pods.folder}", backend, [{ input_regexp: "^\\[(.*)\\](.*)", outputs: ["$1$2"] }], backend);
  const name: Mapping = { input_regexp: "^/[^/]*/[^/]*/([a-z].*)", outputs: ["$1"] };
  const found = define("{pods.found}", "{http.matchers.file.relative}", [name], "");
  const fields = {
    handler: "map",
    source: STATE,
    destinations: ["{pods.state}", "{pods.label}", "{pods.port}"],
    mappings: [
      // The common case comes first, because a search for plain text is faster.
      { input_regexp: "^few,", outputs: ["few", null, null] },
      { input_regexp: "^([a-z]+),?([^,]*),?([^,]*)", outputs: ["$1", "$2", "$3"] },
    ],
  };
  return always(folder, found, fields, slotTable());
}

const slots = Array.from({ length: SLOTS }, (_, slot) => `{pod.${slot}}`);

/** A proxy has a fixed number of upstreams, its slots. This fills them with the listed pods, each equally often. */
function slotTable(): Handler {
  const mappings = Array.from({ length: LISTED_PODS }, (_, index) => ({
    input_regexp: `^[^,]*,[^,]*,([^,]*)${",([^,]*)".repeat(index + 1)}$`,
    outputs: slots.map((_, slot) => `$${(slot % (index + 1)) + 2}:$1`),
  }));
  return { handler: "map", source: STATE, destinations: slots, mappings };
}

function listedPods(): object {
  return { upstreams: slots.map((slot) => ({ dial: `tcp/${slot}` })), load_balancing: retries(RETRIES) };
}

function podsInDns(address: string, selection: object | undefined): object {
  return {
    dynamic_upstreams: {
      source: "a",
      name: `{pods.label}.${POD_ZONE}`,
      port: "{pods.port}",
      refresh: "1s",
      resolver: { addresses: [`tcp/${DEFAULT_INTERNAL_ADDRESS}`] },
    },
    upstreams: [{ dial: `tcp/${address}` }],
    load_balancing: { ...retries(RETRIES), selection_policy: selection },
    // A cookie or a hash picks the same pod on every try, until that pod is marked as down.
    health_checks: selection && { passive: { fail_duration: "1s", max_fails: RETRIES / 2 } },
  };
}

function retries(count: number): object {
  return { retries: count, try_duration: RETRY_WINDOW, try_interval: "1ns", ...DIALS_ONLY };
}
