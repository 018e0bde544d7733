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
  not,
  respond,
  setVars,
  subroute,
  when,
} from "../../../shared/caddy/routes/json.ts";
import { HOST } from "../../../shared/caddy/routes/row.ts";
import { PORT_VARIABLES, type PortProfile } from "../../../shared/protocol/ports.ts";
import { type CaddyVersion, deadlineHandler } from "../caddy/versions.ts";
import type { Json } from "../config/allowed-modules.ts";
import type { FilledParts } from "../config/compiler.ts";
import { withLookup } from "../config/with-rows.ts";
import { formatAddress, type Layout } from "../flags.ts";
import { lookupRoutes } from "../rows/lookup.ts";
import { type CompiledPort, namePattern } from "./compile.ts";

/** The names of these servers start with this. */
export const PORT_SERVER = "port-";

export interface PortServer extends Json {
  listen: string[];
  tls_connection_policies?: object[];
}

export function portsIn(parts: FilledParts): CompiledPort[] {
  const ports = Object.values(parts).flatMap(({ content }) => ("port" in content ? content.port : []));
  return ports.sort((a, b) => a.podPort - b.podPort);
}

export function portServers(
  published: Json,
  parts: FilledParts,
  layout: Layout,
  version: CaddyVersion,
): Record<string, PortServer> {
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
    const routes = [...lookup.routes, ...refuseMisdirected(tls?.hostnames ?? [])];
    const byId = new Map(own.map((profile) => [profile.id, withDeadline(profile, version)]));
    const server = withLookup(published, { ...lookup, routes }, byId, usual);
    return {
      ...server,
      listen: ports.map(({ podPort }) => formatAddress({ host: layout.http.host, port: podPort })),
      listener_wrappers: (published.listener_wrappers as Json[] | undefined)?.filter(
        (it) => tls || it.wrapper !== "tls",
      ),
      protocols: tls ? ["h1", "h2"] : ["h1", "h2c"],
      automatic_https: { disable: true },
      tls_connection_policies: tls?.policies,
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

/** A client may reuse a connection for any host that its certificate covers. With 421 it opens another. */
function refuseMisdirected(hostnames: string[]): CaddyRoute[] {
  if (hostnames.length < 2) return [];
  const [sni, ofSni, ofHost] = ["{http.request.tls.server_name}", "{sidecar.sni_listener}", "{sidecar.host_listener}"];
  const mappings = hostnames.map((it, index): Mapping => ({ input_regexp: namePattern(it), outputs: [String(index)] }));
  const compare = [
    always(define(ofSni, sni, mappings, ""), define(ofHost, HOST, mappings, "")),
    when(not(equals(ofHost, "", ofSni)), respond(421, "421 Misdirected Request\n")),
  ];
  return [when(not(equals(sni, HOST)), subroute(compare))];
}

/** Leaves time to write the 504 of a backend that has not begun to answer. */
const DEADLINE_GRACE_MS = 1000;

function withDeadline({ routes, deadlineMs }: PortProfile, version: CaddyVersion): object[] {
  if (!deadlineMs) return routes;
  return [when({ header: { Upgrade: null } }, deadlineHandler(deadlineMs + DEADLINE_GRACE_MS, version)), ...routes];
}
