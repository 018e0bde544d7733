// The operator's header edits: from the options and the ConfigMaps that those name, to the model.
import { type ObjectKey, parseKey } from "../../kube/objects.ts";
import { filterOf } from "../../model/filters.ts";
import { editsHeader, type HeaderEdit, type InstallationHeaders } from "../../model/headers.ts";
import type { Route } from "../../model/route.ts";
import { type HeaderOption, headerEntry } from "../../options/header-edits.ts";
import type { Options } from "../../options/options.ts";
import { describeLack, type MapContent } from "./annotations/config-maps.ts";
import { withKnownVariables } from "./annotations/templates.ts";
import { setFilter } from "./filters/index.ts";

const SIDES = ["requestHeaders", "responseHeaders"] as const;

export function mapsNamedIn(options: Options): ObjectKey[] {
  return SIDES.flatMap((side) => options[`${side}From`] ?? []).map(parseKey);
}

/**
 * The options, with their ConfigMaps' entries among the headers to set. As in ingress-nginx, a missing ConfigMap sets
 * none and closes nothing. `faults` say what was left out.
 */
export function withOptionMaps(
  given: Options,
  find: (key: ObjectKey) => MapContent,
): { options: Options; faults: string[] } {
  const options = { ...given };
  const faults: string[] = [];
  for (const side of SIDES) {
    const key = given[`${side}From`];
    if (!key) continue;
    const content = find(parseKey(key));
    if (typeof content === "string") {
      faults.push(`The option ${side}From sets no headers. ${describeLack(key, content)}`);
      continue;
    }
    const read = content.map((entry) => ({ name: entry[0], ...headerEntry.safeParse(entry) }));
    for (const { name, error } of read) {
      if (error) faults.push(`The key "${name}" of ConfigMap "${key}" is left out: ${error.issues[0]?.message}.`);
    }
    const entries = read.flatMap(({ data }) => (data ? [data] : []));
    options[side] = { ...given[side], set: { ...Object.fromEntries(entries), ...given[side].set } };
  }
  return { options, faults };
}

const known = new WeakMap<Options, InstallationHeaders>();

export function installationHeadersOf(options: Options): InstallationHeaders {
  const headers = known.get(options) ?? {
    backend: editsOf(options.requestHeaders),
    hide: options.hideHeaders,
    response: editsOf(options.responseHeaders),
  };
  known.set(options, headers);
  return headers;
}

function editsOf({ remove = [], set = {}, add = {} }: HeaderOption): HeaderEdit[] {
  const each = (action: "set" | "add", values: Record<string, string>): HeaderEdit[] =>
    Object.entries(values).map(([name, text]) => ({ action, name, value: withKnownVariables(text) }));
  return [...remove.map((name): HeaderEdit => ({ action: "remove", name })), ...each("set", set), ...each("add", add)];
}

/** A proxy makes one edit of each header. So a route that edits one of the installation's takes all of those in. */
export function mergeBackendHeaders(route: Route, options: Options): void {
  const own = filterOf(route.filters, "backendHeaders");
  if (!own || own.includesInstallation) return;
  const { backend } = installationHeadersOf(options);
  if (!backend.some(({ name }) => editsHeader(own.edits, name))) return;
  setFilter(route, { ...own, edits: [...backend, ...own.edits], includesInstallation: true });
}
