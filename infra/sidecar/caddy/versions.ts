// Releases of Caddy differ in their defaults. This detects the release, and configures it to behave like the others.
import type { Handler } from "../../../shared/caddy/routes/json.ts";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { Json } from "../config/allowed-modules.ts";
import type { CaddyAdmin } from "./admin.ts";

/**
 * The admin API does not tell Caddy's version. So each of these releases, newest first, is detected by a Caddyfile that
 * no earlier release can parse.
 */
const VERSION_PROBES = {
  "2.11.8": ":80 {\n log_level debug\n}",
  "2.11.5": "{\n servers {\n expected_underscore_headers a_b\n }\n}\n:80",
  "2.11.3": ":80 {\n reverse_proxy localhost:1 {\n stream_buffer_size 1KiB\n }\n}",
  "2.11.2": ":80 {\n log {\n output file unused {\n roll_compression none\n }\n }\n}",
};

/** The lowest release that Caddy may be. For example, "2.11.3" also covers 2.11.4. */
export type CaddyVersion = keyof typeof VERSION_PROBES | "older";

/** Go's own limit. From 2.11.5 Caddy's is 16 KiB, which a few large cookies exceed. */
const MAX_HEADER_BYTES = 2 ** 20;
const DISABLED = -1;

/** From 2.11.7, Caddy silently drops the chunked body of a request with one of these methods and this header. */
const KEEP_BODIES = {
  match: [{ header: { Incremental: [] }, method: ["GET", "HEAD", "OPTIONS", "DELETE"] }],
  handle: [{ handler: "headers", request: { delete: ["Incremental"] } }],
};

export async function versionOf(admin: CaddyAdmin): Promise<CaddyVersion> {
  for (const [version, caddyfile] of Object.entries(VERSION_PROBES)) {
    if (await admin.canAdapt(caddyfile)) return version as CaddyVersion;
  }
  return "older";
}

/** Adapts a published server to this release of Caddy. Throws if the release cannot serve the config safely. */
export function adaptServer<T extends Json>(server: T, version: CaddyVersion, document: ConfigDocument): T {
  const { underscoreHeaders = [], bodyTimeout } = document;
  if (version === "older")
    throw new Error("Caddy is older than 2.11.2, and would expand placeholders in a request's text. Upgrade it");
  const having = (mark: string): string[] => underscoreHeaders.filter((name) => name.includes(mark));
  if (version === "2.11.3" && having("_").length > 0)
    throw new Error("underscoreHeaders is set, and Caddy is 2.11.3 or 2.11.4, which may drop them. Upgrade it");
  // From 2.11.5 to 2.11.7, Caddy's timeout also ends requests that wait for a slow backend.
  const timesBodies = version === "2.11.8";
  if (bodyTimeout && !timesBodies) log("WARN", "clientBodyTimeout has no effect, since Caddy is older than 2.11.8");
  if (version === "2.11.2" || version === "2.11.3") return { ...server, max_header_bytes: MAX_HEADER_BYTES };
  return {
    ...server,
    routes: [KEEP_BODIES, ...((server.routes as Json[] | undefined) ?? [])],
    max_header_bytes: MAX_HEADER_BYTES,
    // By default these end a stream after a quiet minute.
    read_idle_timeout: (timesBodies && bodyTimeout) || DISABLED,
    write_idle_timeout: DISABLED,
    expected_underscore_headers: having("_"),
    expected_dot_headers: having("."),
  };
}

/** Cuts off an answer that is still being written this long after its request. */
export function deadlineHandler(milliseconds: number, version: CaddyVersion): Handler {
  const write_timeout = Math.round(milliseconds * 1e6);
  if (version === "2.11.2" || version === "2.11.3") return { handler: "request_body", write_timeout };
  // This timeout grows by the time that the bytes so far would take at the given rate, which is next to none.
  return { handler: "timeouts", write_timeout, write_min_rate: Number.MAX_SAFE_INTEGER };
}
