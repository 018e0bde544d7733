import { classOf, LEGACY_CLASS } from "../../kube/ingress-class.ts";
import { CONTROLLER_NAME } from "../../kube/names.ts";
import { compareText, type Ingress, type IngressClass, isInNamespaces, type KubeObject } from "../../kube/objects.ts";
import type { Options } from "../../options/options.ts";
import type { IngressWithMaps } from "./annotations/config-maps.ts";
import type { Marks, Refusal } from "./refusal.ts";

export interface ServedIngress {
  ingress: IngressWithMaps;
  /** Its class is marked as ingress-nginx's, so that controller's path rules apply. */
  nginx: boolean;
  /** Set if it does not fit its namespace's budget. */
  refusal?: Refusal;
  /** Its paths that answer 503, since they would take the requests for a refused Ingress's guarded paths. */
  shut?: Marks;
}

/** Stands for "no class" among class names. */
const CLASSLESS = "";

/** Which Ingresses an installation serves: the result of its options and the cluster's IngressClasses. */
export interface Selection {
  classes: string[];
  nginxClasses: string[];
  /** If it is set, `nginxClasses` are for the field alone, and this is for the annotation. */
  nginxLegacyClass?: string;
  /** Empty means all. */
  namespaces: string[];
}

export function selectionOf(options: Options, ingressClasses: IngressClass[]): Selection {
  const foreign = new Set(foreignClasses(options, ingressClasses).map(({ metadata }) => metadata.name));
  const nginxClasses = new Set(options.nginxClasses);
  const classes = new Set(options.classNames.filter((name) => !foreign.has(name) && !nginxClasses.has(name)));
  if (!options.classRequired) {
    const byDefault = defaultClassOf(ingressClasses);
    if (options.nginxWithoutClass) nginxClasses.add(CLASSLESS);
    else if (byDefault === undefined || classes.has(byDefault)) classes.add(CLASSLESS);
    else if (nginxClasses.has(byDefault)) nginxClasses.add(CLASSLESS);
  }
  const namespaces = new Set(options.watchNamespaces);
  const { nginxLegacyClass } = options;
  return {
    classes: [...classes].sort(),
    nginxClasses: [...nginxClasses].sort(),
    // It is left out when unset, since a selection is compared with one that was stored as JSON.
    ...(nginxLegacyClass && { nginxLegacyClass }),
    namespaces: [...namespaces].sort(),
  };
}

/** The IngressClasses that `classNames` names, but that belong to another controller. */
export function foreignClasses(options: Options, ingressClasses: IngressClass[]): IngressClass[] {
  return ingressClasses.filter(
    ({ metadata: { name }, spec }) =>
      options.classNames.includes(name) &&
      !options.nginxClasses.includes(name) &&
      spec?.controller !== CONTROLLER_NAME &&
      // caddyserver/ingress has no controller name of its own, so its users made one up.
      !spec?.controller?.includes("caddy"),
  );
}

/**
 * The class of Ingresses that name none: the newest default one, as in Kubernetes' own admission. With no
 * default it is the oldest of Forecaddie's, so that two installations never both serve them.
 */
function defaultClassOf(ingressClasses: IngressClass[]): string | undefined {
  const age = ({ metadata }: IngressClass): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const byAge = ingressClasses.toSorted((a, b) => compareText(age(a), age(b)));
  const byDefault = byAge.findLast(isDefaultClass) ?? byAge.find(({ spec }) => spec?.controller === CONTROLLER_NAME);
  return byDefault?.metadata.name;
}

export function isDefaultClass({ metadata }: IngressClass): boolean {
  return metadata.annotations?.["ingressclass.kubernetes.io/is-default-class"] === "true";
}

export { classOf };

export function select(selection: Selection, ingresses: Ingress[]): ServedIngress[] {
  return ingresses.flatMap((ingress) => {
    if (!isInNamespaces(ingress.metadata, selection.namespaces)) return [];
    const nginx = hasNginxClass(selection, ingress);
    return nginx || selection.classes.includes(classOf(ingress)) ? [{ ingress, nginx }] : [];
  });
}

export function hasNginxClass(
  { nginxClasses, nginxLegacyClass }: Pick<Selection, "nginxClasses" | "nginxLegacyClass">,
  ingress: Ingress,
): boolean {
  if (nginxLegacyClass === undefined) return nginxClasses.includes(classOf(ingress));
  // For ingress-nginx the field wins over the annotation.
  const [field, annotation] = [ingress.spec?.ingressClassName, ingress.metadata.annotations?.[LEGACY_CLASS]];
  return !field && annotation !== undefined
    ? annotation === nginxLegacyClass
    : nginxClasses.includes(field ?? CLASSLESS);
}

/** The order of precedence among Ingresses. One from a file has no age yet, and would be the youngest. */
export function oldestFirst({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return (
    compareText(a.creationTimestamp ?? "~", b.creationTimestamp ?? "~") ||
    compareText(a.namespace ?? "default", b.namespace ?? "default") ||
    compareText(a.name, b.name)
  );
}
