// Compiles some or all of a cluster's objects, and brings their entries in the index up to date.
import { GATEWAY_API_VERSION } from "../../kube/gateway.ts";
import type { Service } from "../../kube/objects.ts";
import { ANY_HOST, type Model } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import { wildcardOf } from "../../options/addresses.ts";
import { admitIngresses } from "../../translate/ingress/build.ts";
import type { ModelInputs } from "../../translate/ingress/context.ts";
import { lendersIn } from "../../translate/ingress/default-backend.ts";
import { reservedFor, traitsOf } from "../../translate/ingress/reserved-headers.ts";
import type { ParsedIngress } from "../../translate/ingress/rules.ts";
import { type CompileInputs, compile } from "../compile.ts";
import { keyOfRoute } from "./gateway-links.ts";
import { IndexDraft } from "./index-draft.ts";
import type { Index, IndexEntry, Links } from "./index-entry.ts";
import { CLUSTER, countOf, fingerprint, indexKey, isKind, LAST_RESORT, nameIn, namesOf } from "./index-entry.ts";
import { indexRoutes } from "./index-routes.ts";
import {
  addressesOf,
  guardedDigest,
  ingressDigest,
  keyOfParsed,
  linksOf,
  serviceDigest,
  warningsDigest,
} from "./links.ts";

export type IndexedBuild = ReturnType<typeof compile> & { index: Index; lacksList: boolean };

/**
 * To build a part, `inputs` must be closed under links, as a `Scope` is, and `before` must have the stored entries of
 * all that is in it. To build everything, leave `before` out.
 */
export function buildIndexed(inputs: CompileInputs, before: Index = new Map()): IndexedBuild {
  const draft = new IndexDraft(before);
  const services = new Map(inputs.services.map((service) => [indexKey("service", service.metadata), service]));
  const { parsed, admitted, lastResort } = admitIngresses(inputs);
  noteIngresses(draft, inputs, lastResort);
  linkIngresses(draft, lastResort ? [...parsed, lastResort] : parsed, admitted, (it) =>
    linksOf(it, services, inputs.owners.record),
  );
  if (inputs.gateway) indexRoutes(draft, inputs.gateway);
  indexHosts(draft, parsed, inputs.owners);
  indexServices(draft, services);
  indexLenders(draft, lendersIn(admitted, lastResort));
  // Ingresses that are not in this build reserve headers too.
  const reserved = namesOf("service", draft.keys()).map(
    (name) => [name, reservedIn(draft.get(indexKey("service", name)))] as const,
  );
  const compiled = compile({ ...inputs, reserved: new Map(reserved) });
  indexResults(draft, compiled.model);
  return { ...compiled, index: draft.finish(), lacksList: draft.lacksList };
}

/** The headers that no route lets a client send to the Service of this entry. */
export function reservedIn(service: IndexEntry | undefined): string[] {
  return reservedFor(Object.keys(service?.linked ?? {}));
}

/** Covers all that decides who may use a host, and whether its owner is there. */
function ownersDigest(host: string, { record }: HostOwners): string | undefined {
  const holdings = [host, wildcardOf(host) ?? host].map((name) => record.get(name));
  const told = holdings.map((it) => {
    const guests = it?.unconfirmed?.map(({ namespace, indirect }) => [namespace, indirect]);
    return it && [it.namespace, it.sharedWith, guests, it.lent, it.absentSince !== undefined];
  });
  return holdings.some(Boolean) ? fingerprint(told) : undefined;
}

function noteIngresses(draft: IndexDraft, { served, options }: ModelInputs, lastResort?: ParsedIngress): void {
  for (const key of draft.keys().filter((it) => isKind("ingress", it))) {
    draft.set(key, { digest: undefined, refusal: undefined, guarded: undefined, warnings: undefined });
  }
  for (const one of served) {
    const refusal = one.refusal || one.shut ? fingerprint([one.refusal, one.shut]) : undefined;
    draft.set(indexKey("ingress", one.ingress.metadata), { digest: ingressDigest(one, options), refusal });
  }
  if (lastResort) draft.set(LAST_RESORT, { digest: fingerprint(lastResort.ingress) });
}

