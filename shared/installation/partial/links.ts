// What a build reads of an Ingress or a Service, and what else that makes it read. A step of `buildModel` that looks
// at another object must have its link here.
import { isIP } from "node:net";
import type { Service } from "../../kube/objects.ts";
import type { Problem } from "../../kube/problem.ts";
import { filterOf, isGuard } from "../../model/filters.ts";
import { ANY_HOST } from "../../model/model.ts";
import type { HostRecord } from "../../model/owners.ts";
import { isLocal, plainHost, wwwTwinOf } from "../../options/addresses.ts";
import type { Options } from "../../options/options.ts";
import { serviceIn } from "../../translate/ingress/auth-service.ts";
import { keptNames } from "../../translate/ingress/ownership/decide.ts";
import { claimedNames } from "../../translate/ingress/ownership/names.ts";
import { draftOf } from "../../translate/ingress/parse.ts";
import type { ParsedIngress } from "../../translate/ingress/rules.ts";
import type { ServedIngress } from "../../translate/ingress/selection.ts";
import { guardsHost } from "../../translate/ingress/snippets/annotations.ts";
import { fingerprint, indexKey, LAST_RESORT, type Links } from "./index-entry.ts";

/** Any other annotation is another program's, which may rewrite it all the time. */
export const READ_ANNOTATIONS = /ingress|forecaddie|external-dns/i;

export function keyOfParsed({ object }: Pick<ParsedIngress, "object">): string {
  return object.kind === "Ingress" ? indexKey("ingress", object) : LAST_RESORT;
}

export function ingressDigest(one: ServedIngress, options: Options): string {
  const { metadata, spec, configMaps } = one.ingress;
  const { findings } = draftOf(one, options).parsed.settings;
  const isRead = (key: string): boolean => READ_ANNOTATIONS.test(key) || findings.some((it) => it.annotation === key);
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => isRead(key));
  return fingerprint([
    metadata.uid,
    metadata.creationTimestamp,
    one.nginx,
    annotations,
    spec,
    ...(configMaps ? [configMaps] : []),
  ]);
}

export function serviceDigest({ metadata, spec = {} }: Service): string {
  return fingerprint([metadata.uid, spec.type, spec.clusterIP, spec.clusterIPs, spec.externalName, spec.ports]);
}

export function guardedDigest({ rules, fallback, hosts, settings: { snippets } }: ParsedIngress): string | undefined {
  const guarded = rules.concat(fallback ?? []).filter(({ closed, filters }) => closed || filters.some(isGuard));
  const places: unknown[] = guarded.map(({ host, match }) => [host, match]);
  if (guardsHost(snippets)) places.push([hosts, snippets.server]);
  return places.length > 0 ? fingerprint(places) : undefined;
}

/** Of one object's problems. */
export function warningsDigest(problems: Problem[]): string | undefined {
  return problems.length > 0 ? fingerprint(problems.map(({ object, message }) => [object.uid, message])) : undefined;
}

export function addressesOf({ spec }: Service): string[] {
  return (spec?.clusterIPs ?? [spec?.clusterIP ?? ""]).filter((address) => isIP(address));
}

/**
 * `services` is by key in the index. An Ingress that is over a limit may name any number of hosts, and only keeps those
 * that its namespace has. With a `record`, the others are left out.
 */
export function linksOf(parsed: ParsedIngress, services: ReadonlyMap<string, Service>, record?: HostRecord): Links {
  const { ingress, object, hosts, rules, fallback, settings } = parsed;
  const listed = (ingress.spec?.tls ?? []).flatMap((entry) => entry.hosts ?? []).map((it) => plainHost(it.trim()));
  const certifiesAll = listed.includes(ANY_HOST) || ingress.spec?.tls?.some((entry) => !entry.hosts?.length);
  const catchesAll = listed.includes(ANY_HOST) || (hosts.length === 0 && (fallback || certifiesAll));
  const twins = settings.wwwRedirect ? hosts.flatMap((host) => wwwTwinOf(host) ?? []) : [];
  const kept = keptNames(parsed).filter((host) => !record || record.get(host)?.namespace === object.namespace);
  const served = new Set([...hosts, ...settings.aliases, ...twins, ...claimedNames(parsed), ...kept]);
  if (catchesAll) served.add(ANY_HOST);

  const authHost = filterOf(settings.filters, "authentication")?.service?.url.host;
  const originals = settings.aliases.length > 0 || settings.wwwRedirect ? hosts.filter(Boolean) : [];
  const backends = [...rules, ...(fallback ? [fallback] : [])].flatMap(({ backend }) => backend?.service ?? []);
  const used = [...backends, settings.errorService ?? [], serviceIn(authHost ?? "") ?? []]
    .flat()
    .map((it) =>
      indexKey("service", { namespace: ("namespace" in it && it.namespace) || object.namespace, name: it.name }),
    );
  const external = used.flatMap((key) => services.get(key)?.spec?.externalName ?? []).filter(isLocal);
  const addresses = [authHost ?? "", ...external].filter((name) => isIP(name));

  const hostKeys = (names: string[]): string[] => names.map((name) => indexKey("host", name));
  return distinct({
    serves: hostKeys([...served]),
    lists: hostKeys(listed.filter((host) => !served.has(host))),
    reads: hostKeys([...originals, ...(authHost ? [authHost] : [])]),
    uses: [
      ...used,
      ...Object.keys(ingress.configMaps ?? {}).map((key) => indexKey("configMap", key)),
      ...addresses.map((address) => indexKey("address", address)),
    ],
  });
}

export function distinct(links: Links): Links {
  const filled = Object.entries(links).filter(([, keys]) => keys.length > 0);
  return Object.fromEntries(filled.map(([role, keys]) => [role, [...new Set(keys)]]));
}
