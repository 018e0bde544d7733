// Which namespaces may attach routes to a listener, or ListenerSets to a Gateway.
import type { AllowedNamespaces, LabelSelector } from "../../kube/gateway.ts";
import type { KubeObject } from "../../kube/objects.ts";

const NAME_LABEL = "kubernetes.io/metadata.name";

type Labels = Record<string, string | undefined>;

export class Namespaces {
  readonly #labels: Map<string, Labels | undefined>;

  constructor(namespaces: KubeObject[]) {
    this.#labels = new Map(namespaces.map(({ metadata }) => [metadata.name, metadata.labels]));
  }

  /** `own` is the namespace of the object that has `allowed`. */
  allows({ from, selector }: AllowedNamespaces, own: string, namespace: string): boolean {
    if (from !== "Selector") return from === "All" || (from === "Same" && namespace === own);
    return selector !== undefined && selects(selector, { ...this.#labels.get(namespace), [NAME_LABEL]: namespace });
  }
}

/** An expression that is not valid selects nothing. */
export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  const valueOfKey = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels).every(([key, value]) => valueOfKey(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = valueOfKey(key);
      if (values.length === 0) return operator === (value === undefined ? "DoesNotExist" : "Exists");
      return operator === (value !== undefined && values.includes(value) ? "In" : "NotIn");
    })
  );
}
