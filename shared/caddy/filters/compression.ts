// Caddy's encoder holds an answer's headers back until the body starts, even if it then compresses nothing. So it is
// not put around the proxy. The proxy looks at the backend's headers, and hands it only the answers to compress.
import type { Filter } from "../../model/filters.ts";
import { always, COPY_RESPONSE, equals, type Handler, when } from "../routes/json.ts";
import type { ProxyPlan, Rendering } from "../routes/plan.ts";

const STREAMS = ["text/event-stream*", "application/grpc*", "application/connect+*", "multipart/x-mixed-replace*"];
/** Those with a whole body. A first digit stands for its class. */
const STATUSES = [200, 201, 202, 203, 207, 4, 5];
/** An answer that has one of these is passed on as it is. The last two mark a stream. */
const EXEMPTING = ["Content-Encoding", "Content-Range", "Incremental", "X-Accel-Buffering"];

export function proxy({ enabled }: Filter<"compression">, plan: ProxyPlan, { options, share }: Rendering): void {
  if (!enabled) return;
  const absent = Object.fromEntries(EXEMPTING.map((name) => [name, null]));
  const headers = { "Content-Type": options.compressionTypes.flatMap(spellingsOf), ...absent };
  plan.handleResponse = [
    ...(plan.handleResponse ?? []),
    { match: { headers: { "Content-Type": STREAMS } }, routes: [always(COPY_RESPONSE)] },
    { match: { status_code: STATUSES, headers }, routes: [always(share(encodeRoutes(options.compressionMinSize)))] },
  ];
}

/** A type may be followed by parameters, such as its charset. */
function spellingsOf(type: string): string[] {
  return type.endsWith("*") ? [type] : [type, `${type};*`];
}

function encodeRoutes(minSize: number): object[] {
  const edit = (response: object): Handler => ({ handler: "headers", response });
  // Caddy appends the encoding to a strong ETag. The backend would not know that tag again, but it knows the weak one.
  const weakTag = { Etag: [{ search_regexp: '^(".*)-(?:gzip|zstd)"$', replace: 'W/$1"' }] };
  const encode = {
    handler: "encode",
    encodings: { zstd: {}, gzip: {} },
    prefer: ["zstd", "gzip"],
    // Caddy compresses what is longer than this, and takes 0 for its own default.
    minimum_length: Math.max(1, minSize - 1),
    match: {},
  };
  return [
    always(edit({ require: { headers: { "Content-Encoding": [] } }, replace: weakTag })),
    // From 2.11.7, this header makes the encoder send the headers of a chunked answer at once.
    when(
      equals("{http.reverse_proxy.header.Content-Length}", ""),
      edit({ set: { Incremental: ["?1"] } }),
      edit({ deferred: true, delete: ["Incremental"] }),
    ),
    always(encode, COPY_RESPONSE),
  ];
}
