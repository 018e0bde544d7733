// Reads each Ingress on its own: its annotations, its paths and its limits.
import { type Ingress, ingresses } from "../../kube/objects.ts";
import { type Problem, referenceTo } from "../../kube/problem.ts";
import { ANY_HOST } from "../../model/model.ts";
import { isHostName, plainHost } from "../../options/addresses.ts";
import type { Options } from "../../options/options.ts";
import { settingsOf } from "./annotations/settings.ts";
import { warningOf } from "./annotations/warnings.ts";
import { withoutFilter } from "./filters/index.ts";
import { impliedPath, impliedRule } from "./implied-root.ts";
import { LIMITS } from "./limits.ts";
import { readSharing } from "./ownership/sharing.ts";
import { closedInstead, describeRefusal, keptPart, lostGuardedPaths, type Refusal, withShutPaths } from "./refusal.ts";
import {
  type Draft,
  hasGuard,
  isOverLimit,
  isRule,
  type ParsedIngress,
  ROOT,
  type Rule,
  ruleOf,
  type WrittenPath,
  whyClosed,
} from "./rules.ts";
import { oldestFirst, type ServedIngress } from "./selection.ts";
import { lostHostGuard } from "./snippets/annotations.ts";
import { standInsFor } from "./stand-ins.ts";

interface Known {
  draft: Draft;
  /** The last result, and the refusal that it was made with. */
  last?: { verdict: string; parsed: ParsedIngress };
}

/** By Ingress object. A warm Lambda keeps the same object until the Ingress changes. */
let cache = { options: undefined as Options | undefined, text: "", known: new WeakMap<Ingress, Known>() };

function knownOf(one: ServedIngress, options: Options): Known {
  if (cache.options !== options) {
    const text = JSON.stringify(options);
    cache = { options, text, known: cache.text === text ? cache.known : new WeakMap() };
  }
  let known = cache.known.get(one.ingress);
  if (known?.draft.parsed.nginx !== one.nginx) {
    known = { draft: readDraft(one, options) };
    cache.known.set(one.ingress, known);
  }
  return known;
}

/** It is the same object for as long as the Ingress and the options stay the same. */
export function draftOf(one: ServedIngress, options: Options): Draft {
  return knownOf(one, options).draft;
}

/** Returns the parsed Ingresses, oldest first. */
export function parseIngresses(served: ServedIngress[], options: Options): ParsedIngress[] {
  return served.map((one) => parseIngress(one, options)).sort((a, b) => oldestFirst(a.ingress, b.ingress));
}

export function parseIngress(one: ServedIngress, options: Options): ParsedIngress {
  const known = knownOf(one, options);
  const { refusal, shut } = one;
  const verdict = refusal || shut ? JSON.stringify([refusal, shut]) : "";
  if (known.last?.verdict !== verdict) {
    const parsed = refusal ? finishRefused(known.draft, refusal, options) : finish(known.draft, options);
    known.last = { verdict, parsed: shut ? withShutPaths(parsed, shut) : parsed };
  }
  return known.last.parsed;
}

function readDraft({ ingress, nginx }: ServedIngress, options: Options): Draft {
  const object = referenceTo(ingresses, ingress);
  const settings = settingsOf(ingress.metadata.annotations ?? {}, object.namespace, options, ingress.configMaps);
  const problems = settings.findings.flatMap((finding) => warningOf(object, finding) ?? []);
  const { hosts, paths } = readPaths({ ingress, object, settings }, problems);
  const { useRegex, rewriteTarget } = settings;
  const isRewritten = ({ source, implied }: WrittenPath): boolean => !implied && source.path !== rewriteTarget;
  const regex = useRegex || (rewriteTarget !== undefined && paths.some(isRewritten));
  const sharesWith = readSharing(ingress, object, problems);
  const parsed: ParsedIngress = { ingress, nginx, object, settings, regex, hosts, sharesWith, rules: [], problems };
  const excess = excessOf(hosts, settings.aliases, paths);
  return excess ? refuse(parsed, paths, excess, options) : { parsed, paths };
}

function finish(draft: Draft, options: Options): ParsedIngress {
  const parsed = { ...draft.parsed, problems: [...draft.parsed.problems] };
  parsed.rules = draft.paths.flatMap((path) => {
    if (isRule(path)) return path;
    return path.implied ? impliedRule(path, parsed) : (ruleOf(path, parsed, options) ?? []);
  });
  if (!isOverLimit(parsed)) parsed.fallback = fallbackOf(parsed);
  return parsed;
}

