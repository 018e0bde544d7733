import type { AssemblyContext } from "../config/context.ts";
import { automationOf, ordersAhead, type TlsOptions } from "./acme.ts";
import { DECOY } from "./acme-decoy.ts";
import type { CachedPairs } from "./cached-pairs.ts";
import { certificateServer, TRIAL_DOMAIN } from "./certificate-server.ts";
import { type ConnectionPolicies, policyOf, SELF_SIGNED_TAG } from "./connection-policies.ts";
import { socketOf } from "./handshake.ts";
import { defaultFile, type KeyFiles } from "./key-files.ts";
import { authorityRoute } from "./same-authority.ts";

/** The parts of Caddy's config that TLS needs. */
export interface TlsJson {
  /** Beside `apps.http`. */
  apps: { tls: Record<string, unknown>; pki?: object };
  /** The `ingress` server's `tls_connection_policies`. */
  policies: object[];
  /** For the `ingress` server. */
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
  context: AssemblyContext,
): TlsJson {
  const pairs = [...cached.pairs].sort(([a], [b]) => (a < b ? -1 : 1));
  const load_pem = [[SELF_SIGNED_TAG, defaultFile("selfSigned")] as const, ...pairs].map(([tag, file]) => {
    const [certificate, key] = files.readPair(file)?.pem.split(/(?=-----BEGIN PRIVATE KEY)/) ?? [];
    return { certificate, key, tags: [tag] };
  });
  const decoy = ordersAhead(options.acme) ? DECOY : undefined;
  const tls = {
    certificates: { load_pem, automate: decoy?.automate },
    automation: automationOf(options, files, context),
    cache: { capacity: CACHE_CAPACITY },
    // Caddy fetches OCSP staples while it loads, so one slow responder would hold up every reload.
    disable_ocsp_stapling: !options.ocspInterval,
    disable_storage_clean: !options.acme,
  };
  const handshakes = {
    listen: [`unix/${socketOf(context.layout, "tls")}`],
    protocols: ["h1"],
    automatic_https: { disable: true },
    tls_connection_policies: [
      { match: { sni: [`*.${TRIAL_DOMAIN}`] }, ...policyOf({ lookup: "files" }) },
      policyOf({ lookup: cached.usual }),
    ],
  };
  const certificates = certificateServer(context.layout, files, options.acme);
  const servers = { certificates, handshakes, ...(decoy && { orders: decoy.server(context.layout) }) };
  return {
    apps: { tls, pki: decoy?.pki },
    policies: policies.json(),
    namedRoutes: authorityRoute(policies.authorities()),
    servers,
  };
}
