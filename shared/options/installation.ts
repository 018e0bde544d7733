import * as z from "zod";
import { NAMESPACE_NAME } from "../kube/names.ts";
import { flag, list, text } from "./row.ts";

export const namespaceName = z.string().regex(NAMESPACE_NAME, "not a namespace's name");
export const namespaceList = z.array(z.string().toLowerCase().pipe(namespaceName)).default([]);

/** Allows more characters than an IngressClass's name, because the annotation `kubernetes.io/ingress.class` does. */
const className = z
  .string()
  .toLowerCase()
  .regex(/^\w[-\w./:]*$/, "not a class's name");

/** Which Ingresses an installation serves, and which config formats its sidecars read. */
export const installationOptions = {
  configFormats: list(
    z.array(z.coerce.number().int().positive(), { error: "required; the chart sets it" }).min(1),
    "The formats of the published config that this cluster's sidecars read. The chart sets it.",
  ),
  classNames: list(z.array(className).default(["caddy"]), "The Ingress classes to serve."),
  classRequired: flag(false, "Leaves Ingresses with no class alone."),
  nginxClasses: list(
    z.array(className).default([]),
    "Further classes to serve with ingress-nginx's path rules, whether their IngressClass is another controller's or gone.",
  ),
  nginxLegacyClass: text(
    z.string().optional(),
    "ingress-nginx's `--ingress-class`. With it, `nginxClasses` match only `ingressClassName`, and an Ingress without that field is served if its annotation `kubernetes.io/ingress.class` has this value.",
  ),
  nginxWithoutClass: flag(
    false,
    "ingress-nginx's `--watch-ingress-without-class`: serves Ingresses with no class by its path rules, whichever class is the default.",
  ),
  watchNamespaces: list(
    namespaceList,
    "The namespaces whose Ingresses, Gateways and routes are served. Empty means all.",
  ),
  confirmSelection: text(
    z.string().optional(),
    "Confirms a change of classes or namespaces that was held because it drops most hosts. The Warning gives the value.",
  ),
};
