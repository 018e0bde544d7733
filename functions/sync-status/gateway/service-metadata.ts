// The name, labels and annotations of a Gateway's Service. The Service is in the installation's namespace, where
// load balancer and DNS controllers act on what it says, so a Gateway's owner may not put just anything there.
import { hash } from "node:crypto";
import { GATEWAY_ANNOTATION } from "../../../shared/installation/gateway/port-record.ts";
import { GATEWAY_NAME_LABEL, type Gateway } from "../../../shared/kube/gateway.ts";
import { GATEWAY_SERVICE_PREFIX, PREFIX } from "../../../shared/kube/names.ts";
import { keyOf, type ObjectKey, type Service } from "../../../shared/kube/objects.ts";
import type { Options } from "../../../shared/options/options.ts";

type Entries = Record<string, string>;

export interface ServiceMetadata {
  labels: Entries;
  annotations: Entries;
  /** The Gateway's labels and annotations that are not copied. */
  leftOut: string[];
}

/** On the Service: the labels and annotations that we wrote, so that we remove no others. */
const WRITTEN_KEYS = `${PREFIX}/written-keys`;
export const NAMESPACE_LABEL = `${PREFIX}/gateway-namespace`;
export const CLASS_ANNOTATION = `${PREFIX}/gateway-class`;

const WORD = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const KEY = new RegExp(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${WORD}$`);
const LABEL_VALUE = new RegExp(`^(${WORD})?$`);
/** Kubernetes, load balancers, meshes and deployment tools select Services by labels under these domains. */
const RESERVED_LABEL =
  /^([^/]*\.)?(kubernetes\.io|k8s\.io|k8s\.aws|amazonaws\.com|helm\.sh|(forecaddie|argoproj|fluxcd|cilium|istio|metallb)\.io)\//;

/** The hash tells apart Gateways of the same name, and is too long for anyone to aim at another's. */
export function serviceNameOf(gateway: ObjectKey): string {
  const readable = gateway.name.replaceAll(".", "-").slice(0, 27);
  return `${GATEWAY_SERVICE_PREFIX}${readable}-${hash("sha256", keyOf(gateway)).slice(0, 16)}`;
}

export function metadataFor({ metadata, spec }: Gateway, options: Options): ServiceMetadata {
  const leftOut: string[] = [];
  const copied = (entries: Entries = {}, isAllowed: (key: string, value: string) => boolean): Entries => {
    const texts = Object.entries(entries).map(([key, value]) => [key, String(value)] as const);
    const allowed = texts.filter(([key, value]) => KEY.test(key) && isAllowed(key, value));
    leftOut.push(...texts.filter((entry) => !allowed.includes(entry)).map(([key]) => key));
    return Object.fromEntries(allowed);
  };
  const labels = {
    ...copied(spec.infrastructure?.labels, (key, value) => !RESERVED_LABEL.test(key) && LABEL_VALUE.test(value)),
    ...options.gatewayService.labels,
    "app.kubernetes.io/managed-by": "forecaddie",
    [GATEWAY_NAME_LABEL]: metadata.name.slice(0, 63).replace(/[-.]+$/, ""),
    [NAMESPACE_LABEL]: metadata.namespace ?? "",
  };
  const annotations = {
    ...options.gatewayService.annotations,
    ...copied(spec.infrastructure?.annotations, (key) =>
      options.gatewayAnnotations.some((pattern) => matches(pattern, key)),
    ),
    [GATEWAY_ANNOTATION]: keyOf(metadata),
    [CLASS_ANNOTATION]: spec.gatewayClassName,
  };
  return { labels, annotations, leftOut };
}

/** `*` stands for any text without a slash. */
function matches(pattern: string, key: string): boolean {
  return new RegExp(`^${pattern.split("*").map(RegExp.escape).join("[^/]*")}$`).test(key);
}

/** Our labels and annotations, together with those that others have put on the stored Service. */
export function mergedMetadata(wanted: ServiceMetadata, stored?: Service): { labels: Entries; annotations: Entries } {
  const written = new Set(stored?.metadata.annotations?.[WRITTEN_KEYS]?.split(","));
  const others = (entries: Entries = {}): Entries =>
    Object.fromEntries(Object.entries(entries).filter(([key]) => !written.has(key)));
  const keys = Object.keys({ ...wanted.labels, ...wanted.annotations }).sort();
  return {
    labels: { ...others(stored?.metadata.labels), ...wanted.labels },
    annotations: { ...others(stored?.metadata.annotations), ...wanted.annotations, [WRITTEN_KEYS]: keys.join() },
  };
}
