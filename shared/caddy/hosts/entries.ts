// The entry of each host in format 2.
import { compareText, keyOf } from "../../kube/objects.ts";
import { reachableFrom } from "../../model/matching.ts";
import type { HostRoutes, HostTables, Model } from "../../model/model.ts";
import type { PathMatch, Route } from "../../model/route.ts";
import { boundariesOf } from "../../model/spellings.ts";
import type { Options } from "../../options/options.ts";
import type { SecretUse } from "../../protocol/document.ts";
import type { HostEntry, Parts, PathTest, ServicePort } from "../../protocol/hosts.ts";
import { profileOf } from "../routes/profile.ts";
import { RowData } from "../routes/row-data.ts";
import { servicePortOf, upstreamAddress, upstreamKind } from "../routes/upstream.ts";
import { type Locate, writeRow } from "../routes/write-row.ts";
import { splitExpression } from "./expressions.ts";
import { expressionPart, profileParts } from "./parts.ts";

/** A route's row, and all that it refers to. */
interface Written {
  text: string;
  parts: Parts;
  backends: Record<string, ServicePort>;
  secretUses: SecretUse[];
  limiterQueue?: string;
}

/** `common` are the structure's parts, which no entry repeats. */
export function renderEntries(model: Model, options: Options, common: Parts): Map<string, HostEntry> {
  const tables = new Map(model.hosts.map((table) => [table.host, table]));
  // A wildcard's routes recur in the hosts under it.
  const written = new Map<Route, Written>();
  const write = (route: Route): Written => {
    const row = written.get(route) ?? writeRoute(route, options);
    written.set(route, row);
    return row;
  };
  const entries = new Map(model.hosts.map((table) => [table.host, entryOf(table, tables, write, common)]));
  const amend = (host: string, fields: HostEntry): unknown => entries.set(host, { ...entries.get(host), ...fields });
  for (const { host, object, source, spares, guest } of model.certificates)
    amend(host, { certificate: { ingress: object, source, ...(spares && { spares }), ...(guest && { guest }) } });
  for (const host of model.noClientAuth) amend(host, { clientAuth: "none" });
  for (const { host, object, secret, depth } of model.clientAuth)
    amend(host, { clientAuth: { ingress: object, secret, ...(depth !== undefined && { depth }) } });
  return entries;
}

function entryOf(table: HostRoutes, tables: HostTables, write: (route: Route) => Written, common: Parts): HostEntry {
  const parts: Parts = {};
  const backends: Written["backends"] = {};
  const secretUses = new Map<string, SecretUse>();
  const limiterQueues = new Set<string>();
  const rowOf = (route: Route, path: PathMatch) => {
    const row = write(route);
    Object.assign(parts, row.parts);
    Object.assign(backends, row.backends);
    for (const use of row.secretUses) secretUses.set(`${use.use} ${keyOf(use.ingress)} ${keyOf(use.secret)}`, use);
    if (row.limiterQueue) limiterQueues.add(row.limiterQueue);
    return { ...testOf(path, parts), text: row.text };
  };
  const { routes, fallback } = reachableFrom(table, tables);
  const entry: HostEntry = { rows: routes.map((route) => rowOf(route, route.match.path)) };
  if (fallback) entry.rows?.push(rowOf(fallback, { type: "text", value: "" }));
  const boundaries = boundariesOf(table, tables);
  if (boundaries) {
    const heads = boundaries.heads.map((value) => testOf({ type: "exact", value }, parts));
    entry.boundaries = [...heads, ...boundaries.patterns.map((value) => testOf({ type: "regex", value }, parts))];
  }
  const own = Object.entries(parts).filter(([id]) => !Object.hasOwn(common, id));
  if (own.length > 0) entry.parts = Object.fromEntries(own.sort(([a], [b]) => compareText(a, b)));
  if (Object.keys(backends).length > 0) entry.backends = backends;
  if (secretUses.size > 0) entry.secretUses = [...secretUses.values()];
  if (limiterQueues.size > 0) entry.limiterQueues = [...limiterQueues];
  return entry;
}

/** Adds the test's expression, if it has one, to `parts`. */
function testOf({ type, value }: PathMatch, parts: Parts): PathTest {
  if (type !== "regex") return { type, path: value };
  const { start, tail } = splitExpression(value);
  if (!tail) return { type: "anyCase", path: start };
  const expression = expressionPart(tail);
  Object.assign(parts, expression.parts);
  return { type: "anyCase", path: start, expression: expression.id };
}

function writeRoute(route: Route, options: Options): Written {
  const data = new RowData(route, false);
  const { id, parts } = profileParts(profileOf(route, data), options);
  const locate: Locate = (backend) => {
    if ("why" in backend) return { via: "missing" };
    const [kind, address] = [upstreamKind(backend), upstreamAddress(backend)];
    const key = data.useBackend(servicePortOf(backend));
    return { address, via: kind === "pods" ? "" : kind, h2c: backend.h2c ? "h2c" : "", backend: key };
  };
  const { backends, secretUses, limiterQueue } = data;
  return { text: writeRow(route, id, data, locate), parts, backends, secretUses, limiterQueue };
}
