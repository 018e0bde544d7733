// What applies to all the traffic of an installation. docs/settings.md describes each.
import * as z from "zod";
import { CIPHERS, ianaNameOf } from "./ciphers.ts";
import { logFields } from "./log-fields.ts";
import { patterns } from "./patterns.ts";
import { routingOptions } from "./routing.ts";
import { choice, flag, list, number, structured, text } from "./row.ts";
import { duration } from "./server.ts";

const mediaType = z
  .string()
  .toLowerCase()
  .regex(/^(\*(\+[a-z]+)?|[a-z][-\w]*\/(\*|[-\w.+]+))$/, "not a type such as text/html, text/* or *+json");

export const TEXT_TYPES = [
  ...["text/*", "*+json", "*+xml", "font/otf", "font/ttf", "image/x-icon"],
  ...["javascript", "x-javascript", "json", "xml", "wasm"].map((name) => `application/${name}`),
];

const endpoint = z
  .string()
  .regex(
    /^https?:\/\/(\[[\da-fA-F:]+\]|[-\w.]+)(:\d{1,5})?(\/[-\w./]*)?$/,
    "not a URL such as http://collector.otel:4317",
  );

const tlsVersion = z
  .string()
  .overwrite((value) => value.replace(/^tls ?v?/i, ""))
  .pipe(z.enum(["1.2", "1.3"], { error: "neither 1.2 nor 1.3, which are all that Caddy has" }));

/** OpenSSL's lists have colons between the names. */
const ciphers = z.array(z.string()).transform((items, context) => {
  const names = items.flatMap((item) => item.replace(/:$/, "").split(":"));
  const unknown = names.filter((name) => !ianaNameOf(name)).map((name) => JSON.stringify(name));
  if (unknown.length > 0)
    context.addIssue(`Caddy has no TLS 1.2 cipher ${unknown.join(" or ")}. It has ${[...CIPHERS.keys()].join(", ")}`);
  return [...new Set(names.flatMap((name) => ianaNameOf(name) ?? []))];
});

const PATTERNS =
  "Each entry is a whole value in any letter case, `~EXPRESSION`, or `~*EXPRESSION` for any letter case.";

export const settingsOptions = {
  compression: flag(false, "Compresses backends' answers with zstd or gzip, for clients that accept either."),
  compressionTypes: list(
    z.array(mediaType).min(1).max(100).default(TEXT_TYPES),
    "The content types that are compressed. `*` is every type.",
  ),
  compressionMinSize: number(
    z
      .number()
      .int()
      .min(0)
      .max(2 ** 30)
      .default(512),
    "The least `Content-Length` that is compressed, in bytes.",
  ),
  tracingEndpoint: text(
    endpoint.optional(),
    "An OTLP receiver's URL, such as `http://collector.otel:4317`. Turns [tracing](settings.md#tracing) on.",
  ),
  tracingProtocol: choice(
    ["auto", "grpc", "http"],
    "`grpc` or `http`. `auto` is `http` for port 4318 or a URL with a path.",
  ),
  tracingServiceName: text(
    z
      .string()
      .regex(/^[^$\p{Cc}]{1,255}$/u, "not one line without a dollar sign")
      .default("forecaddie"),
    "The spans' `service.name`.",
  ),
  tracingSampleRatio: number(z.number().min(0).max(1).default(1), "The share of new traces that is recorded."),
  tracingParentBased: flag(true, "Follows the caller's decision on sampling, if a request is part of a trace."),
  tracingTrustIncoming: flag(true, "Continues the trace that a request's `traceparent` names."),
  tracingByDefault: flag(true, "Traces the Ingresses that have no `enable-opentelemetry`."),
  accessLogFields: structured(
    logFields,
    "The access log's [fields](settings.md#access-logs), in place of the usual ones: `{time: $time_iso8601, status: $status}`.",
  ),
  accessLogCredentials: flag(
    false,
    "Lets `accessLogFields` write cookies and `Authorization`, in place of `REDACTED`.",
  ),
  accessLogSkip: patterns(`URIs that are left out of the access log and the request metrics. ${PATTERNS}`),
  tlsMinVersion: text(tlsVersion.default("1.2"), "The least version of TLS that clients may use: `1.2` or `1.3`."),
  tlsCiphers: list(
    ciphers.default([]),
    "The [cipher suites](settings.md#tls-versions-and-ciphers) for TLS 1.2, by OpenSSL's or IANA's names.",
  ),
  clientBodyTimeout: text(
    duration.optional(),
    "How long a client may be silent in the middle of a request's body. [Needs a recent Caddy](settings.md#request-bodies).",
  ),
  blockCidrs: list(
    routingOptions.denylistSourceRange.schema,
    "Clients' addresses and ranges that get 403 on every host, whatever the Ingresses say.",
  ),
  blockUserAgents: patterns(`\`User-Agent\` values that get 403 on every host. ${PATTERNS}`),
  blockReferers: patterns("The same for `Referer`."),
  loadBalancing: choice(
    ["random", "leastConnections"],
    "How a request's pod is picked: `random` or `leastConnections`.",
  ),
};
