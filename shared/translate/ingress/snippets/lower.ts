// Turns snippets into filters. ingress-nginx puts `server-snippet` into a host's `server` block, and
// `configuration-snippet` at the end of each path's `location`. What a location inherits follows from that.
import type { AnswerRule } from "../../../model/answers.ts";
import { type Filter, filterOf, jsonOf } from "../../../model/filters.ts";
import type { HeaderVariant, ResponseHeaderEdit } from "../../../model/headers.ts";
import { isVariable } from "../../../model/template.ts";
import { withFilter, withoutFilter } from "../filters/index.ts";
import { listsOf } from "./access.ts";
import { type Block, emptyBlock, type Location } from "./block.ts";

/** An Ingress's snippets, as far as other Ingresses' routes and snippets meet them. */
export interface Snippets {
  configuration?: Block;
  auth?: Block;
  /** Absent too if it only tunes nginx. */
  server?: Block;
  satisfy?: "all" | "any";
}

type Filters = readonly Filter[];

/** Adds what `auth-snippet` asks for. The check's own answer never reaches the client, so its headers do not matter. */
export function withAuth(filters: Filter[], own: Block | undefined): Filter[] {
  const filter = filterOf(filters, "authentication");
  if (!own || !filter?.service) return filters;
  const headers = [...own.input, ...(filter.service.headers ?? []), ...own.proxy];
  const shortcuts = own.steps.flatMap(({ when, answer }) =>
    answer ? { when, status: Number(answer.status) || 500 } : [],
  );
  const service = { ...filter.service, headers, shortcuts: shortcuts.length > 0 ? shortcuts : undefined };
  return withFilter(filters, { ...filter, service });
}

/** Adds what `configuration-snippet` asks for to the filters of an Ingress's other annotations. */
export function withConfiguration(base: Filter[], { configuration: own, satisfy }: Snippets): Filter[] {
  if (!own) return base;
  const grpc = /^grpc/.test(filterOf(base, "transport")?.protocol ?? "");
  const edits = [...(filterOf(base, "backendHeaders")?.edits ?? []), ...(grpc ? own.grpc : own.proxy)];
  const hide = [...(filterOf(base, "backendHeaders")?.hide ?? []), ...(own.hide ?? [])];
  const input = [...(filterOf(base, "requestHeaders")?.edits ?? []), ...own.input];
  const rewrites = own.steps.flatMap(({ when, rewrite }) => (rewrite ? { when, ...rewrite.uri } : []));
  const added: (Filter | false)[] = [
    edits.length + hide.length > 0 && { ...filterOf(base, "backendHeaders"), type: "backendHeaders", edits, hide },
    input.length > 0 && { type: "requestHeaders", edits: input },
    rewrites.length > 0 && { type: "rewriteRules", rules: rewrites },
  ];
  const filters = added.filter((filter) => filter !== false).reduce(withFilter, base);
  return withSteps(withAccess(filters, own, satisfy), emptyBlock(), own, endOf(filters));
}

/** Adds what a route inherits from its host's `server-snippet`. `filters` have the route's own snippet in them. */
export function withServer(filters: Filters, server: Block, { configuration, satisfy }: Snippets): Filter[] {
  const own = configuration ?? emptyBlock();
  const backend = filterOf(filters, "backendHeaders");
  const hide = own.hide ? [] : (server.hide ?? []);
  const input = [...server.input, ...(filterOf(filters, "requestHeaders")?.edits ?? [])];
  const added: (Filter | false)[] = [
    hide.length > 0 && { type: "backendHeaders", edits: [], ...backend, hide: [...hide, ...(backend?.hide ?? [])] },
    server.input.length > 0 && { type: "requestHeaders", edits: input },
  ];
  const edited = added.filter((filter) => filter !== false).reduce(withFilter, [...filters]);
  const any = satisfy ?? (server.annotations.satisfy as Snippets["satisfy"]);
  return withSteps(own.access ? edited : withAccess(edited, server, any), server, own, endOf(filters));
}

/** The filters of a `location`. It has no backend, so nginx answers 404 to a client that it lets in. */
export function locationFilters({ path, block }: Pick<Location, "path" | "block">, server: Block): Filter[] {
  const access = block.access ?? server.access;
  const { allow, deny } = access ? listsOf(access) : {};
  const ends: AnswerRule[] = [
    ...(deny ? [{ when: [{ ranges: deny }], status: 403 }] : []),
    ...(allow ? [{ when: allow.length > 0 ? [{ ranges: allow, negated: true }] : [], status: 403 }] : []),
    { when: [], status: 404 },
  ];
  return withSteps([], server, block, ends, path.type === "regex" ? "" : path.value);
}

