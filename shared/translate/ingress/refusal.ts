// What is left of an Ingress that does not fit its namespace's budget. shared/installation/budget decides which do.
import { hash } from "node:crypto";
import type { Ingress } from "../../kube/objects.ts";
import { literalPrefix } from "../../model/expressions.ts";
import { filterOf } from "../../model/filters.ts";
import { ANY_HOST } from "../../model/model.ts";
import type { Finding } from "../../model/verdict.ts";
import { plainHost, wwwTwinOf } from "../../options/addresses.ts";
import type { Options } from "../../options/options.ts";
import type { Settings } from "./annotations/settings.ts";
import { NGINX } from "./annotations/table.ts";
import { EXTERNAL_DNS, readHostnames } from "./ownership/hostnames.ts";
import { type Draft, hasGuard, isRule, matchOf, type ParsedIngress, type Rule, type WrittenPath } from "./rules.ts";
import { lostHostGuard } from "./snippets/annotations.ts";

/** Short hashes of names and paths, joined. They are stored for every Ingress, so the texts would be too long. */
export type Marks = string;

export interface Refusal {
  /** The limit that the Ingress would pass, and how to raise it. */
  why: string;
  /** What the Ingress served before it was edited, and still has. That stays. */
  keeps: Marks;
  /** Its annotations do not fit even for what it keeps, so those paths answer 503. */
  frozen?: true;
  /** The guarded paths that it does not keep are replaced by rules that answer 503. */
  closes?: true;
}

const MARK_LENGTH = 6;
export const FALLBACK = "defaultBackend";

export function markOf(text: string): string {
  return hash("sha256", text, "base64url").slice(0, MARK_LENGTH);
}

export function pathText({ host, source }: WrittenPath): string {
  return `${host} ${source.path}`;
}

export function toMarks(texts: string[]): Marks {
  return [...new Set(texts.map(markOf))].sort().join("");
}

/** Returns a test of whether a text is among the marks. */
export function among(marks: Marks): (text: string) => boolean {
  const known = new Set(marks.match(new RegExp(`.{${MARK_LENGTH}}`, "g")));
  return (text) => known.size > 0 && known.has(markOf(text));
}

/** The names that an Ingress routes or asks DNS for, and those that it lists in `spec.tls`. */
export function namesOf({ parsed: { ingress, hosts, settings } }: Draft): { held: string[]; certified: string[] } {
  const twins = settings.wwwRedirect ? hosts.flatMap((host) => wwwTwinOf(host) ?? []) : [];
  return {
    held: [...hosts, ...settings.aliases, ...twins, ...readHostnames(ingress).names],
    certified: (ingress.spec?.tls ?? []).flatMap((entry) => entry.hosts ?? []).map(plainHost),
  };
}

/** All that the Ingress asks for. */
export function marksOf(draft: Draft): Marks {
  const { held, certified } = namesOf(draft);
  const fallback = draft.parsed.ingress.spec?.defaultBackend ? [FALLBACK] : [];
  return toMarks([...held, ...certified.map((name) => `tls:${name}`), ...draft.paths.map(pathText), ...fallback]);
}

/** The Ingress with only the names and paths that it keeps. */
export function keptPart({ parsed, paths }: Draft, { keeps, frozen }: Pick<Refusal, "keeps" | "frozen">): Draft {
  const isKept = among(keeps);
  const hosts = parsed.hosts.filter(isKept);
  const settings = {
    ...(frozen || !keeps ? withoutBehaviour(parsed.settings, frozen) : parsed.settings),
    // Aliases are further names for the first host. If that is not kept, they must not become names for the second.
    aliases: isKept(parsed.hosts.find(Boolean) ?? "") ? parsed.settings.aliases.filter(isKept) : [],
    wwwRedirect: parsed.settings.wwwRedirect && hosts.every((host) => isKept(wwwTwinOf(host) ?? host)),
  };
  // Without its hosts, a default backend would answer for every host.
  const keepsFallback = !frozen && isKept(FALLBACK) && (hosts.length > 0 || parsed.hosts.length === 0);
  const ingress = keptObject(parsed.ingress, isKept, keepsFallback);
  const regex = parsed.regex && !frozen && keeps !== "";
  return {
    parsed: { ...parsed, ingress, hosts, settings, regex, sharesWith: keeps ? parsed.sharesWith : [] },
    paths: paths.filter((path) => isKept(pathText(path))),
  };
}

