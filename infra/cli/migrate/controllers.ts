// Finds the controllers that are being left, and reads their flags.
import * as z from "zod";
import { type KubeObject, keyOf } from "../../../shared/kube/objects.ts";
import { type Flags, parseFlags } from "./flags.ts";
import { inferControllers } from "./inferred.ts";
import { type Objects, specOf } from "./objects.ts";
import { type Scope, scopeOf, serves } from "./scope.ts";
import type { Labels } from "./selectors.ts";

export type Product = "ingress-nginx" | "caddyserver/ingress";

/** An installation of the controller that is being left. */
export interface OldController {
  product: Product;
  /** Its workload's `namespace/name`, or what stands for that. */
  name: string;
  /** Absent if its Deployment is not among the input, and its flags are only inferred. */
  workload?: Workload;
  flags: Flags;
  scope: Scope;
}

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
  replicas?: number;
  /** Of its pods. */
  labels: Labels;
  annotations: Labels;
  pod: z.infer<typeof podSpec>;
  /** The controller's own. */
  container: z.infer<typeof container>;
}

const words = z.array(z.coerce.string()).default([]);
const map = z.record(z.string(), z.unknown()).catch({});
const variable = z.object({
  name: z.string(),
  value: z.coerce.string().optional(),
  valueFrom: z.object({ fieldRef: z.object({ fieldPath: z.string() }).optional() }).optional(),
});
const port = z.object({
  name: z.string().optional(),
  containerPort: z.coerce.number(),
  hostPort: z.coerce.number().optional(),
  hostIP: z.string().optional(),
});
const container = z.object({
  name: z.coerce.string().default(""),
  image: z.string().default(""),
  command: words,
  args: words,
  env: z.array(variable).default([]),
  ports: z.array(port).catch([]),
  resources: z.object({ requests: map, limits: map }).catch({ requests: {}, limits: {} }),
});
const podSpec = z.looseObject({ containers: z.array(container) });
const workloadSpec = z.object({
  replicas: z.coerce.number().int().optional().catch(undefined),
  template: z.object({ metadata: z.object({ labels: map, annotations: map }).optional(), spec: podSpec }),
});

/** The controllers that run, and those whose existence can be inferred from Ingresses and ConfigMaps. */
export async function findControllers(
  objects: Objects,
  overrides: Record<string, string> = {},
): Promise<OldController[]> {
  const found = objects.workloads.flatMap(controllersIn);
  const running = await Promise.all(found.map(async (it) => ({ ...it, scope: await scopeOf(it, objects, overrides) })));
  const unclaimed = objects.ingresses.filter((ingress) => !running.some((it) => serves(it, ingress)));
  return [...running, ...inferControllers(running, unclaimed, objects)];
}

function controllersIn(object: KubeObject): Omit<OldController, "scope">[] {
  const spec = workloadSpec.safeParse(specOf(object)).data;
  if (!spec) return [];
  const { name, namespace = "default" } = object.metadata;
  const { metadata: { labels, annotations } = { labels: {}, annotations: {} }, spec: pod } = spec.template;
  return pod.containers.flatMap((container) => {
    const line = commandLine(container, namespace);
    const flags = parseFlags(line);
    const { image } = container;
    const isNginx =
      line.some((word) => word.endsWith("/nginx-ingress-controller")) || /ingress-nginx\/controller/.test(image);
    const isCaddy = /caddy(server)?[/-]ingress/.test(image) || (flags.has("config-map") && name.includes("caddy"));
    if (!isNginx && !isCaddy) return [];
    const workload = {
      kind: object.kind ?? "Deployment",
      namespace,
      name,
      replicas: spec.replicas,
      labels,
      annotations,
      pod,
      container,
    };
    return [{ product: isNginx ? "ingress-nginx" : "caddyserver/ingress", name: keyOf(workload), workload, flags }];
  });
}

/** With each `$(NAME)` replaced as the kubelet does it, where the manifest tells the value. */
function commandLine({ command, args, env }: Workload["container"], namespace: string): string[] {
  const variables = new Map<string, string | undefined>([["POD_NAMESPACE", namespace]]);
  for (const { name, value, valueFrom } of env) {
    variables.set(name, valueFrom?.fieldRef?.fieldPath === "metadata.namespace" ? namespace : value);
  }
  return [...command, ...args].map((word) => word.replace(/\$\((\w+)\)/g, (all, it) => variables.get(it) ?? all));
}
