// Which keys of the index a pass starts from. Undefined stands for everything.
import { basisOf, hasIndex, openState } from "../../shared/installation/build-state.ts";
import { listRoutes, readFrame, servesGateways } from "../../shared/installation/gateway/read.ts";
import { listObjects } from "../../shared/installation/inputs.ts";
import { frameDigest, keyOfRoute, routeDigests } from "../../shared/installation/partial/gateway-links.ts";
import {
  CLUSTER,
  countOf,
  FRAME,
  indexKey,
  isKind,
  LAST_RESORT,
  objectsOf,
} from "../../shared/installation/partial/index-entry.ts";
import { addressesOf, ingressDigest, serviceDigest } from "../../shared/installation/partial/links.ts";
import type { IsAnnounced } from "../../shared/installation/partial/rebuild.ts";
import type { Sources } from "../../shared/installation/partial/scope.ts";
import { sourcesOf } from "../../shared/installation/partial/sources.ts";
import { readSettings, type Settings } from "../../shared/installation/served.ts";
import { type Cluster, readPublished } from "../../shared/kube/cluster.ts";
import { GATEWAY_GROUP, namespaces } from "../../shared/kube/gateway.ts";
import { OPTIONS_NAME } from "../../shared/kube/names.ts";
import { type ConfigMap, configMaps, ingresses, services } from "../../shared/kube/objects.ts";
import type { ChangeDetail } from "../../shared/protocol/events.ts";
import type { Trigger } from "../../shared/protocol/trigger.ts";
import { ifDamaged } from "../../shared/shards/stored.ts";
import { attachRoutes } from "../../shared/translate/gateway/attach.ts";
import { select } from "../../shared/translate/ingress/selection.ts";
import type { Plan } from "./plan.ts";

export type Seeds = ReadonlySet<string> | undefined;

export function seedsOf({ change }: Trigger): Seeds {
  if (!change || change.overflow) return undefined;
  const { kind, objects } = change;
  if (kind === ingresses.kind) return new Set(objects.map((key) => indexKey("ingress", key)));
  if (kind === services.kind) return new Set(objects.map((key) => indexKey("service", key)));
  if (isGatewayKind(change)) return new Set(objects.map((key) => keyOfRoute({ ...key, kind }) ?? FRAME));
  if (kind !== configMaps.kind || (change.ownNamespace && objects.some(({ name }) => name === OPTIONS_NAME)))
    return undefined;
  return new Set([...objects.map((key) => indexKey("configMap", key)), ...(change.gatewayApi ? [FRAME] : [])]);
}

function isGatewayKind({ apiVersion, kind }: ChangeDetail): boolean {
  return apiVersion.startsWith(`${GATEWAY_GROUP}/`) || kind === namespaces.kind;
}

/** An event names the earlier changes on its Ingresses' hosts too: see infra/forwarder/neighbours.ts. */
export function announcedBy({ change }: Trigger): IsAnnounced {
  const objects = change?.kind === ingresses.kind ? change.objects : [];
  const versions = new Map(
    objects.map((one) => [indexKey("ingress", one), one.deleted ? undefined : one.resourceVersion]),
  );
  return (key, { resourceVersion }) => versions.has(key) && versions.get(key) === resourceVersion;
}

/** Most Services have no Ingress. The index tells, without a look at the Service or at the settings. */
export async function isForUnusedServices(cluster: Cluster, trigger: Trigger): Promise<boolean> {
  const seeds = trigger.change?.kind === services.kind ? seedsOf(trigger) : undefined;
  if (!seeds) return false;
  const manifest = await readPublished(cluster);
  if (!hasIndex(manifest)) return false;
  const { index } = openState(cluster, manifest);
  const entries = await index.get([...seeds, CLUSTER]).catch(ifDamaged(undefined));
  return !!entries && countOf(entries.get(CLUSTER), "addresses") === 0 && ![...seeds].some((key) => entries.has(key));
}

/**
 * Reads again what a plan was built from, once it is written. Suppose that we read an edit, and the user undid it before
 * we wrote. The invocation for the undoing found nothing to change, so only we can take the edit out again.
 */
export async function lookAgain(cluster: Cluster, plan: Plan, manifest: ConfigMap | undefined): Promise<Seeds> {
  if (!plan.built.basis) return undefined;
  const [settings, digests] = await Promise.all([readSettings(cluster, manifest), readDigests(cluster, plan)]);
  if (basisOf(settings.options, settings.wanted) !== plan.built.basis) return undefined;
  const stale = [...plan.touched].filter(([key, digest]) => key !== LAST_RESORT && digests.get(key) !== digest);
  // Only a listing finds the Service that has an address now.
  if (stale.some(([key]) => isKind("address", key))) return undefined;
  // With no grace period, a host is free as soon as its owner's absence is on record.
  const absent = [...(plan.owners ?? [])].filter(
    ([, it]) => it?.absentSince && settings.options.hostGraceSeconds === 0,
  );
  return new Set([...stale.map(([key]) => key), ...absent.map(([host]) => indexKey("host", host))]);
}

/** The present digests of the objects that the plan touched. */
async function readDigests(cluster: Cluster, plan: Plan): Promise<Map<string, string>> {
  const { settings, touched } = plan;
  const sources = sourcesOf(cluster, settings, plan.built.state);
  const keys = [...touched.keys()];
  const fetch = async () => {
    const found = await Promise.all([
      sources.ingresses(objectsOf("ingress", keys)),
      sources.services(objectsOf("service", keys)),
    ]);
    return { ingresses: found[0], services: found[1] };
  };
  const needsListing = keys.length > sources.limit || keys.some((key) => isKind("address", key));
  const [objects, digests] = await Promise.all([
    needsListing ? listObjects(cluster, settings) : fetch(),
    readGatewayDigests(cluster, settings, sources, keys),
  ]);
  for (const one of select(settings.wanted, objects.ingresses)) {
    const key = indexKey("ingress", one.ingress.metadata);
    if (touched.has(key)) digests.set(key, ingressDigest(one, settings.options));
  }
  for (const service of objects.services) {
    const key = indexKey("service", service.metadata);
    if (touched.has(key)) digests.set(key, serviceDigest(service));
    for (const address of addressesOf(service)) digests.set(indexKey("address", address), key);
  }
  return digests;
}

async function readGatewayDigests(
  cluster: Cluster,
  settings: Settings,
  sources: Sources,
  keys: string[],
): Promise<Map<string, string>> {
  const routeKeys = keys.filter((key) => isKind("route", key));
  if (!servesGateways(settings) || (routeKeys.length === 0 && !keys.includes(FRAME))) return new Map();
  const [routes, frame] = await Promise.all([
    routeKeys.length > sources.limit ? listRoutes(cluster, settings) : sources.routes(routeKeys),
    readFrame(cluster, settings),
  ]);
  const digests = routeDigests(attachRoutes(routes, frame, settings.options));
  const digest = frameDigest(frame);
  return digest ? digests.set(FRAME, digest) : digests;
}