/** An allow list from an annotation ends in `deny all`, so nginx never gets to a snippet's directives. */
export function withAccess(filters: Filters, { access }: Block, satisfy: Snippets["satisfy"]): Filter[] {
  const given = filterOf(filters, "addresses");
  if (!access || given?.allow) return [...filters];
  const orAuthenticated = satisfy === "any" && filterOf(filters, "authentication") !== undefined;
  const { allow, deny: denied = [] } = listsOf(access, orAuthenticated);
  const deny = given?.deny || denied.length > 0 ? [...(given?.deny ?? []), ...denied] : undefined;
  return (allow ?? deny) ? withFilter(filters, { type: "addresses", deny, allow, orAuthenticated }) : [...filters];
}

/** The route's answer for all other requests, as from `forecaddie.io/respond`. It stays after the snippets' own. */
function endOf(filters: Filters): AnswerRule[] {
  return filterOf(filters, "answers")?.rules.filter(({ when }) => when.length === 0) ?? [];
}

/** Sets the answers and the response headers of the location `own` in `server`. */
function withSteps(filters: Filters, server: Block, own: Block, ends: AnswerRule[], path = ""): Filter[] {
  const afterCors = filterOf(filters, "cors") !== undefined || undefined;
  const rules = upToCertain([
    ...rulesOf(server, server.defaultType, ""),
    ...rulesOf(own, own.defaultType ?? server.defaultType, path).map((rule) => ({ ...rule, afterCors })),
    ...ends,
  ]);
  // ingress-nginx has an `add_header` of its own in each location that has `auth-url`.
  const adds = filterOf(filters, "authentication")?.service && !own.add ? { ...own, add: [] } : own;
  const variants = variantsOf(server, adds);
  const edits = filterOf(filters, "responseHeaders")?.edits ?? [];
  const rest = withoutFilter(filters, "responseHeaders");
  const headed = variants || edits.length > 0 ? withFilter(rest, { type: "responseHeaders", edits, variants }) : rest;
  return rules.length > 0 ? withFilter(headed, { type: "answers", rules }) : headed;
}

/** Nothing is tried after what applies to every request. */
function upToCertain<T extends { when: unknown[] }>(list: T[]): T[] {
  const certain = list.findIndex(({ when }) => when.length === 0);
  return certain < 0 ? list : list.slice(0, certain + 1);
}

const TYPES: Record<string, string> = {
  css: "text/css",
  html: "text/html",
  js: "application/javascript",
  json: "application/json",
  svg: "image/svg+xml",
  txt: "text/plain",
  xml: "text/xml",
};

/** nginx gives a text the type of the path's extension. The path is known from a location, or from an `if` on it. */
function rulesOf({ steps }: Block, defaultType: string | undefined, path: string): AnswerRule[] {
  return steps.flatMap(({ when, answer }) => {
    if (!answer?.body) return answer ? { when, ...answer } : [];
    const [tested] = when.flatMap((it) =>
      "equals" in it && !it.negated && isVariable(it.subject, "path", "requestUri") ? it.equals : [],
    );
    const [, extension = ""] = /\.(css|html|js|json|svg|txt|xml)$/.exec(tested ?? path) ?? [];
    return { when, ...answer, contentType: TYPES[extension] ?? defaultType ?? "text/html" };
  });
}

/** An answer has the headers of the block that gave it. Any other has those of the last `if` that held. */
function variantsOf(server: Block, own: Block): HeaderVariant[] | undefined {
  const of = (outer: Block[], steps: Block["steps"]): HeaderVariant[] =>
    steps.map(({ when, within }) => ({ when, edits: editsOf(within ? [...outer, within] : outer) }));
  const answering = ({ steps }: Block): Block["steps"] => steps.filter(({ answer }) => answer);
  const passing = own.steps.filter(({ answer, within }) => !answer && within).reverse();
  const variants = upToCertain([
    ...of([server], answering(server)),
    ...of([server, own], [...answering(own), ...passing]),
    { when: [], edits: editsOf([server, own]) },
  ]);
  const last = jsonOf(variants.at(-1)?.edits);
  const differing = variants.slice(0, variants.findLastIndex(({ edits }) => jsonOf(edits) !== last) + 1);
  return differing.length > 0 || last !== "[]" ? [...differing, ...variants.slice(-1)] : undefined;
}

/** `blocks` go from the outermost to the innermost. */
function editsOf(blocks: Block[]): ResponseHeaderEdit[] {
  const innermost = (list: "add" | "expires"): ResponseHeaderEdit[] => blocks.findLast((it) => it[list])?.[list] ?? [];
  return [...blocks.flatMap(({ set }) => set), ...innermost("expires"), ...innermost("add")];
}
