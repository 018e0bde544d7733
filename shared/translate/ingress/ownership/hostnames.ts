// The annotations that say which names an Ingress asks of DNS. They are read here, and not with the rest of
// external-dns's, because a name from `hostname` is held like a rule's host.
import * as z from "zod";
import { PREFIX } from "../../../kube/names.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import { parseHost } from "../../../options/addresses.ts";

export const DNS_OPT_OUT = `${PREFIX}/dns`;
/** external-dns's two prefixes. The first wins where an Ingress has an annotation under both. */
export const EXTERNAL_DNS = ["external-dns.kubernetes.io/", "external-dns.alpha.kubernetes.io/"];

export interface Hostnames {
  optedOut: boolean;
  /** The valid names in `hostname`. */
  names: string[];
  /** Its other items, as they were typed. */
  invalid: string[];
}

/** The key under which an object has one of external-dns's annotations, or "" if it has none. */
export function externalDnsKey({ metadata: { annotations = {} } }: KubeObject, name: string): string {
  return EXTERNAL_DNS.map((prefix) => prefix + name).find((key) => annotations[key]?.trim()) ?? "";
}

/** The annotation that says whether the spec's hosts count, those in `hostname`, or both. */
export function hostSourceOf({ kind }: { kind?: string }): string {
  return kind?.endsWith("Route") ? "gateway-hostname-source" : "ingress-hostname-source";
}

export function readHostnames(object: KubeObject): Hostnames {
  const all = object.metadata.annotations ?? {};
  const read = (name: string): string | undefined => all[externalDnsKey(object, name)]?.trim();
  const enabled = all[DNS_OPT_OUT] === undefined || z.stringbool().safeParse(all[DNS_OPT_OUT].trim()).data;
  const optedOut = enabled === false || (read("controller") ?? "dns-controller") !== "dns-controller";
  const isIgnored = optedOut || read(hostSourceOf(object))?.toLowerCase() === "defined-hosts-only";
  const typed = isIgnored ? [] : listItems(read("hostname") ?? "");
  return {
    optedOut,
    names: [...new Set(typed.flatMap((text) => parseHost(text) ?? []))],
    invalid: typed.filter((text) => !parseHost(text)),
  };
}

export function listItems(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}
