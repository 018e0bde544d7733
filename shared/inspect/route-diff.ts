// Configs' routes as lines of text, and the difference between two configs.
import { isDeepStrictEqual } from "node:util";
import { type CaddyRoute, type Mapping, UNAVAILABLE } from "../caddy/routes/json.ts";
import { type Columns, parseRow } from "../caddy/routes/row.ts";
import { FALLBACK, rowAbove } from "../caddy/tables/lookup.ts";
import { compareText } from "../kube/objects.ts";
import type { ConfigDocument } from "../protocol/document.ts";
import type { Config, Parts, PathTest } from "../protocol/hosts.ts";
import { parseScopedKey } from "../protocol/ports.ts";
import { digestOf, shortDigest } from "../protocol/published.ts";
import { describePorts } from "./port-diff.ts";

/** A route as a user would name it, and its row. */
type Described = [rule: string, row: string];

/** In format 1: the ids of the profiles that have no filters. */
const UNANNOTATED = ["pods", "direct", "named", "missing", "closed"];

/** A sorted line for each route, read back from a config's rows, so that two configs can be compared. */
export function describeRoutes({ document, hosts }: Config): string[] {
  const routes = tableRoutes(document);
  for (const [host, { rows = [], parts }] of hosts) {
    if (parseScopedKey(host).podPort) continue;
    for (const row of rows) routes.push([describeTest(host || "*", row, { ...document.parts, ...parts }), row.text]);
  }
  const plain = [...UNANNOTATED, document.usualProfile, ...closedProfiles(document.parts)];
  return [...routes.flatMap((route) => describeRoute(route, plain)), ...describePorts(hosts)].sort();
}

/** Takes what `describeRoutes` gives for two configs with different digests. */
export function diffRoutes(before: string[], after: string[]): string[] {
  const [was, is] = [new Set(before), new Set(after)];
  const lines = [
    ...[...was.difference(is)].map((route) => `- ${route}`),
    ...[...is.difference(was)].map((route) => `+ ${route}`),
  ];
  if (lines.length === 0) return ["~ settings changed; every route keeps its backend"];
  return lines.sort((a, b) => compareText(a.split(" ")[1] ?? "", b.split(" ")[1] ?? ""));
}

function closedProfiles(parts: Parts = {}): string[] {
  return Object.keys(parts).filter((id) => isDeepStrictEqual(parts[id], { profile: [UNAVAILABLE] }));
}

function describeTest(host: string, { type, path, expression = "" }: PathTest, parts: Parts): string {
  if (type === "exact") return `${host}${path} (Exact)`;
  if (type === "prefix") return `${host}${path} (Prefix)`;
  if (type === "text") return path ? `${host}${path} (text)` : `${host} (defaultBackend)`;
  const part = parts[expression];
  return `${host}${path}${part && "expression" in part ? part.expression : ""} (expression)`;
}

function describeRoute([rule, row]: Described, plain: (string | undefined)[]): string[] {
  if (!row) return [];
  const { main, second, values } = parseRow(row);
  const notes = [
    main.insecure && "HTTPS only",
    !plain.includes(main.profile) && `settings ${shortDigest(digestOf(JSON.stringify([main.profile, values])))}`,
    second && `canary ${describeTarget(second)}`,
  ];
  const target = main.service || !plain.includes(main.profile) ? describeTarget(main) : "503 (closed)";
  return [
    [`${rule} -> ${target}`, `from Ingress ${main.namespace}/${main.ingress}`, ...notes.filter(Boolean)].join(", "),
  ];
}

function describeTarget({ address, namespace, service }: Columns): string {
  if (address) return `Service ${namespace}/${service} at ${address}`;
  return service ? `503 (Service ${namespace}/${service} cannot be used)` : "a redirect";
}

/** The routes in the tables of format 1. */
function tableRoutes(document: ConfigDocument): Described[] {
  const routes = document.caddy.apps.http.servers.ingress.routes as CaddyRoute[];
  const tables = routes
    .flatMap(({ handle = [] }) => handle)
    .filter(({ destinations }) => /^\{table\.(row|rest)/.test(String(destinations)));
  const entries = tables.flatMap(({ source, mappings }) =>
    (mappings as Mapping[]).map((mapping) => ({ source: String(source), mapping })),
  );
  const prefixRows = new Map<string, string>();
  for (const { source, mapping } of entries) {
    const [row] = mapping.outputs;
    if (row !== null && "input" in mapping && !isExact(source)) prefixRows.set(mapping.input, row);
  }
  return entries.map(({ source, mapping }) => {
    const row = mapping.outputs[0] ?? ("input" in mapping ? rowAbove(mapping.input, prefixRows) : undefined);
    return [describeRule(source, mapping), row ?? ""];
  });
}

function isExact(source: string): boolean {
  return source.includes("{http.regexp.0}");
}

function describeRule(source: string, mapping: Mapping): string {
  const key = "input" in mapping ? mapping.input : mapping.input_regexp.slice(1);
  const host = key.slice(0, key.indexOf(" ")).replaceAll("\\", "") || "*";
  const path = key.slice(key.indexOf(" ") + 1).replace(/^\n/, "");
  if (!("input" in mapping)) return `${host}${path.replace(/^\(\?is:(.*)\)$/s, "$1") || "/"} (expression)`;
  if (isExact(source)) return `${host}${path} (Exact)`;
  return path === FALLBACK ? `${host} (defaultBackend)` : `${host}${path || "/"} (Prefix)`;
}