/** A frozen Ingress may be the one that asks for a host's client certificates. The host must close, and not open. */
function withoutBehaviour(settings: Settings, frozen: boolean | undefined): Settings {
  const annotation = `${NGINX}auth-tls-secret`;
  const lost: Finding = { annotation, outcome: "invalid", message: "It is over budget.", guard: true, waived: false };
  const hostWide = filterOf(settings.filters, "clientCertificate") ? [lost] : [];
  const findings = frozen ? [...settings.findings, ...hostWide, ...lostHostGuard(settings.snippets)] : [];
  return {
    ...settings,
    findings,
    filters: [],
    snippets: {},
    appRoot: undefined,
    errorService: undefined,
    passthrough: false,
  };
}

/** Certificates and DNS records are decided from the object itself. */
function keptObject(ingress: Ingress, isKept: (text: string) => boolean, keepsFallback: boolean): Ingress {
  const { spec = {}, metadata } = ingress;
  const rules = spec.rules?.filter(({ host }) => isKept(plainHost(host ?? ANY_HOST)));
  const tls = spec.tls?.flatMap((entry) => {
    if (!entry.hosts?.length) return rules?.length || keepsFallback ? entry : [];
    const hosts = entry.hosts.filter((host) => isKept(`tls:${plainHost(host)}`));
    return hosts.length > 0 ? { ...entry, hosts } : [];
  });
  const names = readHostnames(ingress).names.filter(isKept).join();
  const hostnames = Object.fromEntries(EXTERNAL_DNS.map((prefix) => [`${prefix}hostname`, names]));
  return {
    ...ingress,
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...hostnames } },
    spec: { ...spec, rules, tls, defaultBackend: keepsFallback ? spec.defaultBackend : undefined },
  };
}

/** The guarded paths that the Ingress does not keep, on its hosts and its aliases. */
export function lostGuardedPaths({ parsed, paths }: Draft, keeps: Marks): WrittenPath[] {
  if (parsed.settings.canary || !(hasGuard(parsed) || paths.some(isRule))) return [];
  const isKept = among(keeps);
  const first = parsed.hosts.find(Boolean);
  const originals = paths.filter(({ host }) => host === first);
  const lostAliases = parsed.settings.aliases.filter((alias) => !isKept(alias));
  return [
    ...paths.filter((path) => !isKept(pathText(path))),
    ...lostAliases.flatMap((host) => originals.map((path) => ({ ...path, host }))),
  ];
}

/** Answers 503 for at least the requests that the path would take. Nothing of it has to be compiled. */
export function closedInstead(path: WrittenPath, { parsed }: Draft, options: Options): Rule {
  if (isRule(path)) return path;
  const match = parsed.regex
    ? ({ type: "regex", value: literalPrefix(path.source.path) } as const)
    : matchOf(path, parsed.nginx, options);
  const closed = "the Ingress is over its namespace's budget";
  return { ...path, backend: undefined, origin: "path", match: { path: match }, filters: [], closed };
}

export function describeRefusal({ why, keeps, frozen }: Refusal): string {
  if (frozen) return `The Ingress's paths answer 503, because its annotations do not fit: ${why}`;
  return keeps ? `The Ingress's new hosts and paths are not served: ${why}` : `The Ingress is not served: ${why}`;
}

export function withShutPaths(parsed: ParsedIngress, shut: Marks): ParsedIngress {
  const { object, rules, fallback, problems } = parsed;
  const isShut = among(shut);
  const closed = "it would take the requests for a guarded path that was refused";
  const message = `Some of its paths answer 503, since they would take the requests for guarded paths that namespace "${object.namespace}" was refused. Remove the Ingresses that have the Warning BudgetExceeded, or have the budget raised.`;
  return {
    ...parsed,
    rules: rules.map((rule) => (isShut(pathText(rule)) ? { ...rule, closed } : rule)),
    fallback: fallback && isShut(FALLBACK) ? { ...fallback, closed } : fallback,
    problems: [...problems, { object, reason: "RoutesClosed", message, field: ["spec"] }],
  };
}
