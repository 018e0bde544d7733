import { admit, NO_LEDGER } from "../../../shared/installation/budget/admit.ts";
import { select, selectionOf } from "../../../shared/translate/ingress/selection.ts";
import { optionsFrom } from "../manifests/options.ts";
import { firstOwners, type Sharing, sharingOf } from "../manifests/sharing.ts";
import { planCaddy } from "./caddy.ts";
import type { OldController, Product } from "./controllers.ts";
import { assess, type IngressVerdict, type Verdict } from "./ingresses.ts";
import { planNetworkPolicies } from "./network-policies.ts";
import { planNginx } from "./nginx.ts";
import { type Objects, withTheirMaps } from "./objects.ts";
import { type Note, Plan, type StreamService } from "./plan.ts";
import { planPods } from "./pods.ts";
import { askForProxySenders } from "./proxy-protocol.ts";
import { planScaling } from "./scaling.ts";
import { planScope, serves } from "./scope.ts";
import { planServices } from "./service.ts";

/** What it takes to migrate from one old controller. */
export interface Migration {
  product: Product;
  controller: string;
  ingresses: IngressVerdict[];
  totals: Record<Verdict, number>;
  /** The notes on the controller's ConfigMap, flags and Service. */
  settings: Note[];
  needless: string[];
  streams: StreamService[];
  /** The hosts that span namespaces. The options that keep them served are in `values`. */
  sharing: Sharing;
  /** How many protections would be lost. */
  lostGuards: number;
  values: Record<string, unknown>;
}

/** `overrides` are options that the user has already decided on. */
export async function planMigration(
  controller: OldController,
  objects: Objects,
  overrides: Record<string, string>,
): Promise<Migration> {
  const plan = new Plan();
  const { workload } = controller;
  const own = objects.ingresses.filter((ingress) => serves(controller, ingress));
  planScope(plan, controller, objects);
  if (workload) {
    planPods(plan, workload, controller.flags);
    await planScaling(plan, workload, objects);
    await planNetworkPolicies(plan, workload, controller.flags, objects);
  }
  if (controller.product === "ingress-nginx") await planNginx(plan, controller, objects, own);
  else await planCaddy(plan, controller, objects);
  planServices(plan, controller, objects, own);
  askForProxySenders(plan, overrides);

  const { options } = optionsFrom({ ...plan.options, ...overrides });
  const complete = await withTheirMaps(own, options, objects);
  const { served } = admit(select(selectionOf(options, objects.ingressClasses), complete), options, NO_LEDGER);
  const sharing = sharingOf(served, options, firstOwners(served, options));
  // The old controller serves every namespace on every host, and a migration must not take a route away.
  const chosen = { ...plan.options, ...overrides, ...sharing.options };
  const { ingresses, others } = assess(complete, controller, objects, optionsFrom(chosen).options);
  const settings = [...plan.notes, ...others];
  const totalOf = (wanted: Verdict): number => ingresses.filter(({ verdict }) => verdict === wanted).length;
  return {
    product: controller.product,
    controller: controller.name,
    ingresses,
    totals: { same: totalOf("same"), differs: totalOf("differs"), change: totalOf("change") },
    settings,
    needless: plan.needless.sort(),
    streams: plan.streams,
    sharing,
    lostGuards: [...settings, ...ingresses.flatMap(({ notes }) => notes)].filter(({ guard }) => guard).length,
    values: { options: chosen, ...plan.values },
  };
}
