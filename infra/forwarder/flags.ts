import { parseArgs } from "node:util";
import * as z from "zod/mini";
import { type KindName, parseKind } from "../../shared/kube/discovery.ts";
import { messageOf } from "../../shared/kube/errors.ts";
import { DEFAULT_NAMESPACE, NAMESPACE_NAME } from "../../shared/kube/names.ts";
import { CLUSTER_NAME, CLUSTER_NAME_RULE } from "../../shared/protocol/events.ts";

interface FurtherKind extends KindName {
  namespace?: string;
  labelSelector?: string;
}

export interface Flags {
  cluster: string;
  bus: string;
  namespace: string;
  /** An empty list means every namespace. */
  watchNamespaces: string[];
  /** Where an Ingress or an option may name a ConfigMap. By default, `watchNamespaces`. */
  configMapNamespaces: string[];
  gatewayApi: boolean;
  kinds: FurtherKind[];
  health: { host?: string; port: number };
  heartbeatMs: number;
}

const LABEL = String.raw`\s*[\w./-]+\s*`;
const REQUIREMENT = String.raw`(\s*!${LABEL}|${LABEL}((!=|==?|<|>)\s*([\w.-]+\s*)?|\s(in|notin)\s*\([\w.,\s-]*\)\s*)?)`;
const LABEL_SELECTOR = new RegExp(`^(${REQUIREMENT}(,${REQUIREMENT})*)?$`);

const kindEntries = z.array(
  z.strictObject({ kind: z.string(), namespace: z.optional(z.string()), labelSelector: z.optional(z.string()) }),
);

export function parseFlags(args: string[]): Flags {
  const text = (byDefault = "") => ({ type: "string", default: byDefault }) as const;
  const { values } = parseArgs({
    args,
    options: {
      cluster: text(),
      bus: text(),
      namespace: text(DEFAULT_NAMESPACE),
      "watch-namespaces": text(),
      "config-map-namespaces": text(),
      "gateway-api": { type: "boolean", default: false },
      kinds: text("[]"),
      "health-address": text(":8081"),
      "heartbeat-seconds": text("300"),
    },
  });
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(values["health-address"]) ?? [];
  const heartbeatMs = Number(values["heartbeat-seconds"]) * 1000;
  if (!CLUSTER_NAME.test(values.cluster)) throw new Error(`--cluster must be ${CLUSTER_NAME_RULE}`);
  if (!values.bus) throw new Error("--bus must be the name or ARN of the stack's event bus");
  if (!port) throw new Error("--health-address must be HOST:PORT or :PORT");
  if (!(heartbeatMs > 0)) throw new Error("--heartbeat-seconds must be a positive number");
  return {
    cluster: values.cluster,
    bus: values.bus,
    namespace: namespaceName(values.namespace),
    watchNamespaces: namespaceNames(values["watch-namespaces"]),
    configMapNamespaces: namespaceNames(values["config-map-namespaces"] || values["watch-namespaces"]),
    gatewayApi: values["gateway-api"],
    kinds: parseKinds(values.kinds),
    health: { host: host || undefined, port: Number(port) },
    heartbeatMs,
  };
}

function parseKinds(json: string): FurtherKind[] {
  try {
    const entries = kindEntries.safeParse(JSON.parse(json)).data;
    if (!entries) throw new Error(`${json} is not a list of {kind, namespace?, labelSelector?}`);
    return entries.map(({ kind, namespace, labelSelector = "" }) => {
      if (!LABEL_SELECTOR.test(labelSelector)) throw new Error(`"${labelSelector}" is not a label selector`);
      return { ...parseKind(kind), namespace: namespace ? namespaceName(namespace) : undefined, labelSelector };
    });
  } catch (error) {
    throw new Error(`--kinds: ${messageOf(error)}`);
  }
}

function namespaceNames(text: string): string[] {
  return [...new Set(text.split(/[\s,]+/).filter(Boolean))].map(namespaceName);
}

function namespaceName(name: string): string {
  if (!NAMESPACE_NAME.test(name)) throw new Error(`"${name}" is not a namespace's name`);
  return name;
}
