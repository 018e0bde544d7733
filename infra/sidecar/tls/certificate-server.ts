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
import { formatAddress, type Layout } from "../flags.ts";
import { DEFAULTS, FOLDERS, type KeyFiles } from "./key-files.ts";

/** A handshake on the sidecar's socket for `ID.` and this name is answered with that key pair. */
export const TRIAL_DOMAIN = "trial.forecaddie.invalid";

const USER = "caddy";
/** A reload can reset a connection to the loopback server. Caddy then asks its next source, which is the same. */
const TRIES = 3;
/** The answer that makes Caddy look in its storage, and failing that order a certificate. */
const USE_ACME = respond(204);
const LETS_ENCRYPT = "https://acme-v02.api.letsencrypt.org/directory";

const [NAME, PARENT] = ["{http.vars.name}", "{http.vars.parent}"];
/** Caddy passes on the address that the client dialled. The sidecar's socket has none. */
const FROM_SIDECAR = equals("{http.vars.local_ip}", "");

/** An automation policy's `get_certificate`. The token is a password, because Go and Caddy keep those out of logs. */
export function certificateSources(layout: Layout, { token }: KeyFiles): object[] {
  const url = `http://${USER}:${token}@${formatAddress(layout.certificates)}/certificate`;
  return Array.from({ length: TRIES }, () => ({ via: "http", url }));
}

/** Where Caddy asks whether it may order a certificate. Caddy logs this URL, so it has no token, and gives no key. */
export function permissionUrl(layout: Layout): string {
  return `http://${formatAddress(layout.certificates)}/permission`;
}

export function certificateServer(layout: Layout, files: KeyFiles, acme: AcmeSettings | undefined): object {
  const password = `Basic ${Buffer.from(`${USER}:${files.token}`).toString("base64")}`;
  const certificate = { path: ["/certificate"], header: { Authorization: [password] } };
  return {
    listen: [formatAddress(layout.certificates)],
    protocols: ["h1"],
    automatic_https: { disable: true },
    routes: [
      when(certificate, subroute([...readName("server_name"), ...certificateRoutes(files, acme)])),
      ...(acme ? [when({ path: ["/permission"] }, subroute([...readName("domain"), ...permissionRoutes(files)]))] : []),
      always(respond(403)),
    ],
  };
}

/** Sets NAME and PARENT, in lower case. Both are `-`, which no host is called, unless the text is a host's name. */
function readName(parameter: string): CaddyRoute[] {
  const text = `{http.request.uri.query.${parameter}}`;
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

function certificateRoutes(files: KeyFiles, acme: AcmeSettings | undefined): CaddyRoute[] {
  // Each of these answers if its file exists. It opens the file once, so a replacement cannot make it fall through.
  const serve = (folder: string, name: string): Handler[] => [
    { handler: "rewrite", uri: `/${name}` },
    { handler: "file_server", root: files.path(folder), pass_thru: true, canonical_uris: false, index_names: [] },
  ];
  const stored = { file: { root: storageOf(acme?.directory), try_files: [`/${NAME}/${NAME}.crt`] } };
  // Unless TLS is on demand, no client starts an order. Until the sidecar's has succeeded, the host has its file.
  const automatic = acme?.onDemand ? USE_ACME : subroute([when(stored, USE_ACME)]);
  const trial = { ...FROM_SIDECAR, ...matches(NAME, `^(\\w+)\\.${TRIAL_DOMAIN.replaceAll(".", "\\.")}$`, "trial") };
  return [
    when(trial, ...serve(FOLDERS.pairs, "{http.regexp.trial.1}"), ...serve(FOLDERS.defaults, DEFAULTS.selfSigned)),
    ...(acme ? [when(exists(files, FOLDERS.acmeExact, NAME), automatic)] : []),
    always(...serve(FOLDERS.exact, NAME)),
    ...(acme?.onDemand ? [when(exists(files, FOLDERS.acmeWildcard, PARENT), USE_ACME)] : []),
    always(...serve(FOLDERS.wildcard, PARENT)),
    ...(acme?.onDemand?.ask ? [when(not(equals(NAME, "-")), USE_ACME)] : []),
    always(...Object.values(DEFAULTS).flatMap((name) => serve(FOLDERS.defaults, name))),
  ];
}

function permissionRoutes(files: KeyFiles): CaddyRoute[] {
  const covered = { ...exists(files, FOLDERS.acmeWildcard, PARENT), ...not(exists(files, FOLDERS.exact, NAME)) };
  return [when([exists(files, FOLDERS.acmeExact, NAME), covered], respond(200))];
}

/** The folder in which Caddy keeps the certificates from this ACME directory. It is named as certmagic names it. */
function storageOf(directory = LETS_ENCRYPT): string {
  const [, host = "", path = ""] = /^\w+:\/\/(?:[^/]*@)?([^/?#]*)([^?#]*)/.exec(directory) ?? [];
  const parts = [host, path.replaceAll("/", "-").replace(/^-+|-+$/g, "")].filter(Boolean);
  const name = parts
    .join("-")
    .toLowerCase()
    .replaceAll(":", "-")
    .replaceAll("..", "")
    .replace(/[^\w@.-]/g, "");
  return `{env.XDG_DATA_HOME}/caddy/certificates/${name}`;
}

function exists(files: KeyFiles, folder: string, name: string): Matcher {
  return { file: { root: files.root, try_files: [join("/", folder, name)] } };
}
