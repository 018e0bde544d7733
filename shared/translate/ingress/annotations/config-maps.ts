// The ConfigMaps that an Ingress names. They are read with it, and then count as a part of it.
import { type ConfigMap, compareText, type Ingress, keyOf, type ObjectKey } from "../../../kube/objects.ts";
import type { LocalName } from "../../../model/filters.ts";
import type { HeaderEdit } from "../../../model/headers.ts";
import type { Template } from "../../../model/template.ts";
import type { Options } from "../../../options/options.ts";
import { isShared } from "../../../options/shared-objects.ts";
import { headerEdit, headerMap, isWithinLimits, OVER_LIMITS } from "./headers.ts";
import type { ReadAnnotations } from "./read.ts";
import { NGINX } from "./table.ts";
import { template } from "./templates.ts";
import { InvalidValue, type Parser } from "./values.ts";

/** A ConfigMap's entries in the order of their keys, or why there are none. */
export type MapContent = [key: string, value: string][] | "missing" | "forbidden" | "tooLarge";

/** By `namespace/name`. */
export type MapContents = Record<string, MapContent>;

/** An Ingress as it is read. One that names no ConfigMap has no `configMaps`. */
export type IngressWithMaps = Ingress & { configMaps?: MapContents };

/** How each annotation's ConfigMap is read. As in ingress-nginx, a `$` in `custom-headers` is text. */
const VALUES: Record<string, Parser<Template>> = {
  [`${NGINX}custom-headers`]: (text) => [text],
  [`${NGINX}auth-proxy-set-headers`]: template,
};

export function contentOf(configMap: ConfigMap | undefined): MapContent {
  if (!configMap) return "missing";
  const entries = Object.entries(configMap.data ?? {}).sort(([a], [b]) => compareText(a, b));
  return isWithinLimits(entries.map((entry) => entry.join(""))) ? entries : "tooLarge";
}

/** The ConfigMaps that the Ingress names, whether or not it may use them. */
export function mapsNamedBy({ metadata: { namespace = "default", annotations } }: Ingress): Required<ObjectKey>[] {
  return Object.keys(VALUES).flatMap((key) => {
    const text = annotations?.[key]?.trim();
    try {
      const named = text ? headerMap(text) : undefined;
      return named ? { namespace: named.namespace ?? namespace, name: named.name } : [];
    } catch (error) {
      if (error instanceof InvalidValue) return [];
      throw error;
    }
  });
}

export function mapsUsedBy(ingress: Ingress, { sharedConfigMaps }: Options): Required<ObjectKey>[] {
  const own = ingress.metadata.namespace ?? "default";
  return mapsNamedBy(ingress).filter((key) => key.namespace === own || isShared(key, sharedConfigMaps));
}

export function withMaps(ingress: Ingress, options: Options, find: (key: ObjectKey) => MapContent): IngressWithMaps {
  const used = mapsUsedBy(ingress, options);
  if (used.length === 0) return ingress;
  return { ...ingress, configMaps: Object.fromEntries(used.map((key) => [keyOf(key), find(key)])) };
}

/** The lookup for `withMaps`, among ConfigMaps that are at hand. */
export function contentsOf(configMaps: ConfigMap[]): (key: ObjectKey) => MapContent {
  const byKey = new Map(configMaps.map((one) => [keyOf(one.metadata), one]));
  return (key) => contentOf(byKey.get(keyOf(key)));
}

export function describeLack(key: string, lack: Extract<MapContent, string>): string {
  if (lack === "missing") return `ConfigMap "${key}" does not exist.`;
  if (lack === "tooLarge") return `ConfigMap "${key}" has ${OVER_LIMITS}.`;
  return `The functions may not read ConfigMap "${key}": upgrade the chart, which grants that.`;
}

/** Gives each annotation its ConfigMap's headers. As in ingress-nginx, the routes close if those are missing or invalid. */
export function fillInMaps({ values, findings }: ReadAnnotations, own: string, contents: MapContents = {}): void {
  for (const [annotation, parse] of Object.entries(VALUES)) {
    const [named, finding] = [values.get(annotation) as LocalName | undefined, findings.get(annotation)];
    if (finding?.outcome === "invalid") findings.set(annotation, { ...finding, guard: true });
    if (!named || !finding) continue;
    const key = keyOf({ namespace: named.namespace ?? own, name: named.name });
    const edits = editsIn(key, own, contents[key], parse);
    values.set(annotation, { ...named, edits: typeof edits === "string" ? [] : edits });
    if (typeof edits !== "string") continue;
    // An older chart served an Ingress without its response headers, and deploying the stack must not close that.
    const fault = contents[key] === "forbidden" ? { outcome: "unsupported" as const } : { guard: true };
    findings.set(annotation, { ...finding, outcome: "invalid", ...fault, message: edits });
  }
}

/** The ConfigMap's headers, or a sentence on what is wrong. It has no `content` if the Ingress may not use it. */
function editsIn(
  key: string,
  own: string,
  content: MapContent | undefined,
  parse: Parser<Template>,
): HeaderEdit[] | string {
  if (!content && !key.startsWith(`${own}/`)) {
    return `ConfigMap "${key}" is in another namespace: copy it to "${own}", or have the operator list it in the option sharedConfigMaps.`;
  }
  if (!Array.isArray(content)) return describeLack(key, content ?? "missing");
  try {
    return content.map(([name, text]) => headerEdit("set", name, text, parse));
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return `In ConfigMap "${key}", ${error.message}.`;
  }
}
