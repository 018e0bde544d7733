// For each full handshake Caddy asks a loopback server for the certificate, and that server is Caddy itself, which
// answers from the files of key-files.ts. So a certificate changes with no reload, and handshakes need no sidecar.
import { join } from "node:path";
import {
  always,
  type CaddyRoute,
  equals,
  type Handler,
  type Matcher,
  matches,
  not,
  respond,
  setVars,
  subroute,
  when,
} from "../../../shared/caddy/routes/json.ts";
import type { AcmeSettings } from "../../../shared/protocol/document.ts";
import { formatAddress, type Layout, sidecarSocket } from "../flags.ts";
import { DEFAULTS, FOLDERS, type KeyFiles } from "./key-files.ts";

/** A handshake on the sidecar's socket for `ID.` and this name is answered with that key pair. */
export const TRIAL_DOMAIN = "trial.forecaddie.invalid";

const USER = "caddy";
/** A reload can reset a connection to the loopback server. Caddy then asks its next source, which is the same. */
const TRIES = 3;

/** Where Caddy reports a handshake that may need an order. The sidecar answers when it should go on, or with 403. */
export const DEMAND_PATH = "/demand";

type OnDemand = AcmeSettings["onDemand"];

/** Without a status of its own, it would answer with that of an earlier error, such as the sidecar being away. */
const SERVE_FILE = {
  handler: "file_server",
  status_code: 200,
  pass_thru: true,
  canonical_uris: false,
  index_names: [],
};

const [NAME, PARENT] = ["{http.vars.name}", "{http.vars.parent}"];
/** Caddy passes on the address that the client dialled. The sidecar's socket has none. */
const FROM_SIDECAR = equals("{http.vars.local_ip}", "");

/** Caddy's `automation`. It names no host and no CA: Caddy only asks for files, and is refused if it asks to order. */
export function automationOf(layout: Layout, { token }: KeyFiles, ocspInterval: string | undefined): object {
  const address = formatAddress(layout.certificates);
  // The token is a password, because Go and Caddy keep those out of logs.
  const source = { via: "http", url: `http://${USER}:${token}@${address}/certificate` };
  return {
    ocsp_interval: ocspInterval,
    on_demand: { permission: { module: "http", endpoint: `http://${address}/permission` } },
    policies: [{ disable_ocsp_stapling: !ocspInterval, get_certificate: Array.from({ length: TRIES }, () => source) }],
  };
}

export function certificateServer(layout: Layout, files: KeyFiles, onDemand: OnDemand, hasListeners: boolean): object {
  const password = `Basic ${Buffer.from(`${USER}:${files.token}`).toString("base64")}`;
  const certificate = { path: ["/certificate"], header: { Authorization: [password] } };
  return {
    listen: [formatAddress(layout.certificates)],
    protocols: ["h1"],
    automatic_https: { disable: true },
    routes: [
      when(certificate, subroute([...readName(), ...certificateRoutes(layout, files, onDemand, hasListeners)])),
      always(respond(403)),
    ],
  };
}

/** Sets NAME and PARENT, in lower case. Both are `-`, which no host is called, unless the text is a host's name. */
function readName(): CaddyRoute[] {
  const text = "{http.request.uri.query.server_name}";
  const isName = { ...matches(text, "^[\\w-]+(\\.[\\w-]+)*$"), ...not(matches(text, "^.{254}")) };
  const lowerCase = [..."abcdefghijklmnopqrstuvwxyz"].map((replace) => ({ find: replace.toUpperCase(), replace }));
  const path = (pattern: string): Matcher => ({ path_regexp: { name: "path", pattern } });
  return [
    always(setVars({ name: "-", parent: "-", local_ip: "{http.request.uri.query.local_ip}" })),
    when(
      isName,
      { handler: "rewrite", uri: `/${text}?&` },
      subroute([
        when(path("[A-Z]"), { handler: "rewrite", uri_substring: lowerCase }),
        when(path("^/([^.]+\\.?(.*))$"), setVars({ name: "{http.regexp.path.1}", parent: "{http.regexp.path.2}" })),
      ]),
    ),
  ];
}

function certificateRoutes(layout: Layout, files: KeyFiles, onDemand: OnDemand, hasListeners: boolean): CaddyRoute[] {
  // Each of these answers if its file exists. It opens the file once, so a replacement cannot make it fall through.
  const serve = (folder: string, name: string): Handler[] => [
    { handler: "rewrite", uri: `/${name}` },
    { ...SERVE_FILE, root: files.path(folder) },
  ];
  const trial = { ...FROM_SIDECAR, ...matches(NAME, `^(\\w+)\\.${TRIAL_DOMAIN.replaceAll(".", "\\.")}$`, "trial") };
  return [
    when(trial, ...serve(FOLDERS.pairs, "{http.regexp.trial.1}"), ...serve(FOLDERS.defaults, DEFAULTS.selfSigned)),
    ...(onDemand ? [when(demandedNames(files, onDemand), reportDemand(layout))] : []),
    ...(hasListeners
      ? [always(...serve(FOLDERS.listenerExact, NAME), ...serve(FOLDERS.listenerWildcard, PARENT))]
      : []),
    always(...serve(FOLDERS.exact, NAME)),
    always(...serve(FOLDERS.wildcard, PARENT)),
    always(...Object.values(DEFAULTS).flatMap((name) => serve(FOLDERS.defaults, name))),
  ];
}

function demandedNames(files: KeyFiles, { ask }: NonNullable<OnDemand>): Matcher[] {
  const [own, above] = [exists(files, FOLDERS.exact, NAME), exists(files, FOLDERS.wildcard, PARENT)];
  return [
    exists(files, FOLDERS.demandExact, NAME),
    { ...exists(files, FOLDERS.demandWildcard, PARENT), ...not(own) },
    ...(ask ? [not(own, above, equals(NAME, "-"), FROM_SIDECAR)] : []),
  ];
}

/** While the sidecar is away, the handshake goes on with the files that there are. */
function reportDemand(layout: Layout): Handler {
  const goOn = [always(setVars({ reported: "yes" }))];
  const proxy = {
    handler: "reverse_proxy",
    upstreams: [{ dial: `unix/${sidecarSocket(layout)}` }],
    rewrite: { uri: `${DEMAND_PATH}?name=${NAME}` },
    handle_response: [{ match: { status_code: [2, 5] }, routes: goOn }],
  };
  return subroute([always(proxy)], goOn);
}

function exists(files: KeyFiles, folder: string, name: string): Matcher {
  return { file: { root: files.root, try_files: [join("/", folder, name)] } };
}
