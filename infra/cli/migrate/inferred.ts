// The old controllers whose Deployments are not among the input, as far as Ingresses and ConfigMaps show them.
import { type Ingress, keyOf } from "../../../shared/kube/objects.ts";
import { classOf } from "../../../shared/translate/ingress/selection.ts";
import type { OldController, Product } from "./controllers.ts";
import type { Flags } from "./flags.ts";
import type { Objects } from "./objects.ts";
import type { Note } from "./plan.ts";

/** The usual names of each product's ConfigMaps, by the flag that would name them. */
const USUAL_CONFIG_MAPS: Record<Product, Record<string, RegExp>> = {
  "ingress-nginx": {
    configmap: /nginx.*(controller|config(uration)?)$|^ingress-nginx$/,
    "tcp-services-configmap": /nginx.*tcp|^tcp-services$/,
    "udp-services-configmap": /nginx.*udp|^udp-services$/,
  },
  "caddyserver/ingress": { "config-map": /caddy.*configmap$/ },
};

const CLASSLESS_DOUBT: Note = {
  subject: "classes",
  verdict: "differs",
  message: "Ingresses with no class are taken to be this controller's. If they are not, set the option classRequired.",
  guard: false,
};

/** `unclaimed` are the Ingresses that none of the `running` controllers serves. */
export function inferControllers(running: OldController[], unclaimed: Ingress[], objects: Objects): OldController[] {
  const inferred = (["ingress-nginx", "caddyserver/ingress"] as const)
    .filter((product) => !running.some((it) => it.product === product))
    .flatMap((product) => infer(product, unclaimed, objects));
  // If no controller was found, assume that Ingresses with no class are served, as caddyserver/ingress does.
  if (running.length === 0 && unclaimed.some((it) => !classOf(it)) && !inferred.some((it) => it.scope.classless)) {
    inferred[0] ??= controllerFor("caddyserver/ingress", "caddyserver/ingress", new Map(), ["caddy"]);
    inferred[0].scope.classless = true;
  }
  for (const { scope } of inferred.filter((it) => it.scope.classless)) scope.doubts.push(CLASSLESS_DOUBT);
  return inferred;
}

function infer(product: Product, unclaimed: Ingress[], objects: Objects): OldController[] {
  const word = product === "ingress-nginx" ? "nginx" : "caddy";
  const controllerOf = new Map(objects.ingressClasses.map(({ metadata, spec }) => [metadata.name, spec?.controller]));
  const pointsToIt = (ingress: Ingress): boolean => {
    const controller = controllerOf.get(classOf(ingress));
    if (controller) return controller.includes(word === "nginx" ? "ingress-nginx" : word);
    const keys = Object.keys(ingress.metadata.annotations ?? {});
    return classOf(ingress).includes(word) || keys.some((key) => key.startsWith(`${word}.ingress.kubernetes.io/`));
  };
  const names = new Set(unclaimed.filter(pointsToIt).map(classOf));
  const flags = new Map<string, string>();
  for (const [flag, usual] of Object.entries(USUAL_CONFIG_MAPS[product])) {
    const found = objects.configMaps.find(({ metadata, data }) => usual.test(metadata.name) && !holdsFiles(data));
    if (found) flags.set(flag, keyOf(found.metadata));
  }
  if (names.size === 0 && flags.size === 0) return [];
  const classless = names.delete("");
  // Classes are taken to be of different installations, such as a public and an internal one, unless their
  // IngressClasses name one controller.
  const groups = [...Map.groupBy([...names].sort(), (name) => controllerOf.get(name) ?? name).values()];
  return (groups.length > 0 ? groups : [[word]]).map((classes, index) => {
    const name = groups.length > 1 ? `${product}:${classes[0]}` : product;
    return controllerFor(product, name, flags, classes, classless && index === 0);
  });
}

function controllerFor(
  product: Product,
  name: string,
  flags: Flags,
  classes: string[],
  classless = false,
): OldController {
  return { product, name, flags, scope: { classes, classless, doubts: [] } };
}

/** Whether a ConfigMap holds files such as `nginx.conf`. It is then an application's nginx, not the controller. */
function holdsFiles(data: Record<string, string> = {}): boolean {
  return Object.keys(data).some((key) => key.includes("."));
}
