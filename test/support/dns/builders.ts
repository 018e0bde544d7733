import { isIP } from "node:net";
import { ownersAfter } from "../../../shared/installation/owners.ts";
import { NO_OWNERS } from "../../../shared/model/owners.ts";
import { attachRoutes } from "../../../shared/translate/gateway/attach.ts";
import { buildFrame } from "../../../shared/translate/gateway/frame.ts";
import { gatewayObjectsIn } from "../../../shared/translate/gateway/inputs.ts";
import { parseOptions } from "../../../shared/translate/ingress/options.ts";

export const NLB = "caddy-0123456789abcdef.elb.eu-west-1.amazonaws.com";
const NLB_ALIAS = { zoneId: "Z2IFOLAFXWLO4F", target: NLB, evaluateHealth: true };

/** An Ingress that already has its status. */
export function published(name, addresses = ["192.0.2.1"], more = {}) {
  const {
    hosts = [`${name}.example.com`],
    namespace = "default",
    annotations,
    created = "2026-01-01T00:00:00Z",
  } = more;
  return {
    metadata: { name, namespace, annotations, creationTimestamp: created },
    spec: { rules: hosts.map((host) => ({ host })), tls: more.tls && [{ hosts: more.tls }] },
    status: {
      loadBalancer: { ingress: addresses.map((value) => (isIP(value) ? { ip: value } : { hostname: value })) },
    },
  };
}

/** What DNS reads of a cluster. `record` is the stored one of hosts' owners, or null where none is kept. */
export function inputsOf(objects, typed = {}, record = new Map()) {
  const given = Object.entries(typed).filter(([, value]) => value !== null);
  const { options } = parseOptions({ configFormats: "1,2", ...Object.fromEntries(given) });
  const served = objects
    .filter(({ kind = "Ingress" }) => kind === "Ingress")
    .map((ingress) => ({ ingress, nginx: false }));
  const gateway = options.gatewayApi ? attached(gatewayObjectsIn(objects), options) : undefined;
  const owners = record ? ownersAfter(record, { served, gateway }, options, new Date(Date.now())) : NO_OWNERS;
  return { options, served, gateway, owners };
}

function attached(found, options) {
  const frame = buildFrame(found, options);
  return { frame, routes: attachRoutes(found, frame, options), found };
}

export function recordFor(name, { hosts = [`${name}.example.com`], namespace = "default", weights, created } = {}) {
  const annotations = { "forecaddie.io/weights": weights };
  const creationTimestamp = created ?? "2026-01-01T00:00:00Z";
  return {
    metadata: { namespace, name, uid: `${namespace}/${name}`, annotations, creationTimestamp },
    spec: { hosts },
  };
}

export const manyPublished = (count, prefix = "app") => Array.from({ length: count }, (_, n) => published(prefix + n));

export const externalDns = (values, prefix = "external-dns.kubernetes.io/") => ({
  annotations: Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, value])),
});

export const record = (name, type, ...values) => ({ name, type, ttl: 300, values });
export const alias = (name, type) => ({ name, type, values: [], alias: NLB_ALIAS });
export const markText = (owner, resource = "ingress/default/app") =>
  `"heritage=external-dns,external-dns/owner=${owner},external-dns/resource=${resource}"`;
export const mark = (name, owner, resource?) => record(name, "TXT", markText(owner, resource));

/** `targets` maps each cluster to its address. */
export const federatedHost = (host, targets, weights = {}) => ({
  host,
  ttl: 180,
  object: {
    apiVersion: "multiclusterdns.kubefed.io/v1alpha1",
    kind: "IngressDNSRecord",
    namespace: "default",
    name: "app",
  },
  targets: Object.entries(targets).map(([cluster, address]) => ({
    cluster,
    weight: weights[cluster] ?? 100,
    addresses: [address],
  })),
});
