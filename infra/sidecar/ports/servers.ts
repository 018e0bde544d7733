// Caddy's servers for the further ports. Each is a copy of the published one, which reads only its own ports' rows.
//
// Caddy cannot pick a TLS policy by port, so each HTTPS port has a server of its own. The plain ports share one.
import {
  always,
  type CaddyRoute,
  define,
  equals,
  type Handler,
  type Mapping,
  type Matcher,
  matches,
  not,
  respond,
  setVars,
  subroute,
  when,
} from "../../../shared/caddy/routes/json.ts";
import { HOST, ROW } from "../../../shared/caddy/routes/row.ts";
import { PORT_VARIABLES, type PortProfile } from "../../../shared/protocol/ports.ts";
import { type CaddyVersion, deadlineHandler } from "../caddy/versions.ts";
import type { Json } from "../config/allowed-modules.ts";
import type { AssemblyInputs } from "../config/assemble.ts";
import type { FilledParts } from "../config/compiler.ts";
import { withLookup } from "../config/with-rows.ts";
import { formatAddress } from "../flags.ts";
import { OWN, onPort } from "../rows/host-choice.ts";
import { lookupRoutes } from "../rows/lookup.ts";
import { type CompiledPort, namePattern, policiesOf, type TlsListener } from "./compile.ts";

/** The names of these servers start with this. */
export const PORT_SERVER = "port-";

export interface PortServer extends Json {
  listen: string[];
  tls_connection_policies?: object[];
}

export function portIn(part: FilledParts[string] | undefined): CompiledPort | undefined {
  return part && "port" in part.content ? part.content.port : undefined;
}

export function portsIn(parts: FilledParts): CompiledPort[] {
  const ports = Object.values(parts).flatMap((part) => portIn(part) ?? []);
  return ports.sort((a, b) => a.podPort - b.podPort);
}

export function tlsListenersIn(parts: FilledParts): TlsListener[] {
  return portsIn(parts).flatMap(({ tls }) => tls?.listeners ?? []);
}

export function portServers(published: Json, inputs: AssemblyInputs): Record<string, PortServer> {
  const { parts, layout, version } = inputs;
  const isEntitled = inputs.tls.automatic.matchers(OWN, "{http.regexp.parent.0}", onPort);
  const lookup = lookupRoutes(layout.runDirectory, [], true);
  const profiles = Object.entries(parts).flatMap(([id, { content }]) =>
    "portProfile" in content ? { id, ...content.portProfile } : [],
  );
  const usual = profiles.find(({ podPort }) => !podPort)?.id ?? "";
  // The PROXY protocol hides the port that a connection came to.
  const canShare = ({ tls }: CompiledPort): boolean => !tls && !published.listener_wrappers;
  const groups = Map.groupBy(portsIn(parts), (port) => `${PORT_SERVER}${canShare(port) ? "plain" : port.podPort}`);
  const serverOf = (ports: CompiledPort[]): PortServer => {
    const tls = ports[0]?.tls;
    const own = profiles.filter(({ podPort }) => !podPort || ports.some((port) => port.podPort === podPort));
    const routes = [...lookup.routes, ...refuseMisdirected(tls?.listeners ?? [], isEntitled)];
    const byId = new Map(own.map((profile) => [profile.id, withDeadline(profile, version)]));
    const server = withLookup(published, { ...lookup, routes }, byId, usual);
    return {
      ...server,
      listen: ports.map(({ podPort }) => formatAddress({ host: layout.http.host, port: podPort })),
      listener_wrappers: (published.listener_wrappers as Json[] | undefined)?.filter(
        (it) => tls || it.wrapper !== "tls",
      ),
      protocols: tls ? ["h1", "h2"] : ["h1", "h2c"],
      tls_connection_policies: tls && policiesOf(tls),
      routes: [always(...notePort(ports)), ...(server.routes as object[])],
    };
  };
  return Object.fromEntries([...groups].map(([name, ports]) => [name, serverOf(ports)]));
}

function notePort(ports: CompiledPort[]): Handler[] {
  const note = (pod: string, dialled: string): Handler =>
    setVars({ [PORT_VARIABLES.pod]: pod, [PORT_VARIABLES.public]: dialled });
  const [only, second] = ports;
  if (only && !second) return [note(String(only.podPort), String(only.publicPort))];
  const [local, dialled] = ["{http.request.local.port}", "{sidecar.public_port}"];
  const mappings = ports.map((it): Mapping => ({ input: String(it.podPort), outputs: [String(it.publicPort)] }));
  return [define(dialled, local, mappings, ""), note(local, dialled)];
}

/**
 * A client may reuse a connection for any host that its certificate covers. With 421 it opens another. A listener with
 * automatic certificates also refuses the hosts that get none there: see ../tls/automatic-hosts.ts.
 */
function refuseMisdirected(listeners: TlsListener[], isEntitled: Matcher[]): CaddyRoute[] {
  const automatic = listeners.flatMap(({ isAutomatic }, index) => (isAutomatic ? String(index) : []));
  if (listeners.length < 2 && automatic.length === 0) return [];
  const [sni, ofSni, ofHost] = ["{http.request.tls.server_name}", "{sidecar.sni_listener}", "{sidecar.host_listener}"];
  const mappings = listeners.map(
    ({ hostname }, index): Mapping => ({ input_regexp: namePattern(hostname), outputs: [String(index)] }),
  );
  const refuse = respond(421, "421 Misdirected Request\n");
  const unlessEntitled = subroute([when({ ...equals(ofHost, ...automatic), ...not(equals(ROW.profile, "")) }, refuse)]);
  return [
    always(define(ofSni, sni, mappings, ""), define(ofHost, HOST, mappings, "")),
    when(not(equals(sni, HOST)), subroute([when(not(equals(ofHost, "", ofSni)), refuse)])),
    ...(automatic.length > 0 ? [when(matches(OWN, "\\..*", "parent")), when(not(...isEntitled), unlessEntitled)] : []),
  ];
}

/** Leaves time to write the 504 of a backend that has not begun to answer. */
const DEADLINE_GRACE_MS = 1000;

function withDeadline({ routes, deadlineMs }: PortProfile, version: CaddyVersion): object[] {
  if (!deadlineMs) return routes;
  return [when({ header: { Upgrade: null } }, deadlineHandler(deadlineMs + DEADLINE_GRACE_MS, version)), ...routes];
}
