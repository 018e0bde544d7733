// What a build reads of Gateway API's objects, and what else that makes it read.
import { type GatewayRoute, isRouteKind } from "../../kube/gateway.ts";
import { compareText, type KubeObject, keyOf } from "../../kube/objects.ts";
import { parseScopedKey, scopedKey } from "../../protocol/ports.ts";
import { type AttachedRoute, listenerFor, placesOf } from "../../translate/gateway/attach.ts";
import { servicesOf } from "../../translate/gateway/backends.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import { claimsOf } from "../../translate/gateway/hosts.ts";
import { selectorsIn } from "../../translate/gateway/inputs.ts";
import { hostnamesTried } from "../../translate/gateway/tables.ts";
import { routeKey } from "../budget/routes.ts";
import { fingerprint, indexKey, type Links, nameIn } from "./index-entry.ts";
import { distinct, READ_ANNOTATIONS } from "./links.ts";

/** Undefined for any other kind of object. */
export function keyOfRoute(object: { kind?: string; namespace?: string; name?: string }): string | undefined {
  const { kind, namespace, name = "" } = object;
  if (!isRouteKind(kind)) return undefined;
  return indexKey("route", routeKey({ kind, namespace, name }));
}

/** By key in the index. */
export function routeDigests(routes: AttachedRoute[]): Map<string, string> {
  return new Map(routes.map(({ object, source }) => [indexKey("route", routeKey(object)), routeDigest(source)]));
}

function routeDigest({ metadata, spec }: GatewayRoute): string {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => READ_ANNOTATIONS.test(key));
  return fingerprint([metadata.uid, metadata.creationTimestamp, annotations, spec]);
}

/** It covers only what concerns our Gateways, so that a new namespace or another class's Gateway leaves it as it is. */
export function frameDigest({ objects, gateways, classes, listeners, namespaces }: Frame): string | undefined {
  if (gateways.length === 0) return undefined;
  const ours = {
    gateways: gateways.map(({ source }) => source),
    listenerSets: gateways.flatMap(({ sets }) => sets.map(({ source }) => source)),
  };
  const specsOf = (list: (KubeObject & { spec: object })[]): unknown[] =>
    list
      .map(({ metadata, spec }) => [keyOf(metadata), metadata.uid, metadata.creationTimestamp, spec] as const)
      .sort(([a], [b]) => compareText(a, b));
  const names = objects.namespaces.map(({ metadata }) => metadata.name).sort();
  const selectors = new Map(selectorsIn(ours).map((selector) => [JSON.stringify(selector), selector]));
  return fingerprint([
    [classes.map(({ source }) => source), ours.gateways, ours.listenerSets, objects.grants, objects.policies].map(
      specsOf,
    ),
    [...selectors.values()].map((selector) =>
      names.filter((it) => namespaces.allows({ from: "Selector", selector }, "", it)),
    ),
    [...objects.authorities].sort(([a], [b]) => compareText(a, b)),
    Array.from(listeners, ([podPort, onPort]) => [podPort, onPort.size]),
  ]);
}

/** A route `serves` a table for each of its hostnames on each port, and the hosts that it claims. */
export function linksOfRoute(route: AttachedRoute): Links {
  const tables = placesOf(route).flatMap(({ host, listener: { podPort } }) =>
    podPort ? scopedKey(host, podPort) : [],
  );
  const hosts = claimsOf(route).flatMap(({ names }) => names);
  return distinct({
    serves: [...tables.map((it) => indexKey("table", it)), ...hosts.map((it) => indexKey("host", it))],
    uses: servicesOf(route).map((service) => indexKey("service", service)),
  });
}

/** The keys of the tables whose routes this table repeats. */
export function tablesAbove(key: string, frame: Frame): string[] {
  const { host, podPort = 0 } = parseScopedKey(nameIn(key));
  const listener = listenerFor(frame, podPort, host);
  return (listener ? hostnamesTried(host, listener).slice(1) : []).map((it) =>
    indexKey("table", scopedKey(it, podPort)),
  );
}
