// What the functions that follow reconcile-config know of Gateway API's objects. They translate them again, with the
// ports, budgets and owners that reconcile-config has stored.
import type { Cluster } from "../../kube/cluster.ts";
import { services } from "../../kube/objects.ts";
import { HostOwners, NO_OWNERS } from "../../model/owners.ts";
import type { ChangeDetail } from "../../protocol/events.ts";
import { ifDamaged } from "../../shards/stored.ts";
import { type GatewayObjects, NO_GATEWAY_OBJECTS } from "../../translate/gateway/inputs.ts";
import type { GatewayResults } from "../../translate/gateway/result.ts";
import { gatewayResults } from "../../translate/gateway/results.ts";
import { admit } from "../budget/admit.ts";
import { isRouteKey } from "../budget/routes.ts";
import { readStored, type Settings } from "../served.ts";
import { readPartialView } from "./partial-view.ts";
import { readGateways, servesGateways } from "./read.ts";

export interface GatewayView extends GatewayResults {
  /** All that was read, of any class. */
  objects: GatewayObjects;
  /** It has every route. Otherwise it has those that the change concerns, and all other objects. */
  isWhole: boolean;
  /** As they are recorded, for at least the hosts of `routes`. */
  owners: HostOwners;
}

const NO_VIEW: GatewayView = {
  classes: [],
  gateways: [],
  listenerSets: [],
  routes: [],
  policies: [],
  objects: NO_GATEWAY_OBJECTS,
  isWhole: true,
  owners: NO_OWNERS,
};

/** With a `change`, it reads only the routes that this concerns, if it can. */
export async function readGatewayView(
  cluster: Cluster,
  settings: Settings,
  change?: ChangeDetail,
): Promise<GatewayView> {
  const isNarrow = change && servesGateways(settings);
  const part = isNarrow ? await readPartialView(cluster, settings, change).catch(ifDamaged(undefined)) : undefined;
  return part ?? readWholeView(cluster, settings);
}

async function readWholeView(cluster: Cluster, settings: Settings): Promise<GatewayView> {
  const { options, namespaces } = settings;
  const attached = await readGateways(cluster, settings);
  if (!attached) return NO_VIEW;
  const hasRoutes = attached.routes.length > 0;
  const [found, stored] = hasRoutes
    ? await Promise.all([cluster.kube.listIn(services, namespaces), readStored(settings)])
    : [];
  // Ingresses are not read, so their part of each budget is taken from the namespace's total.
  const ledger = new Map([...(stored?.ledger.entries ?? [])].filter(([key]) => isRouteKey(key) || !key.includes("/")));
  const { gateway = attached } = admit([], options, { ledger, isWhole: () => false }, attached);
  return {
    ...gatewayResults(gateway, found ?? [], options),
    objects: { ...attached.frame.objects, ...attached.found },
    isWhole: true,
    owners: new HostOwners(stored?.record ?? new Map(), options.sharedHosts),
  };
}
