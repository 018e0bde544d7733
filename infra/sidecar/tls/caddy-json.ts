import type { TlsSettings } from "../../../shared/protocol/document.ts";
import { challengeRoute } from "../acme/challenge-files.ts";
import type { Layout } from "../flags.ts";
import type { TlsListener } from "../ports/compile.ts";
import { type CachedPairs, FILES } from "./cached-pairs.ts";
import { automationOf, certificateServer } from "./certificate-server.ts";
import { type ConnectionPolicies, policyOf, SELF_SIGNED_TAG } from "./connection-policies.ts";
import { handshakeSocket } from "./handshake.ts";
import { defaultFile, type KeyFiles } from "./key-files.ts";
import { authorityRoute } from "./same-authority.ts";

/** The settings that come from the options. */
export type TlsOptions = Pick<TlsSettings, "defaultCertificate" | "ocspInterval" | "acme">;

/** The parts of Caddy's config that TLS needs. */
export interface TlsJson {
  /** Beside `apps.http`. */
  apps: { tls: Record<string, unknown> };
  /** The `ingress` server's `tls_connection_policies`. */
  policies: object[];
  /** For the `ingress` server. The routes go before all others. */
  routes: object[];
  namedRoutes: Record<string, object>;
  /** Further servers for `apps.http`. */
  servers: Record<string, object>;
}

/** Caddy's own limit is 10,000. */
const CACHE_CAPACITY = 100_000;

export function tlsJson(
  options: TlsOptions,
  files: KeyFiles,
  { cached, policies }: { cached: CachedPairs; policies: ConnectionPolicies },
  layout: Layout,
  listeners: TlsListener[],
): TlsJson {
  const pairs = [...cached.pairs].sort(([a], [b]) => (a < b ? -1 : 1));
  const load_pem = [[SELF_SIGNED_TAG, defaultFile("selfSigned")] as const, ...pairs].map(([tag, file]) => {
    const [certificate, key] = files.readPair(file)?.pem.split(/(?=-----BEGIN PRIVATE KEY)/) ?? [];
    return { certificate, key, tags: [tag] };
  });
  const ofListeners = new Map(listeners.flatMap((one) => one.pairs.map(({ tag, file }) => [tag, file])));
  const load_files = [...ofListeners].map(([tag, file]) => ({ certificate: file, key: file, tags: [tag] }));
  const fromFiles = listeners.flatMap(({ fromFile }) => fromFile ?? []);
  const hidden = [...new Set(fromFiles.flatMap((one) => one.hidden))];
  const hiding = hidden.length > 0 ? [{ match: { sni: hidden }, ...policyOf({ lookup: SELF_SIGNED_TAG }) }] : [];
  const tls = {
    certificates: { load_pem, load_files: load_files.length > 0 ? load_files : undefined },
    automation: automationOf(layout, files, options.ocspInterval),
    cache: { capacity: CACHE_CAPACITY },
    // Caddy fetches OCSP staples while it loads, so one slow responder would hold up every reload.
    disable_ocsp_stapling: !options.ocspInterval,
    disable_storage_clean: true,
  };
  const handshakes = {
    listen: [`unix/${handshakeSocket(layout)}`],
    protocols: ["h1"],
    automatic_https: { disable: true },
    tls_connection_policies: [policyOf({ lookup: FILES })],
  };
  return {
    apps: { tls },
    policies: [...hiding, ...policies.json()],
    routes: options.acme ? [challengeRoute(files)] : [],
    namedRoutes: authorityRoute(policies.authorities()),
    servers: {
      certificates: certificateServer(layout, files, options.acme?.onDemand, fromFiles.length > 0),
      handshakes,
    },
  };
}
