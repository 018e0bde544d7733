// How many pods the old controller has: its replicas, its autoscaler and its disruption budget.
import * as z from "zod";
import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import type { Workload } from "./controllers.ts";
import { autoscalers, disruptionBudgets, type Objects } from "./objects.ts";
import type { Plan } from "./plan.ts";
import { selects } from "./selectors.ts";

const resourceMetric = z.object({
  name: z.string(),
  target: z.object({ averageUtilization: z.int().optional() }).optional(),
  /** In `autoscaling/v2beta1`. */
  targetAverageUtilization: z.int().optional(),
});
const autoscalerSpec = z.object({
  scaleTargetRef: z.object({ kind: z.string().default("Deployment"), name: z.string() }),
  minReplicas: z.int().default(1),
  maxReplicas: z.int(),
  metrics: z
    .array(
      z.object({ type: z.string(), resource: resourceMetric.optional(), containerResource: resourceMetric.optional() }),
    )
    .default([]),
  /** In `autoscaling/v1`. */
  targetCPUUtilizationPercentage: z.int().optional(),
  behavior: z.unknown().optional(),
});
const podCount = z.union([z.int(), z.string()]).optional();
const budgetSpec = z.object({ selector: z.unknown().optional(), minAvailable: podCount, maxUnavailable: podCount });

const TARGETS = new Map([
  ["cpu", "targetCPUUtilizationPercentage"],
  ["memory", "targetMemoryUtilizationPercentage"],
]);

export async function planScaling(plan: Plan, workload: Workload, objects: Objects): Promise<void> {
  if (workload.kind !== "Deployment") return;
  const beside = ({ namespace }: ObjectKey): boolean => namespace === workload.namespace;
  const autoscaler = (await plan.list(autoscalers, autoscalerSpec, objects, workload))
    .filter(beside)
    .find(({ scaleTargetRef: { kind, name } }) => kind === workload.kind && name === workload.name);
  const least = autoscaler && planAutoscaler(plan, autoscaler);
  if (least === undefined && workload.replicas !== undefined) plan.values.replicaCount = workload.replicas;
  if (plan.values.replicaCount === 0)
    plan.needsChange("replicas", "The old controller has none, so Caddy gets none. Set replicaCount.");
  for (const budget of (await plan.list(disruptionBudgets, budgetSpec, objects, workload)).filter(beside)) {
    const { selector, minAvailable, maxUnavailable } = budget;
    if (!selects(selector, workload.labels)) continue;
    if (least !== undefined && podsOf(minAvailable ?? 0, least) >= least) {
      const message =
        "It would let no node drain while the autoscaler is at its least, so one pod may be unavailable instead.";
      plan.differs(`PodDisruptionBudget ${keyOf(budget)}`, message);
    } else plan.values.podDisruptionBudget = minAvailable === undefined ? { maxUnavailable } : { minAvailable };
  }
}

function podsOf(count: number | string, replicas: number): number {
  return typeof count === "number" ? count : Math.ceil((Number.parseInt(count, 10) * replicas) / 100);
}

/** Returns the least number of replicas. */
function planAutoscaler(plan: Plan, spec: z.infer<typeof autoscalerSpec> & ObjectKey): number {
  const subject = `HorizontalPodAutoscaler ${keyOf(spec)}`;
  const { maxReplicas, targetCPUUtilizationPercentage, behavior } = spec;
  const minReplicas = Math.max(1, spec.minReplicas);
  const values: Record<string, unknown> = { enabled: true, minReplicas, maxReplicas, targetCPUUtilizationPercentage };
  for (const { type, resource, containerResource } of spec.metrics) {
    const metric = resource ?? containerResource;
    const [target, percent] = [
      TARGETS.get(metric?.name ?? ""),
      metric?.target?.averageUtilization ?? metric?.targetAverageUtilization,
    ];
    if (target && percent) values[target] = percent;
    else
      plan.differs(
        subject,
        `A metric of type ${type} is left out. The chart scales on shares of the requested CPU and memory, by default 80% of the CPU.`,
      );
  }
  if (values.targetMemoryUtilizationPercentage) {
    plan.differs(
      subject,
      "Caddy's memory grows with its config, which more pods do not share. Check the memory target against resources.requests.",
    );
  }
  plan.values.autoscaling = { ...values, behavior };
  return minReplicas;
}
