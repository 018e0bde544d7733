// Which table a request reads, if its host has none of its own. See lookup.ts for how the choice is made safe.
import {
  always,
  type CaddyRoute,
  equals,
  matches,
  not,
  setEdited,
  setVars,
  subroute,
  when,
} from "../../../shared/caddy/routes/json.ts";
import { HOST } from "../../../shared/caddy/routes/row.ts";
import { PORT_VARIABLES } from "../../../shared/protocol/ports.ts";
import { ANY_LABEL, HOST_NAME, NO_HOST, OWN_ROUTES } from "./names.ts";

/** The request's host, or empty if that is not safe to look up. */
export const OWN = "{http.vars.own}";

/** Sets the variable `folder` to the start of the first of these hosts' tables that exists, or else to `/nowhere/`. */
type Choose = (...hosts: string[]) => CaddyRoute[];

export interface HostChoice {
  /** The name of the table of the request's own host. */
  own: string;
  /** These run once, and then `choose` does, perhaps twice. */
  prepare: CaddyRoute[];
  choose: CaddyRoute[];
  namedRoutes: Record<string, CaddyRoute>;
}

/** On the usual ports, a wildcard stands for one label. */
export function usualChoice(choose: Choose): HostChoice {
  const wildcard = matches(HOST, `^[^.]+(\\.${HOST_NAME})$`, "wildcard");
  const prepare = [
    always(setVars({ wildcard: "" })),
    when(wildcard, setVars({ wildcard: `${ANY_LABEL}{http.regexp.wildcard.1}` })),
  ];
  return { own: OWN, prepare, choose: choose(OWN, "{http.vars.wildcard}", ANY_LABEL), namedRoutes: {} };
}

const WIDER = `${OWN_ROUTES}wider`;
/** This many wildcards are tried in one step. */
const AT_ONCE = 4;

/** The key of a host's entry on the request's port. */
export function onPort(host: string): string {
  return `${host}:{http.vars.${PORT_VARIABLES.pod}}`;
}

/** On a further port, only that port's tables count, and a wildcard stands for any number of labels. */
export function portChoice(choose: Choose): HostChoice {
  const [name, left] = ["{http.vars.safe_host}", "{http.vars.host_left}"];
  // Each group is one label shorter. Past the last label it is empty, which gives the table for any host.
  const suffixes = matches(
    left,
    `^[^.]*${"(\\.[^.]*".repeat(AT_ONCE - 1)}(\\.(.*))?${")?".repeat(AT_ONCE - 1)}$`,
    "suffix",
  );
  const suffix = (number: number): string => `{http.regexp.suffix.${number}}`;
  const wildcards = Array.from({ length: AT_ONCE }, (_, index) => onPort(ANY_LABEL + suffix(index + 1)));
  const goOn = [
    when(equals(suffix(AT_ONCE), ""), subroute(choose(NO_HOST))),
    when(not(equals(suffix(AT_ONCE), "")), setVars({ host_left: suffix(AT_ONCE + 1) }), {
      handler: "invoke",
      name: WIDER,
    }),
  ];
  const wider = [
    when(suffixes),
    ...choose(onPort(OWN), ...wildcards),
    when(equals("{http.vars.folder}", "/nowhere/"), subroute(goOn)),
  ];
  const prepare = [
    always(setVars({ safe_host: HOST })),
    when(equals(OWN, ""), ...setEdited("safe_host", HOST, [{ search_regexp: "[^-a-z0-9_.]|^\\.", replace: "~" }])),
    when(matches(name, "^.{254}"), setVars({ safe_host: "" })),
  ];
  return {
    own: onPort(OWN),
    prepare,
    choose: [always(setVars({ host_left: name }), { handler: "invoke", name: WIDER })],
    namedRoutes: { [WIDER]: always(subroute(wider)) },
  };
}