function linkIngresses(
  draft: IndexDraft,
  all: ParsedIngress[],
  admitted: ParsedIngress[],
  ownLinks: (parsed: ParsedIngress) => Links,
): void {
  const links = new Map<string, Links>(namesOf("ingress", draft.keys()).map((name) => [indexKey("ingress", name), {}]));
  for (const parsed of all) {
    links.set(keyOfParsed(parsed), ownLinks(parsed));
    draft.set(keyOfParsed(parsed), { guarded: guardedDigest(parsed) });
  }
  for (const parsed of admitted) {
    const own = links.get(keyOfParsed(parsed)) as Links;
    for (const [trait, names] of traitsOf(parsed)) own[trait] = Array.from(names, (it) => indexKey("service", it));
  }
  draft.link(links);
}

function indexHosts(draft: IndexDraft, all: ParsedIngress[], owners: HostOwners): void {
  const ruled = all.flatMap(({ ingress, object, hosts, fallback }) =>
    (fallback && !ingress.spec?.rules ? [ANY_HOST] : hosts).map((host) => ({ host, namespace: object.namespace })),
  );
  const rulesByHost = Map.groupBy(ruled, ({ host }) => host);
  const links = new Map<string, Links>();
  for (const host of new Set([...namesOf("host", draft.keys()), ...owners.record.keys()])) {
    const [key, wildcard] = [indexKey("host", host), wildcardOf(host) ?? host];
    const inUse = owners.record.has(host) || ["serves", "lists", "reads"].some((role) => countOf(draft.get(key), role));
    const namespaces = [...new Set(rulesByHost.get(host)?.map(({ namespace }) => namespace))].sort();
    draft.set(key, {
      digest: inUse ? ownersDigest(host, owners) : undefined,
      chosen: undefined,
      certificate: undefined,
    });
    links.set(key, {
      under: inUse && wildcard !== host ? [indexKey("host", wildcard)] : [],
      hosts: namespaces.flatMap((namespace) => [indexKey("namespace", namespace), CLUSTER]),
    });
  }
  draft.link(links);
}

/** A Service or an address has an entry only while something uses it. */
function indexServices(draft: IndexDraft, services: Map<string, Service>): void {
  const isUsed = (key: string): boolean => countOf(draft.get(key), "uses") > 0;
  const addresses = draft.keys().filter((key) => isKind("address", key));
  const all = addresses.length > 0 ? [...services] : [];
  const holders = new Map(all.flatMap(([key, service]) => addressesOf(service).map((address) => [address, key])));
  const links = new Map<string, Links>();
  for (const key of addresses) {
    const holder = holders.get(nameIn(key));
    draft.set(key, { digest: isUsed(key) ? holder : undefined });
    links.set(key, isUsed(key) ? { addresses: [CLUSTER], uses: holder ? [holder] : [] } : {});
  }
  draft.link(links);
  for (const key of draft.keys().filter((it) => isKind("service", it))) {
    const service = isUsed(key) ? services.get(key) : undefined;
    draft.set(key, { digest: service && serviceDigest(service) });
  }
}

function indexLenders(draft: IndexDraft, oldestFirst: ParsedIngress[]): void {
  for (const key of draft.keys().filter((it) => isKind("namespace", it))) draft.set(key, { chosen: undefined });
  for (const lender of oldestFirst.toReversed()) {
    for (const key of [CLUSTER, indexKey("namespace", lender.object.namespace)]) {
      draft.set(key, { chosen: keyOfParsed(lender) });
    }
  }
}

function indexResults(draft: IndexDraft, { certificates, verdicts }: Model): void {
  for (const { host, object, source } of certificates) {
    if (typeof source !== "object") continue;
    draft.set(indexKey("host", host), { chosen: keyOfParsed({ object }), certificate: fingerprint([object, source]) });
  }
  for (const { object, problems } of verdicts) {
    const key = object.apiVersion === GATEWAY_API_VERSION ? keyOfRoute(object) : keyOfParsed({ object });
    if (key) draft.set(key, { warnings: warningsDigest(problems) });
  }
}
