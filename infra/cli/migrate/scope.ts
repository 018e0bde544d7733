// Which Ingresses an old controller serves, by its own rules, and the options that select the same ones.

import { namespaces } from "../../../shared/kube/gateway.ts";
import { LEGACY_CLASS } from "../../../shared/kube/ingress-class.ts";
import { DEFAULT_NAMESPACE, NAMESPACE_NAME } from "../../../shared/kube/names.ts";
import type { Ingress } from "../../../shared/kube/objects.ts";
import { classOf, hasNginxClass } from "../../../shared/translate/ingress/selection.ts";
import { optionsFrom } from "../manifests/options.ts";
import type { OldController } from "./controllers.ts";
import { type Flags, isOn } from "./flags.ts";
import type { Objects } from "./objects.ts";
import type { Note, Plan } from "./plan.ts";
import { nameLabel, parseSelector, selects } from "./selectors.ts";

export interface Scope {
  classes: string[];
  /** ingress-nginx's `--ingress-class`, which is for the annotation alone. `classes` are then for the field alone. */
  legacyClass?: string;
  classless: boolean;
  /** Absent for all. */
  namespaces?: string[];
  /** What the input does not tell, and what was assumed. */
  doubts: Note[];
}

const NGINX_CONTROLLER = "k8s.io/ingress-nginx";

export async function scopeOf(
  { product, flags }: Pick<OldController, "product" | "flags">,
  objects: Objects,
  overrides: Record<string, string>,
): Promise<Scope> {
  const scope: Scope =
    product === "ingress-nginx"
      ? nginxScope(flags, objects)
      : {
          classes: [flags.get("class-name") ?? "caddy"],
          classless: !isOn(flags.get("class-name-required")),
          doubts: [],
        };
  const [named, selector] = [
    flags.get("watch-namespace") ?? flags.get("namespace"),
    flags.get("watch-namespace-selector"),
  ];
  if (named && NAMESPACE_NAME.test(named)) return { ...scope, namespaces: [named] };
  if (!named && !selector) return scope;
  if (overrides.watchNamespaces) return { ...scope, namespaces: optionsFrom(overrides).options.watchNamespaces };
  const found = named
    ? { namespaces: [], why: `"${named}" is not a namespace's name.` }
    : await selected(selector ?? "", objects);
  if (found.why) {
    const message = `${found.why} Name the namespaces with --option watchNamespaces=NAMES.`;
    const subject = named ? "--watch-namespace" : "--watch-namespace-selector";
    scope.doubts.push({ subject, verdict: "change", message, guard: found.namespaces.length === 0 });
  }
  return { ...scope, namespaces: found.namespaces };
}

function nginxScope(flags: Flags, { ingressClasses, complete }: Objects): Scope {
  const controller = flags.get("controller-class") ?? NGINX_CONTROLLER;
  const legacyClass = flags.get("ingress-class") ?? "nginx";
  const byName = isOn(flags.get("ingress-class-by-name"));
  const classes = ingressClasses
    .filter(({ metadata, spec }) => spec?.controller === controller || (byName && metadata.name === legacyClass))
    .map(({ metadata }) => metadata.name);
  const scope: Scope = { classes, legacyClass, classless: isOn(flags.get("watch-ingress-without-class")), doubts: [] };
  if (complete || ingressClasses.some(({ metadata }) => metadata.name === legacyClass)) return scope;
  if (byName) return { ...scope, classes: [...classes, legacyClass] };
  if (classes.length > 0) return scope;
  // A second installation often leaves `--ingress-class` at its default, which is the first one's class.
  const likely = controller === NGINX_CONTROLLER || legacyClass !== "nginx";
  const effect = likely ? `"${legacyClass}" is taken to be its name` : "no ingressClassName is served";
  const message = `No IngressClass of "${controller}" is among the files, so ${effect}. Add it.`;
  const doubt: Note = { subject: "--controller-class", verdict: likely ? "differs" : "change", message, guard: false };
  return { ...scope, classes: likely ? [legacyClass] : [], doubts: [doubt] };
}

/** The namespaces that a label selector picks, and why there may be more. */
async function selected(text: string, objects: Objects): Promise<{ namespaces: string[]; why?: string }> {
  const [selector, all] = [parseSelector(text), await objects.list(namespaces)];
  if (!selector) return { namespaces: [], why: `"${text}" is not a label selector.` };
  if (!all) return { namespaces: [], why: "You may not list namespaces." };
  const matching = all.filter(({ metadata }) => selects(selector, { ...metadata.labels, ...nameLabel(metadata.name) }));
  const used = new Set(objects.ingresses.map(({ metadata }) => metadata.namespace));
  const unknown = [...used.difference(new Set(all.map(({ metadata }) => metadata.name)))];
  const picked = matching.map(({ metadata }) => metadata.name).sort();
  if (unknown.length > 0) {
    return {
      namespaces: picked,
      why: `These Namespaces are not among the files, and count as unwatched: ${unknown.join(", ")}.`,
    };
  }
  return { namespaces: picked, why: picked.length === 0 ? "It selects no Namespace of the input." : undefined };
}

export function serves({ scope, flags }: OldController, ingress: Ingress): boolean {
  if (scope.namespaces?.includes(ingress.metadata.namespace ?? "") === false) return false;
  if (ingress.spec?.defaultBackend && isOn(flags.get("disable-catch-all"))) return false;
  const classes = scope.classless ? [...scope.classes, ""] : scope.classes;
  if (scope.legacyClass === undefined) return classes.includes(classOf(ingress));
  return hasNginxClass({ nginxClasses: classes, nginxLegacyClass: scope.legacyClass }, ingress);
}

/** What the old controller left unserved must not become public. */
export function planScope(plan: Plan, { product, scope, flags }: OldController, objects: Objects): void {
  const { classes, legacyClass, classless, namespaces, doubts } = scope;
  plan.notes.push(...doubts);
  if (product === "ingress-nginx") {
    plan.set("classes", { classNames: [], nginxClasses: classes });
    if (classless) plan.set("--watch-ingress-without-class", { nginxWithoutClass: true });
    if (legacyClass !== undefined && needsLegacyClass(scope, objects))
      plan.set("--ingress-class", { nginxLegacyClass: legacyClass });
  } else plan.set("-class-name", { classNames: classes });
  const exists = objects.ingressClasses.some(({ metadata }) => classes.includes(metadata.name));
  if (product === "ingress-nginx" || exists) plan.values.ingressClass = { create: false };
  if (!classless) plan.set("classes", { classRequired: true });
  // An empty list would mean every namespace.
  if (namespaces) plan.set("namespaces", { watchNamespaces: namespaces.length > 0 ? namespaces : [DEFAULT_NAMESPACE] });
  if (flags.get("watch-namespace-selector") && doubts.length === 0) {
    plan.differs(
      "--watch-namespace-selector",
      "The option watchNamespaces lists the namespaces of today. Add later ones yourself.",
    );
  }
}

/** With one name for both the field and the annotation, `nginxClasses` is enough unless an Ingress has the two at odds. */
function needsLegacyClass({ classes, legacyClass }: Scope, { ingresses }: Objects): boolean {
  const atOdds = (ingress: Ingress): boolean => {
    const annotation = ingress.metadata.annotations?.[LEGACY_CLASS];
    return (
      annotation !== undefined &&
      (annotation === "" || annotation !== (ingress.spec?.ingressClassName ?? classOf(ingress)))
    );
  };
  return classes.join() !== legacyClass || ingresses.some(atOdds);
}
