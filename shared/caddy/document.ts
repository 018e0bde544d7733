import { parseKey } from "../kube/objects.ts";
import { usesAcme } from "../options/acme.ts";
import type { Options } from "../options/options.ts";
import { awaitsUpgrade } from "../options/upgrade.ts";
import {
  type AcmeSettings,
  type ConfigDocument,
  DEFAULT_HTTP_PORT,
  type IssuingSettings,
} from "../protocol/document.ts";
import { fieldNames } from "./logs/access-log.ts";
import type { CaddyRoute } from "./routes/json.ts";
import { renderServer } from "./server.ts";

/** A document that names no host. `routes` find the request's row and run its profile. */
export function documentOf(
  routes: object[],
  namedRoutes: Record<string, CaddyRoute>,
  options: Options,
): ConfigDocument {
  const servers = { ingress: renderServer(routes, namedRoutes, options) };
  const shutdown_delay = `${options.reloadDrainMs}ms`;
  return {
    caddy: { apps: { http: { http_port: DEFAULT_HTTP_PORT, shutdown_delay, servers } } },
    backends: {},
    tls: {
      certificates: [],
      clientAuth: [],
      defaultCertificate: options.defaultCertificate ? parseKey(options.defaultCertificate) : undefined,
      ocspInterval: options.ocspCheckInterval,
      minVersion: options.tlsMinVersion === "1.2" ? undefined : options.tlsMinVersion,
      ciphers: options.tlsCiphers.length > 0 ? options.tlsCiphers : undefined,
      acme: usesAcme(options) ? acmeSettings(options) : undefined,
    },
    secretUses: [],
    underscoreHeaders: options.underscoreHeaders.length > 0 ? options.underscoreHeaders : undefined,
    logs: { debug: options.debug, access: options.accessLogs, metrics: options.metrics, fields: fieldNames(options) },
    bodyTimeout: options.clientBodyTimeout,
  };
}

function acmeSettings(options: Options): AcmeSettings {
  const keyId = options.acmeEABKeyId;
  return {
    email: options.email,
    directory: options.acmeCA,
    trustedRoots: options.acmeTrustedRoots,
    externalAccount: keyId ? { keyId, secret: parseKey(options.acmeEABSecret) } : undefined,
    onDemand: options.onDemandTLS ? { ask: options.onDemandAsk } : undefined,
    issuing: awaitsUpgrade(options) ? undefined : issuingSettings(options),
  };
}

function issuingSettings(options: Options): IssuingSettings {
  return {
    challenge: options.acmeChallenge === "auto" ? undefined : options.acmeChallenge,
    resolvers: options.acmeResolvers,
    httpPort: options.publicHttpPort,
    importFrom: options.acmeImportFrom,
    orderLimit: options.acmeOrderLimit,
    domainLimit: options.acmeDomainLimit,
    onDemandLimit: options.onDemandLimit,
    keepSeconds: options.acmeKeepSeconds,
  };
}
