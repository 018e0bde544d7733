import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import { adaptServer, type CaddyVersion } from "../caddy/versions.ts";
import { adminSocket, formatAddress, type Layout, sidecarSocket } from "../flags.ts";
import { portServers, tlsListenersIn } from "../ports/servers.ts";
import type { SecretSource } from "../secrets/secret.ts";
import type { HostTls } from "../tls/host-tls.ts";
import { type Json, notAllowed, objectOf } from "./allowed-modules.ts";
import type { FilledParts, FilledServer } from "./compiler.ts";
import { AssemblyContext } from "./context.ts";
import { logsOf } from "./logs.ts";
import { confinePlaceholders } from "./placeholders.ts";
import { withRows } from "./with-rows.ts";

export interface CaddyServer extends Json {
  listen: string[];
}

export interface CaddyConfig extends Json {
  apps: { http: Json & { servers: { ingress: CaddyServer; status: CaddyServer } }; tls: Json };
}

export interface Assembly {
  config: CaddyConfig;
  /** Content by path. These files must exist before Caddy loads the config. */
  files: Map<string, string>;
  contents: Contents;
}

/** What a config has compiled. It is saved beside the config, so that a restarted worker needs no reload. */
export interface Contents {
  /** The fingerprint of the `ingress` server and the options. */
  server: string;
  /** The config is in format 2. */
  readsRows: boolean;
  parts: FilledParts;
  /** By host, the fingerprints of its TLS policy. */
  policies: Record<string, string>;
}

export interface AssemblyInputs {
  /** Already configured, and given every host. */
  tls: HostTls;
  layout: Layout;
  version: CaddyVersion;
  secrets: SecretSource;
  server: FilledServer;
  parts: FilledParts;
}

/** Parses a published config, and checks its shape and placeholders. The compiler checks its modules. */
export function parseDocument(json: string): ConfigDocument {
  const document = JSON.parse(json) as ConfigDocument;
  const lists = [document?.tls?.certificates, document?.tls?.clientAuth, document?.secretUses];
  if (!lists.every(Array.isArray) || !document.backends || !document.logs)
    throw new Error("it lacks a part of its format");
  objectOf("servers", objectOf("http", objectOf("apps", objectOf("config", document.caddy).apps).http).servers);
  for (const [address, backend] of Object.entries(document.backends)) {
    // An address becomes a folder's name.
    if (!/^(\w|\[[\da-f:])[\w.:\]-]{0,253}$/.test(address) || typeof backend !== "string")
      throw notAllowed(`a backend "${address}"`);
  }
  confinePlaceholders(document);
  return document;
}

/** Builds the config that Caddy runs. Only the routes are copied from the published config; the rest is built here. */
export function assemble(document: ConfigDocument, inputs: AssemblyInputs): Assembly {
  const { layout, version, secrets, server, parts } = inputs;
  const context = new AssemblyContext(layout, secrets);
  const { http } = document.caddy.apps;
  const tls = inputs.tls.json(context, tlsListenersIn(parts));
  const readsRows = document.parts !== undefined;
  const routed = readsRows
    ? withRows(server.content, parts, String(document.usualProfile), layout.runDirectory)
    : server.content;
  const { minVersion, ciphers } = document.tls;
  const handshake = { protocol_min: minVersion && `tls${minVersion}`, cipher_suites: ciphers };
  const complete = ({ routes, ...rest }: CaddyServer, policies?: object[]): CaddyServer => ({
    ...adaptServer({ ...rest, routes: [...tls.routes, ...(routes as object[])] }, version, document),
    automatic_https: { disable: true },
    tls_connection_policies: policies?.map((policy) => ({ ...policy, ...handshake })),
  });
  const listen = [formatAddress(layout.http), formatAddress(layout.https)];
  const named_routes = { ...(routed.named_routes as Json | undefined), ...tls.namedRoutes };
  const ingress = complete({ ...routed, listen, named_routes }, tls.policies);
  const further = Object.entries(server.ports ? portServers(server.ports, inputs) : {}).map(([name, one]) => [
    name,
    complete(one, one.tls_connection_policies),
  ]);
  const config = {
    admin: { listen: `unix/${adminSocket(layout)}`, config: { persist: false } },
    logging: { logs: logsOf(document.logs, layout) },
    apps: {
      http: {
        ...http,
        http_port: layout.http.port,
        https_port: layout.https.port,
        servers: { ingress, status: statusServer(layout), ...tls.servers, ...Object.fromEntries(further) },
      },
      ...tls.apps,
    },
  };
  const files = new Map([...context.files, ...[server, ...Object.values(parts)].flatMap((filled) => filled.files)]);
  const policies = Object.fromEntries([...inputs.tls.compiled()].map(([host, { fingerprint }]) => [host, fingerprint]));
  return { config, files, contents: { server: server.fingerprint, readsRows, parts, policies } };
}

/** Serves /healthz and /metrics. It exists only in a loaded config, so the readiness probe fails until there is one. */
function statusServer(layout: Layout): CaddyServer {
  const toSidecar = {
    handler: "reverse_proxy",
    transport: { protocol: "http" },
    upstreams: [{ dial: `unix/${sidecarSocket(layout)}` }],
  };
  return {
    listen: [formatAddress(layout.metrics)],
    protocols: ["h1"],
    automatic_https: { disable: true },
    routes: [
      { match: [{ path: ["/healthz"] }], handle: [{ handler: "static_response", body: "ok\n" }] },
      { match: [{ path: ["/metrics"] }], handle: [toSidecar] },
      { handle: [{ handler: "static_response", status_code: 404 }] },
    ],
  };
}