function finishRefused(draft: Draft, refusal: Refusal, options: Options): ParsedIngress {
  const kept = keptPart(draft, refusal);
  const close = (path: WrittenPath): Rule => closedInstead(path, draft, options);
  const parsed = finish(refusal.frozen ? { ...kept, paths: kept.paths.map(close) } : kept, options);
  const closed = refusal.closes ? lostGuardedPaths(draft, refusal.keeps).map(close) : [];
  const refusedHosts = new Set(closed.map(({ host }) => host)).difference(new Set(parsed.hosts));
  const { object, hosts, rules, problems } = parsed;
  const problem = { object, reason: "BudgetExceeded", message: describeRefusal(refusal), field: ["spec"] };
  return {
    ...parsed,
    refusal,
    refusedHosts,
    hosts: [...hosts, ...refusedHosts],
    rules: [...rules, ...closed],
    problems: [...(refusal.keeps ? problems : []), problem],
  };
}

function fallbackOf({ ingress, object, settings }: ParsedIngress): Rule | undefined {
  const backend = ingress.spec?.defaultBackend;
  if (!backend) return undefined;
  return {
    host: ANY_HOST,
    source: { object, field: ["spec", "defaultBackend"], path: "/", label: "defaultBackend" },
    origin: "defaultBackend",
    match: { path: ROOT },
    backend,
    filters: settings.rewriteTarget === undefined ? settings.filters : withoutFilter(settings.filters, "rewrite"),
    closed: whyClosed(settings),
  };
}

function readPaths(
  parsed: Pick<ParsedIngress, "ingress" | "object" | "settings">,
  problems: Problem[],
): { hosts: string[]; paths: WrittenPath[] } {
  const { ingress, object } = parsed;
  const hosts = new Set<string>();
  const paths: WrittenPath[] = [];
  for (const [index, rule] of (ingress.spec?.rules ?? []).entries()) {
    const host = plainHost(rule.host ?? ANY_HOST);
    if (rule.host && !isHostName(host.replace(/^\*\./, ""))) {
      const message = `Host ${JSON.stringify(rule.host.slice(0, 253))} is not a valid DNS name, so its rule is not served.`;
      problems.push({ object, reason: "InvalidHost", message, field: ["spec", "rules", index, "host"] });
      continue;
    }
    hosts.add(host);
    const implied = impliedPath(rule, host, index, parsed);
    if (implied) paths.push(implied);
    for (const [position, { path, pathType, backend }] of (rule.http?.paths ?? []).entries()) {
      const field = ["spec", "rules", index, "http", "paths", position];
      paths.push({ host, pathType, backend, source: { object, field, path: path || "/", label: pathType } });
    }
  }
  return { hosts: [...hosts], paths };
}

/** Describes the first limit that the Ingress is over. An alias counts as a copy of the first host's paths. */
function excessOf(hosts: string[], aliases: string[], paths: WrittenPath[]): string | undefined {
  const copies = ({ host }: WrittenPath): number => (host === hosts[0] ? 1 + aliases.length : 1);
  const sum = (size: (path: WrittenPath) => number): number =>
    paths.reduce((total, path) => total + size(path) * copies(path), 0);
  const characters = sum(({ host, source }) => host.length + source.path.length);
  const measures: [string, number, number][] = [
    ["hosts and aliases", hosts.length + aliases.length, LIMITS.hosts],
    ["paths", sum(() => 1), LIMITS.paths],
    ["characters of hosts and paths", characters, LIMITS.routeCharacters],
  ];
  const [what, size, limit] = measures.find(([, size, limit]) => size > limit) ?? [];
  return what && `${size} ${what}, over the limit of ${limit}`;
}

/** Serves nothing of an Ingress that is over a limit. If it has a guard, it leaves closed rules in its place. */
function refuse(parsed: ParsedIngress, paths: WrittenPath[], excess: string, options: Options): Draft {
  const { object, settings, problems } = parsed;
  const rules = hasGuard(parsed) ? standInsFor(paths, parsed, `the Ingress has ${excess}`, options) : [];
  const message = `The Ingress is not served: it has ${excess}. Split it into several.`;
  const findings = [...settings.findings, ...lostHostGuard(settings.snippets)];
  const refused = {
    ...parsed,
    settings: { ...settings, findings, filters: [], snippets: {}, aliases: [], appRoot: undefined, wwwRedirect: false },
    regex: false,
    hosts: [...new Set(rules.map(({ host }) => host))],
    problems: [...problems, { object, reason: "LimitExceeded", message, field: ["spec", "rules"] }],
  };
  return { parsed: refused, paths: rules };
}
