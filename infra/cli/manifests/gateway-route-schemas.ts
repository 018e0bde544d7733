// What Gateway API's CRDs demand of routes. Fields of the experimental channel are let through, for the translator to judge.
import parseDuration from "parse-duration";
import * as z from "zod";
import type { FieldPath } from "./finding.ts";
import { distinct, fields, isHost, label, portNumber, subdomain, text, textThat, upTo, withRules } from "./syntax.ts";

export const hostname = textThat(isHost, 'must be a lower-case DNS name with no port, optionally after "*."');

export const kindName = textThat((it) => /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/i.test(it), "must be the name of a kind");

export const REFERENCE = {
  group: z.union([z.literal(""), subdomain]).optional(),
  kind: kindName.optional(),
  namespace: label.optional(),
  name: text(253),
};

const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"] as const;
const fieldName = textThat((name) => /^[-\w!#$%&'*+.^`|~]{1,256}$/.test(name), "must be a header's name");
const matchType = z.enum(["Exact", "RegularExpression"]).optional();
const byName = ({ name }: { name: string }): string => `the name "${name}"`;
const namedValues = distinct(upTo(16, fields({ name: fieldName, value: text(4096) })), byName).optional();
const namedMatches = (most: number): z.ZodType =>
  distinct(upTo(16, fields({ type: matchType, name: fieldName, value: text(most) })), byName).optional();
const modifier = fields({
  set: namedValues,
  add: namedValues,
  remove: distinct(upTo(16, z.string()), String).optional(),
});

/** `type` names the one of `settings` that must be given, which is spelled alike but for letter case. */
function* unionFaults({
  type,
  ...settings
}: { type: string } & Record<string, unknown>): Generator<[FieldPath, string]> {
  const given = Object.keys(settings);
  const isOwn = (key: string): boolean => key.toLowerCase() === type.toLowerCase();
  if (!given.some(isOwn)) yield [["type"], `is ${type}, and the field of that name is missing`];
  for (const key of given.filter((it) => !isOwn(it))) yield [[key], `must not be set with type ${type}`];
}

const replacement = z.string().max(1024).optional();
const pathChange = withRules(
  fields({
    type: z.enum(["ReplaceFullPath", "ReplacePrefixMatch"]),
    replaceFullPath: replacement,
    replacePrefixMatch: replacement,
  }),
  unionFaults,
);

const starOr = <T extends z.ZodType<string>>(most: number, item: T): z.ZodType =>
  distinct(upTo(most, item), String)
    .refine((items) => items.length < 2 || !items.some((it) => it === "*"), 'must not have "*" beside other items')
    .optional();

const origin = textThat(
  (it) => /^(\*|https?:\/\/(\*|(\*\.)?[-a-zA-Z0-9]+(\.[-a-zA-Z0-9]+)*)(:\d{1,5})?)$/.test(it),
  'must be "*", or an origin such as https://*.example.com',
);

const COMMON_FILTERS = {
  requestHeaderModifier: modifier.optional(),
  responseHeaderModifier: modifier.optional(),
  requestMirror: z.looseObject({}).optional(),
  extensionRef: fields({ group: z.string(), kind: kindName, name: text(253) }).optional(),
};
const COMMON_TYPES = ["RequestHeaderModifier", "ResponseHeaderModifier", "RequestMirror", "ExtensionRef"] as const;

const httpFilter = fields(
  {
    type: z.enum([...COMMON_TYPES, "RequestRedirect", "URLRewrite", "CORS", "ExternalAuth"]),
    ...COMMON_FILTERS,
    requestRedirect: fields({
      scheme: z.enum(["http", "https"]).optional(),
      hostname: subdomain.optional(),
      port: portNumber.optional(),
      path: pathChange.optional(),
      statusCode: z.literal([301, 302, 303, 307, 308]).optional(),
    }).optional(),
    urlRewrite: fields({ hostname: subdomain.optional(), path: pathChange.optional() }).optional(),
    cors: fields({
      allowOrigins: starOr(64, origin),
      allowMethods: starOr(9, z.enum([...METHODS, "*"])),
      allowHeaders: starOr(64, fieldName),
      exposeHeaders: distinct(upTo(64, fieldName), String).optional(),
      allowCredentials: z.boolean().optional(),
      maxAge: z.int().min(1).optional(),
    }).optional(),
  },
  "externalAuth",
);

function filterList<T extends z.ZodType<{ type: string }>>(filter: T): z.ZodOptional<z.ZodArray<T>> {
  const keyOf = ({ type }: { type: string }): string | undefined => {
    if (type === "RequestRedirect" || type === "URLRewrite") return "a RequestRedirect or URLRewrite filter";
    return type === "RequestMirror" || type === "ExtensionRef" ? undefined : `the ${type} filter`;
  };
  return distinct(upTo(16, withRules(filter, unionFaults)), keyOf).optional();
}

function backendList<T extends z.ZodType>(filters: T): z.ZodType<{ filters?: z.output<T> }[] | undefined> {
  const weight = z.int().min(0).max(1_000_000).optional();
  const backend = withRules(fields({ ...REFERENCE, port: portNumber.optional(), weight, filters }), function* (given) {
    const { group, kind = "Service", port } = given as { group?: string; kind?: string; port?: number };
    if (!group && kind === "Service" && !port) yield [["port"], "is required for a Service"];
  });
  return upTo(16, backend).optional() as z.ZodType<{ filters?: z.output<T> }[] | undefined>;
}

const path = withRules(
  fields({
    type: z.enum(["Exact", "PathPrefix", "RegularExpression"]).optional(),
    value: z.string().max(1024).optional(),
  }),
  function* ({ type, value = "/" }) {
    if (type === "RegularExpression") return;
    const fault = value.match(/\/\/|\/\.\.?(\/|$)|%2f|%(?![0-9a-f]{2})|[^-\w/.~!$&'()*+,;=:@%]/i)?.[0];
    if (!value.startsWith("/")) yield [["value"], 'must start with "/"'];
    else if (fault) yield [["value"], `must not hold ${JSON.stringify(fault)}`];
  },
);

const duration = textThat((it) => /^(\d{1,5}(h|m|s|ms)){1,4}$/.test(it), "must be a duration such as 30s or 1m30s");
const httpFilters = filterList(httpFilter);

const httpRule = withRules(
  fields(
    {
      name: subdomain.optional(),
      matches: upTo(
        64,
        fields({
          path: path.optional(),
          method: z.enum(METHODS).optional(),
          headers: namedMatches(4096),
          queryParams: namedMatches(1024),
        }),
      ).optional(),
      filters: httpFilters,
      backendRefs: backendList(httpFilters),
      timeouts: fields({ request: duration.optional(), backendRequest: duration.optional() }).optional(),
    },
    "retry sessionPersistence",
  ),
  function* ({ matches = [{}], filters = [], backendRefs = [], timeouts }) {
    if (backendRefs.length > 0 && filters.some(({ requestRedirect }) => requestRedirect))
      yield [["backendRefs"], "must not be set beside a RequestRedirect filter"];
    const all = [...filters, ...backendRefs.flatMap((backend) => backend.filters ?? [])];
    const replacesPrefix = all.some((it) => (it.requestRedirect ?? it.urlRewrite)?.path?.type === "ReplacePrefixMatch");
    if (replacesPrefix && (matches.length !== 1 || (matches[0]?.path?.type ?? "PathPrefix") !== "PathPrefix"))
      yield [["matches"], "must be exactly one PathPrefix, since a filter replaces the prefix"];
    const [whole, backend] = [timeouts?.request, timeouts?.backendRequest].map((it) => parseDuration(it ?? "0s") ?? 0);
    if (whole && backend && backend > whole) yield [["timeouts", "backendRequest"], "must not be longer than request"];
  },
);

const grpcMethod = withRules(
  fields({ type: matchType, service: z.string().max(1024).optional(), method: z.string().max(1024).optional() }),
  function* ({ type = "Exact", service, method }) {
    if (service === undefined && method === undefined) yield [[], "needs a service or a method"];
    if (type !== "Exact") return;
    if (!/^\.?[a-z_]\w*(\.[a-z_]\w*)*$/i.test(service ?? "_")) yield [["service"], "must be a service's full name"];
    if (!/^[a-z_]\w*$/i.test(method ?? "_")) yield [["method"], "must be a method's name"];
  },
);
const grpcFilters = filterList(fields({ type: z.enum(COMMON_TYPES), ...COMMON_FILTERS }));

const grpcRule = fields(
  {
    name: subdomain.optional(),
    matches: upTo(64, fields({ method: grpcMethod.optional(), headers: namedMatches(4096) })).optional(),
    filters: grpcFilters,
    backendRefs: backendList(grpcFilters),
  },
  "sessionPersistence",
);

const parentRefs = withRules(
  upTo(32, fields({ ...REFERENCE, sectionName: subdomain.optional(), port: portNumber.optional() })),
  function* (refs) {
    const parentOf = ({ kind = "Gateway", namespace, name }: (typeof refs)[number]): string =>
      `${kind} ${namespace} ${name}`;
    for (const [index, ref] of refs.entries()) {
      const clashes = (other: typeof ref): boolean =>
        parentOf(other) === parentOf(ref) &&
        (!other.sectionName !== !ref.sectionName || (other.sectionName === ref.sectionName && other.port === ref.port));
      if (refs.slice(0, index).some(clashes))
        yield [[index], "names a parent again, so each needs a sectionName of its own"];
    }
  },
);

function routeSpec(rule: z.ZodType<{ matches?: unknown[] }>): z.ZodType {
  const fits = (rules: { matches?: unknown[] }[]): boolean =>
    rules.flatMap(({ matches = [{}] }) => matches).length <= 128;
  const rules = upTo(16, rule).refine(fits, "must have at most 128 matches in all").optional();
  return fields(
    { parentRefs: parentRefs.optional(), hostnames: upTo(16, hostname).optional(), rules },
    "useDefaultGateways",
  );
}

export const ROUTE_SPECS = { HTTPRoute: routeSpec(httpRule), GRPCRoute: routeSpec(grpcRule) };
