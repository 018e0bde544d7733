// The entries of the further ports, and of the hosts on them. Each depends on no other.
import { LRUCache } from "lru-cache";
import { keyOf } from "../../kube/objects.ts";
import {
  filtersFault,
  type ListenerBackend,
  type ListenerFilter,
  type ListenerRoute,
} from "../../model/listener-routes.ts";
import type { ListenerHost } from "../../model/listeners.ts";
import type { Model } from "../../model/model.ts";
import type { Options } from "../../options/options.ts";
import type { SecretUse } from "../../protocol/document.ts";
import {
  type HostEntry,
  idOf,
  type Part,
  type Parts,
  type Row,
  type ServicePort,
  SHARE_DIGITS,
} from "../../protocol/hosts.ts";
import { portKey, scopedKey } from "../../protocol/ports.ts";
import { formatRow, NO_COLUMNS } from "../routes/row.ts";
import { servicePortOf, upstreamAddress, upstreamKind } from "../routes/upstream.ts";
import { namesOf } from "../routes/write-row.ts";
import { conditionsOf } from "./conditions.ts";
import { corsValue } from "./cors.ts";
import { linesOf } from "./header-changes.ts";
import { pathValue } from "./path-change.ts";
import { type Connection, portProfile } from "./profile.ts";
import { redirectValue } from "./redirect.ts";
import { portOptions } from "./server.ts";
import { valuesOf } from "./values.ts";

export function* portEntries(model: Model, options: Options): Generator<[string, HostEntry]> {
  for (const { podPort, ...port } of model.ports ?? []) yield [portKey(podPort), { port: published(port) }];
  const optionsId = model.listenerHosts?.length ? idOf(options) : "";
  for (const host of model.listenerHosts ?? [])
    yield [scopedKey(host.host, host.podPort), new EntryWriter(host.podPort, options, optionsId).entryOf(host)];
}

/** Drops undefined fields, so that a value equals its published form. */
function published<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** With no `podPort`, it is the profile that every port has. */
export function profilePart(connection: Connection, options: Options, podPort?: number): { id: string; part: Part } {
  const part = published({ portProfile: { ...portProfile(connection, portOptions(options)), podPort } });
  return { id: idOf(part), part };
}

/** Rendering a profile takes far longer than a row, and a warm function meets the same ones again. */
const profiles = new LRUCache<string, { id: string; part: Part }>({ max: 500 });

/** Writes one host's rows, and gathers what they refer to. */
class EntryWriter {
  readonly #parts: Parts = {};
  readonly #backends: Record<string, ServicePort> = {};
  readonly #secretUses = new Map<string, SecretUse>();
  readonly #podPort: number;
  readonly #options: Options;
  readonly #optionsId: string;

  constructor(podPort: number, options: Options, optionsId: string) {
    this.#podPort = podPort;
    this.#options = options;
    this.#optionsId = optionsId;
  }

  entryOf({ routes, certificate }: ListenerHost): HostEntry {
    const entry: HostEntry = { rows: routes.map((route) => this.#rowOf(route)) };
    if (Object.keys(this.#parts).length > 0) entry.parts = this.#parts;
    if (Object.keys(this.#backends).length > 0) entry.backends = this.#backends;
    if (this.#secretUses.size > 0) entry.secretUses = [...this.#secretUses.values()];
    if (certificate) entry.certificate = { ingress: published(certificate.object), source: "acme" };
    return entry;
  }

  #rowOf(route: ListenerRoute): Row {
    const { type, value } = route.match.path;
    const conditions = conditionsOf(route.match);
    const answersItself = route.closed || route.filters.some((filter) => filter.type === "redirect");
    const [first, ...others] = answersItself ? [] : route.backends.filter(({ weight }) => weight > 0);
    const row: Row = { type, path: value, text: this.#textOf(route, first) };
    if (conditions.length > 0) row.conditions = conditions;
    if (!first || others.length === 0) return row;
    const total = others.reduce((sum, { weight }) => sum + weight, first.weight);
    let before = first.weight;
    row.shares = others.map((backend) => {
      const from = Math.floor((before / total) * 16 ** SHARE_DIGITS);
      before += backend.weight;
      return { from: from.toString(16).padStart(SHARE_DIGITS, "0"), text: this.#textOf(route, backend) };
    });
    return row;
  }

  /** The row for the requests that go to one backend, or to none. */
  #textOf(route: ListenerRoute, chosen: ListenerBackend | undefined): string {
    const given = [...route.filters, ...(chosen?.filters ?? [])];
    const isClosed = Boolean(route.closed || filtersFault(given));
    const filters = isClosed ? [] : given;
    const all = <T extends ListenerFilter["type"]>(type: T) =>
      filters.filter((filter): filter is Extract<ListenerFilter, { type: T }> => filter.type === type);
    const redirect = all("redirect").at(-1);
    const values = valuesOf({
      answer_edits: linesOf(all("responseHeaders")).reverse().join(""),
      cors: corsValue(all("cors").at(-1)),
      path_change: pathValue((redirect ?? all("rewrite").at(-1))?.path, route.match),
      redirect: redirectValue(redirect),
      request_edits: linesOf(all("requestHeaders")).join(""),
    });
    const { kind } = route.source.object;
    const names = namesOf(route.source, chosen?.backend);
    const columns = {
      ...NO_COLUMNS,
      ...names,
      ingress: `${kind}:${names.ingress}`,
      h2c: route.grpc ? "h2c" : "",
    } as const;
    const backend = isClosed || redirect ? undefined : chosen?.backend;
    if (!backend || "why" in backend)
      return formatRow({ main: { ...columns, profile: this.#useProfile({}, route), via: "missing" }, values });
    const profile = this.#useProfile({ timeout: all("timeout").at(-1), tls: all("backendTls").at(-1) }, route);
    const [via, port] = [upstreamKind(backend), servicePortOf(backend)];
    const key = port ? idOf(port) : "";
    if (port) this.#backends[key] = port;
    const main = { ...columns, profile, address: upstreamAddress(backend), backend: key };
    return formatRow({
      main: { ...main, via: via === "pods" ? "" : via, h2c: backend.h2c ? "h2c" : main.h2c },
      values,
    });
  }

  #useProfile(connection: Connection, { source: { object } }: ListenerRoute): string {
    const podPort = connection.timeout || connection.tls ? this.#podPort : undefined;
    const key = this.#optionsId + JSON.stringify([podPort, connection]);
    const { id, part } = profiles.get(key) ?? profilePart(connection, this.#options, podPort);
    profiles.set(key, { id, part });
    if (podPort) this.#parts[id] = part;
    const secret = connection.tls?.clientCertificate;
    if (secret)
      this.#secretUses.set(`${keyOf(object)} ${keyOf(secret)}`, { use: "backend-tls", secret, ingress: object });
    return id;
  }
}
