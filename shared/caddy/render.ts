import type { ObjectKey } from "../kube/objects.ts";
import type { Backend } from "../model/backend.ts";
import type { Model } from "../model/model.ts";
import type { Options } from "../options/options.ts";
import { type AcmeSettings, type ConfigDocument, DEFAULT_HTTP_PORT } from "../protocol/document.ts";
import type { Config } from "../protocol/hosts.ts";
import { renderRoutes } from "./routes/index.ts";
import { upstreamAddress, upstreamKind } from "./routes/upstream.ts";
import { renderServer } from "./server.ts";

/** How long the old config keeps serving after a reload. TLS clients get longer, since they need a new handshake. */
const DRAIN_MS = { plain: 500, tls: 1000 };

export function render(model: Model, options: Options): Config {
  return { document: renderDocument(model, options), hosts: new Map() };
}

function renderDocument(model: Model, options: Options): ConfigDocument {
  const routes = renderRoutes(model, options);
  const hasTls = model.certificates.length > 0 || options.defaultCertificate || options.onDemandTLS;
  const drainMs = options.reloadDrainMs ?? DRAIN_MS[hasTls ? "tls" : "plain"];
  const servers = { ingress: renderServer(routes, options) };
  return {
    caddy: { apps: { http: { http_port: DEFAULT_HTTP_PORT, shutdown_delay: `${drainMs}ms`, servers } } },
    backends: podBackends(routes.backends),
    tls: {
      certificates: model.certificates.map(({ host, object, source }) => ({ host, ingress: object, source })),
      clientAuth: model.clientAuth.map(({ host, object, secret, depth }) => ({ host, ingress: object, secret, depth })),
      noClientAuth: model.noClientAuth.length > 0 ? model.noClientAuth : undefined,
      defaultCertificate: options.defaultCertificate ? secretKey(options.defaultCertificate) : undefined,
      ocspInterval: options.ocspCheckInterval,
      acme: model.acme ? acmeSettings(options) : undefined,
    },
    secretUses: routes.secretUses,
    underscoreHeaders: options.underscoreHeaders.length > 0 ? options.underscoreHeaders : undefined,
    logs: { debug: options.debug, access: options.accessLogs, metrics: options.metrics },
  };
}

function podBackends(backends: Backend[]): ConfigDocument["backends"] {
  return Object.fromEntries(
    backends
      .filter((backend) => upstreamKind(backend) === "pods")
      .map((backend) => [upstreamAddress(backend), `${backend.namespace}/${backend.service}:${backend.portName}`]),
  );
}

function acmeSettings(options: Options): AcmeSettings {
  const keyId = options.acmeEABKeyId;
  return {
    email: options.email,
    directory: options.acmeCA,
    trustedRoots: options.acmeTrustedRoots,
    externalAccount: keyId ? { keyId, secret: secretKey(options.acmeEABSecret) } : undefined,
    onDemand: options.onDemandTLS ? { ask: options.onDemandAsk } : undefined,
  };
}

function secretKey(text: string): ObjectKey {
  const [name = "", namespace] = text.split("/").reverse();
  return { namespace, name };
}
