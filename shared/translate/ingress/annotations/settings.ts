import { type Filter, isGuard, type LocalName } from "../../../model/filters.ts";
import type { Template } from "../../../model/template.ts";
import { closes, type Finding } from "../../../model/verdict.ts";
import type { Options } from "../../../options/options.ts";
import { awaitsUpgrade } from "../../../options/upgrade.ts";
import { type Canary, canaryOf } from "../filters/backend-choice.ts";
import { type HttpsPolicy, httpsPolicyOf } from "../filters/https-redirect.ts";
import { lowerFilters } from "../filters/index.ts";
import { checkSnippets, snippetsOf } from "../snippets/annotations.ts";
import { leaveOutSnippets } from "../snippets/before-upgrade.ts";
import { type Snippets, withAuth, withConfiguration } from "../snippets/lower.ts";
import * as checks from "./combinations.ts";
import { fillInMaps, type MapContents } from "./config-maps.ts";
import { defaultsOf } from "./defaults.ts";
import { keepToNamespace } from "./foreign-objects.ts";
import { type ReadAnnotations, readAnnotations } from "./read.ts";
import type { rows } from "./routing.ts";
import type { Values } from "./row.ts";
import { byDialect, NGINX } from "./table.ts";

/** What an Ingress's annotations and the options' defaults ask for, whichever dialect they are in. */
export interface Settings {
  findings: Finding[];
  filters: Filter[];
  useRegex: boolean;
  /** As written, because a path that equals it is not rewritten. */
  rewriteTarget?: string;
  httpsRedirect: HttpsPolicy;
  passthrough: boolean;
  viaService: boolean;
  appRoot?: Template;
  aliases: string[];
  wwwRedirect: boolean;
  errorService?: LocalName;
  canary?: Canary;
  snippets: Snippets;
}

/** Only a sidecar that reads format 2 enforces these. */
const DEPTH_KEYS = [`${NGINX}auth-tls-verify-depth`, `${NGINX}proxy-ssl-verify-depth`];
const REGEX_KEYS = [`${NGINX}use-regex`, `${NGINX}rewrite-target`];

export function settingsOf(
  annotations: Record<string, string>,
  namespace: string,
  options: Options,
  configMaps?: MapContents,
): Settings {
  const read = readWithDefaults(annotations, namespace, options);
  fillInMaps(read, namespace, configMaps);
  const findings = [...read.findings.values()];
  const values = byDialect(read.values);
  const { nginx }: Values<typeof rows> = values;
  const snippets = snippetsOf(read);
  const filters = withConfiguration(withAuth(lowerFilters(values, options), snippets.auth), snippets);
  // If the annotation that enables expressions is invalid, guarded paths are still read as expressions. As plain text
  // they would match nothing, and their requests would fall to an unguarded route.
  const mayBeRegex = REGEX_KEYS.some((key) => read.findings.get(key)?.outcome === "invalid");
  const guardsRegex = mayBeRegex && !awaitsUpgrade(options) && (filters.some(isGuard) || findings.some(closes));
  const rewriteKey = `${NGINX}rewrite-target`;
  return {
    findings,
    filters,
    useRegex: nginx["use-regex"] === true || guardsRegex,
    rewriteTarget: read.values.has(rewriteKey) ? (annotations[rewriteKey]?.trim() ?? "") : undefined,
    httpsRedirect: httpsPolicyOf(values, options.sslRedirect),
    passthrough: read.values.get(`${NGINX}ssl-passthrough`) === true,
    viaService: nginx["service-upstream"] ?? options.serviceUpstream,
    appRoot: nginx["app-root"],
    aliases: nginx["server-alias"] ?? [],
    wwwRedirect: nginx["from-to-www-redirect"] === true,
    errorService: values.nginx["default-backend"],
    canary: canaryOf(values),
    snippets,
  };
}

/** The Ingress's valid annotation values, merged over the defaults from the options. */
function readWithDefaults(annotations: Record<string, string>, namespace: string, options: Options): ReadAnnotations {
  const own = readAnnotations(annotations, options.waivedAnnotations);
  keepToNamespace(own, namespace, options.sharedSecrets);
  checks.checkCombinations(own, annotations);
  const upgraded = !awaitsUpgrade(options);
  if (upgraded) checks.salvageInvalid(own, annotations);
  else leaveOutSnippets(own, annotations);
  const all = { values: new Map([...defaultsOf(options, own.values), ...own.values]), findings: own.findings };
  checkSnippets(all);
  checks.dropUnused(all);
  checks.checkTracing(all, options.tracingEndpoint);
  if (upgraded) {
    checks.markAsGuards(all, annotations);
    checks.checkCanaryHeader(all, options.underscoreHeaders);
  } else {
    for (const key of DEPTH_KEYS) all.values.delete(key);
    checks.postponeLimits(all);
  }
  return all;
}
