// What format 2 of the published config holds for each host. A change to one of these needs no reload of Caddy, unless
// it brings a part, a Secret for a handler or a client authority that Caddy has not loaded.
import { hash } from "node:crypto";
import type { ConfigDocument, HostCertificate, HostClientAuth, SecretUse } from "./document.ts";
import type { PortEntry, PortProfile } from "./ports.ts";

/** A whole published config. In format 1, `document` holds everything and `hosts` is empty. */
export interface Config {
  /** In format 2 it is the structure: it depends on the options alone, and names no host. */
  document: ConfigDocument;
  /** By name, wildcard, or "" for requests that have no other, or by a `scopedKey`. Replace an entry, and never edit it. */
  hosts: ReadonlyMap<string, HostEntry>;
}

/** All that one host's requests need. It refers to no other host, so replacing it is atomic for the host. */
export interface HostEntry {
  /**
   * In the order in which they are tried. They include the rows of the wildcard, hostless rules and fallbacks that the
   * host falls through to. Absent if the host has only a certificate: its requests then go to its wildcard's entry.
   */
  rows?: Row[];
  /** The heads of paths that must be resolved before they are routed: see shared/model/spellings.ts. */
  boundaries?: PathTest[];
  /** The parts that the rows and boundaries use, apart from those in the structure. */
  parts?: Parts;
  /** By the key in the rows' `backend` column. */
  backends?: Record<string, ServicePort>;
  secretUses?: SecretUse[];
  /** The queues in which its rows ask about rate limits: see limits.ts. */
  limiterQueues?: string[];
  certificate?: Omit<HostCertificate, "host">;
  /** "none" for a host that asks for no client certificate, although its wildcard does. */
  clientAuth?: Omit<HostClientAuth, "host"> | "none";
  /** Only in the entry with a `portKey`. */
  port?: PortEntry;
}

export interface Row extends PathTest {
  /** Its columns and further fields: see shared/caddy/routes/row.ts. */
  text: string;
  /** Only on a further port. The request must meet them all. */
  conditions?: RowCondition[];
  /**
   * Only on a further port. Each request draws a number of `SHARE_DIGITS` hexadecimal digits. If that has reached the
   * `from` of one of these, which rise, the last such takes the place of `text`.
   */
  shares?: { from: string; text: string }[];
}

export const SHARE_DIGITS = 8;

/** A header's name is in lower case. An RE2 `pattern` must match the whole text. What is absent or empty meets none. */
export type RowCondition = { in: "method" | "header" | "query" | "path"; name: string } & (
  | { equals: string }
  | { pattern: string }
);

/** A condition on a decoded, clean path. */
export interface PathTest {
  /** `prefix` matches whole segments, `text` any path that starts with `path`, and `anyCase` also ignores case. */
  type: "exact" | "prefix" | "text" | "anyCase";
  /** Empty, with the type `text`, for a fallback. */
  path: string;
  /** For `anyCase`: the id of an expression that must match what follows `path`. */
  expression?: string;
}

/** What Caddy must compile, by the hash of its JSON. Many hosts have equal parts. */
export type Parts = Record<string, Part>;

export type Part =
  /** The handlers of one kind of behaviour. A row names it. */
  | { profile: object[] }
  /** The same, for rows on further ports. */
  | { portProfile: PortProfile }
  /** Routes that profiles invoke by this part's id. */
  | { shared: object[] }
  /** An RE2 expression, which may have a negative look-ahead: see shared/model/look-ahead.ts. */
  | { expression: string };

/** One port of a Service, as the functions last saw it. */
export interface ServicePort {
  namespace: string;
  service: string;
  port: number;
  /** Empty for a port with no name. */
  portName: string;
  /** The rule asks for the port by its name, so its number may change. Otherwise its name may. */
  byName?: true;
  /** The ClusterIP or a headless Service's name, with the port to dial there. */
  address: string;
  /** `address` is dialled, and not the pods. */
  direct?: true;
}

/** A part's id, and a backend's key, have this many hexadecimal digits: too many for a tenant to forge another's. */
export const ID_DIGITS = 20;

export function idOf(content: object): string {
  return hash("sha256", JSON.stringify(content)).slice(0, ID_DIGITS);
}

/** The longest `path` of an `anyCase` test. */
export const LONGEST_START = 48;

/** The names by which the structure's routes and the sidecar's look-up call each other. */
export const LOOKUP = {
  /** The sidecar replaces a route that has only this handler by routes that find the request's row. */
  findRow: "forecaddie_find_row",
  /** The same, for routes that run the row's profile. */
  runProfile: "forecaddie_run_profile",
  /** If the path may need resolving, the structure sets this variable to `=` and the path's head. */
  headVariable: "head",
  /** The structure's named route that resolves the path. */
  resolveRoute: "resolve",
} as const;
