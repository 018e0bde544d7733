// Packs an Ingress's rules into as few HTTPRoutes as the API's limits allow.

import { httpRoutes } from "../../../../shared/kube/gateway.ts";
import type { HttpRule } from "../../../../shared/kube/gateway-rules.ts";
import type { Ingress } from "../../../../shared/kube/objects.ts";
import { SHARE_HOSTS } from "../../../../shared/translate/ingress/annotations/table.ts";
import { DNS_OPT_OUT, EXTERNAL_DNS } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { inGroupsOf, type Manifest, MOST, manifest } from "./api.ts";
import { type Listeners, relativeTo, type Scheme, shortened } from "./listeners.ts";

/** What one Ingress serves on one listener. The rules of a path stay together, since their order counts. */
export interface Attachment {
  host: string;
  scheme: Scheme;
  paths: HttpRule[][];
}

/** `taken` has the `namespace/name` of every Ingress, and gains each further name that is given out. */
export function httpRoutesOf(
  ingress: Ingress,
  attachments: Attachment[],
  listeners: Listeners,
  taken: Set<string>,
): Manifest[] {
  const { namespace = "default", name } = ingress.metadata;
  const kept = Object.entries(ingress.metadata.annotations ?? {}).filter(([key]) =>
    [SHARE_HOSTS, DNS_OPT_OUT, ...EXTERNAL_DNS].some((start) => key.startsWith(start)),
  );
  const annotations = kept.length > 0 ? Object.fromEntries(kept) : undefined;
  // A route with no hostnames is for the listener that has none, so it shares no HTTPRoute with a host.
  const alike = Map.groupBy(attachments, ({ host, paths }) => JSON.stringify([host === "", paths]));
  const specs = [...alike.values()].flatMap((group) =>
    inGroupsOf(MOST.hostnames, [...new Set(group.map(({ host }) => host))]).flatMap((hosts) => {
      const own = group.filter(({ host }) => hosts.includes(host));
      const parentRefs = own.map(({ scheme, host }) => relativeTo({ namespace }, listeners.parentRef(scheme, host)));
      const suffix = own.every(({ scheme }) => scheme === "http") ? "-http" : "";
      return packed(own[0]?.paths ?? []).map((rules) => ({
        suffix,
        spec: { parentRefs, hostnames: hosts[0] ? hosts : undefined, rules },
      }));
    }),
  );
  return specs.map(({ suffix, spec }, index) => {
    const own = index === 0 ? name : freeName(namespace, name + suffix, taken);
    return manifest(httpRoutes, { namespace, name: own, annotations }, spec);
  });
}

function packed(paths: HttpRule[][]): HttpRule[][] {
  const lists: HttpRule[][] = [];
  for (const rules of paths) {
    const last = lists.at(-1);
    if (last && last.length + rules.length <= MOST.rules) last.push(...rules);
    else lists.push([...rules]);
  }
  return lists;
}

function freeName(namespace: string, stem: string, taken: Set<string>): string {
  let name = shortened(stem);
  for (let number = 2; taken.has(`${namespace}/${name}`); number++) name = shortened(`${stem}-${number}`);
  taken.add(`${namespace}/${name}`);
  return name;
}
