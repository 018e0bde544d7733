import type { ConfigDocument } from "../document.ts";
import type { CaddyRoute, Mapping } from "./json.ts";
import { parseRows, type Row } from "./row.ts";
import { FALLBACK } from "./tables.ts";

const UNANNOTATED = ["pods", "direct", "missing", "closed"];

/** A sorted line for each route, read back from a document's tables, so that two documents can be compared. */
export function describeRoutes(document: ConfigDocument): string[] {
  const routes = document.caddy.apps.http.servers.ingress.routes as CaddyRoute[];
  const tables = routes
    .flatMap(({ handle = [] }) => handle)
    .filter(({ destinations }) => /^\{table\.(row|rest)/.test(String(destinations)));
  return tables
    .flatMap(({ source, mappings }) =>
      (mappings as Mapping[]).flatMap((mapping) => describeMapping(String(source), mapping)),
    )
    .sort();
}

function describeMapping(source: string, mapping: Mapping): string[] {
  const [main, canary] = parseRows(mapping.outputs[0]);
  if (!main) return [];
  const notes = [
    main.insecure && "HTTPS only",
    !UNANNOTATED.includes(main.profile) && `settings ${main.profile}`,
    canary && `canary ${describeTarget(canary)}`,
  ];
  const origin = `from Ingress ${main.namespace}/${main.ingress}`;
  return [[`${describeRule(source, mapping)} -> ${describeTarget(main)}`, origin, ...notes.filter(Boolean)].join(", ")];
}

function describeRule(source: string, mapping: Mapping): string {
  const key = "input" in mapping ? mapping.input : mapping.input_regexp.slice(1);
  const host = key.slice(0, key.indexOf(" ")).replaceAll("\\", "") || "*";
  const path = key.slice(key.indexOf(" ") + 1);
  if (!("input" in mapping)) return `${host}${path.replace(/^\(\?is:(.*)\)$/s, "$1") || "/"} (expression)`;
  if (source.includes("{http.regexp.0}")) return `${host}${path} (Exact)`;
  return path === FALLBACK ? `${host} (defaultBackend)` : `${host}${path || "/"} (Prefix)`;
}

function describeTarget({ profile, address, namespace, service }: Row): string {
  if (address) return `Service ${namespace}/${service} at ${address}`;
  if (service) return `503 (Service ${namespace}/${service} cannot be used)`;
  return profile === "closed" ? "503 (closed)" : "a redirect";
}
