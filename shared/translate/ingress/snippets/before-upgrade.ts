// Until a cluster's chart is upgraded, no snippet is carried over. One that cannot restrict access is left out, and any
// other closes its routes.
import { amend } from "../annotations/combinations.ts";
import type { ReadAnnotations } from "../annotations/read.ts";
import { SNIPPET_KEYS } from "./annotations.ts";

const HARMLESS_DIRECTIVE = new RegExp(
  `^(${[
    "more_(set|clear)_headers|add_header|proxy_(hide|pass)_header|expires|charset|access_log|chunked_transfer_encoding",
    "(gzip|brotli|sub_filter|keepalive|proxy_cookie)\\w*|\\w+_(buffers?|buffering|size|timeout)|proxy_http_version",
    "proxy_set_header\\s+(upgrade|connection|host|accept-encoding|x-forwarded-(proto|port|host|prefix|ssl)|l5d-dst-override)",
  ].join("|")})\\s`,
  "i",
);

/** Whether a snippet has only directives that are known not to restrict access. Any other counts as a guard. */
function isHarmless(snippet: string): boolean {
  const bare = snippet.replace(/(?<=\s)(?:"[^"\\]*"|'[^'\\]*')|(?<=^|[\s;])#.*/g, (text) =>
    text[0] === "#" ? "" : "_",
  );
  if (/["'\\{}]/.test(bare.replace(/\$\{\w+\}/g, "_"))) return false;
  return bare
    .split(/[;\n]/)
    .every((statement) => /^[\s_]*$/.test(statement) || HARMLESS_DIRECTIVE.test(statement.trimStart()));
}

export function leaveOutSnippets(read: ReadAnnotations, annotations: Record<string, string>): void {
  for (const key of SNIPPET_KEYS.filter((it) => annotations[it]?.trim())) {
    const guard = key.endsWith("/auth-snippet") || !isHarmless(annotations[key]?.trim() ?? "");
    read.values.delete(key);
    amend(read, key, { outcome: "unsupported", message: "Snippets need the chart's upgrade.", guard });
  }
}
