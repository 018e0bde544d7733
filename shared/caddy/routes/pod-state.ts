// Reads a backend's state, which the sidecar keeps current: see shared/protocol/pods.ts.
import { DEFAULT_RUN_DIRECTORY, NO_PODS_STATE, PODS_LINK, STALE_FOLDER } from "../../protocol/pods.ts";
import {
  always,
  type CaddyRoute,
  define,
  equals,
  type Handler,
  type Mapping,
  type Matcher,
  setVars,
  subroute,
  when,
} from "./json.ts";

/** The name of the backend's file in the sidecar's table, or empty if it has none. */
export const STATE = "{http.vars.pods}";

export function inState(...states: ("few" | "many" | "none")[]): Matcher {
  return equals("{pods.state}", ...states);
}

function find(pattern: string, try_policy = "first_exist_fallback"): Matcher {
  return { file: { root: DEFAULT_RUN_DIRECTORY, try_files: [pattern], try_policy } };
}

/** Matches if the backend's published address is no longer its Service's. */
export function isStale(key: string): Matcher {
  return find(`/${STALE_FOLDER}/${key}`, "first_exist");
}

/** Sets `STATE` to `known`, or if that is empty, to the state of the backend with this key. */
export function readState(key: string, known: string, format: 1 | 2): CaddyRoute[] {
  const ifStale = when(isStale(key), setVars({ pods: NO_PODS_STATE }));
  const lookUp = subroute([
    always(setVars({ backend: key })),
    // The second matcher clears the result of an earlier look-up.
    when([find(`/${PODS_LINK}/{pods.folder}/*`), find("/")], setVars({ pods: "{pods.found}" })),
    ...(format === 1 ? [] : [when(equals(STATE, ""), subroute([ifStale]))]),
  ]);
  return [always(setVars({ pods: known })), when(equals(STATE, ""), lookUp)];
}

export function statePlaceholders(): Handler[] {
  const backend = "{http.vars.backend}";
  const folder = define("{pods.folder}", backend, [{ input_regexp: "^\\[(.*)\\](.*)", outputs: ["$1$2"] }], backend);
  const name: Mapping = { input_regexp: "^/[^/]*/[^/]*/([a-z].*)", outputs: ["$1"] };
  const found = define("{pods.found}", "{http.matchers.file.relative}", [name], "");
  const fields = {
    handler: "map",
    source: STATE,
    destinations: ["{pods.state}", "{pods.label}", "{pods.port}"],
    mappings: [
      // The common case comes first, because a search for plain text is faster.
      { input_regexp: "^few,", outputs: ["few", null, null] },
      { input_regexp: "^([a-z]+),?([^,]*),?([^,]*)", outputs: ["$1", "$2", "$3"] },
    ],
  };
  return [folder, found, fields];
}
