// The Gateway: for each host a listener for HTTP and one for HTTPS, open to the namespaces that serve the host now.
import { createHash } from "node:crypto";
import { type GatewayListener, gateways, listenerSets, type ParentReference } from "../../../../shared/kube/gateway.ts";
import type { ObjectKey } from "../../../../shared/kube/objects.ts";
import { ANY_HOST, type Model } from "../../../../shared/model/model.ts";
import { wildcardOf } from "../../../../shared/options/addresses.ts";
import type { Options } from "../../../../shared/options/options.ts";
import { CERTIFICATE_OPTION } from "../../../../shared/translate/gateway/listener.ts";
import { keyFrom } from "../plan.ts";
import { inGroupsOf, type Manifest, MOST, manifest } from "./api.ts";

export interface GatewayName extends Required<ObjectKey> {
  className: string;
}

/** `"acme"` is an automatic certificate. */
export type HostCertificate = Required<ObjectKey> | "acme";

export interface Site {
  host: string;
  namespaces: string[];
  /** Without one the host has no HTTPS listener. */
  certificate?: HostCertificate;
}

export type Scheme = "http" | "https";

/** `home` is the installation's namespace, where the option `defaultCertificate` may name a Secret. */
export function certificateFinder(
  { certificates }: Model,
  options: Options,
  home: string,
): (host: string) => HostCertificate | undefined {
  const byHost = new Map(certificates.map((it) => [it.host, it]));
  const name = options.defaultCertificate;
  const byDefault = name ? keyFrom(name, home) : undefined;
  return (host) => {
    const found = byHost.get(host) ?? byHost.get(wildcardOf(host) ?? host) ?? byHost.get(ANY_HOST);
    if (!found || found.source === "default") return byDefault;
    return found.source === "acme"
      ? "acme"
      : { namespace: found.object.namespace ?? "default", name: found.source.secret };
  };
}

/** A name within the limit, which differs wherever `text` does. */
export function shortened(text: string): string {
  if (text.length <= MOST.nameCharacters) return text;
  return `${text.slice(0, 200).replace(/[-.]+$/, "")}-${createHash("sha256").update(text).digest("hex").slice(0, 10)}`;
}

function listenerName(scheme: Scheme, host: string): string {
  return shortened(host.startsWith("*") ? `${scheme}-wildcard${host.slice(1)}` : host ? `${scheme}.${host}` : scheme);
}

function listenersOf({ host, namespaces, certificate }: Site, gateway: GatewayName): GatewayListener[] {
  const selector = { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: namespaces }] };
  const isOwn = namespaces.every((namespace) => namespace === gateway.namespace);
  const listener = (scheme: Scheme, port: number, tls?: GatewayListener["tls"]): GatewayListener => ({
    name: listenerName(scheme, host),
    hostname: host || undefined,
    protocol: scheme.toUpperCase(),
    port,
    tls,
    allowedRoutes: isOwn ? undefined : { namespaces: { from: "Selector", selector } },
  });
  if (!certificate) return [listener("http", 80)];
  const tls = certificate === "acme" ? { options: AUTOMATIC } : { certificateRefs: [relativeTo(gateway, certificate)] };
  return [listener("http", 80), listener("https", 443, tls)];
}

const AUTOMATIC = { [CERTIFICATE_OPTION]: "automatic" };

export function relativeTo<Ref extends ObjectKey>({ namespace }: { namespace?: string }, ref: Ref): Ref {
  return ref.namespace === namespace ? { ...ref, namespace: undefined } : ref;
}

/** The hosts that do not fit into the Gateway go into ListenerSets beside it. */
export class Listeners {
  readonly objects: Manifest[];
  readonly secrets: { holder: Manifest; secret: Required<ObjectKey> }[] = [];
  readonly #holders = new Map<string, Manifest>();

  constructor(sites: Site[], gateway: GatewayName) {
    const { namespace, name, className } = gateway;
    const groups = inGroupsOf(MOST.listeners / 2, sites);
    const allowedListeners = groups.length > 1 ? { namespaces: { from: "Same" as const } } : undefined;
    this.objects = groups.map((group, index) => {
      const listeners = group.flatMap((site) => listenersOf(site, gateway));
      const holder =
        index === 0
          ? manifest(gateways, { namespace, name }, { gatewayClassName: className, allowedListeners, listeners })
          : manifest(
              listenerSets,
              { namespace, name: shortened(`${name}-${index + 1}`) },
              { parentRef: { name }, listeners },
            );
      for (const { host, certificate } of group) {
        this.#holders.set(host, holder);
        if (typeof certificate === "object") this.secrets.push({ holder, secret: certificate });
      }
      return holder;
    });
  }

  parentRef(scheme: Scheme, host: string): ParentReference {
    const { kind, metadata } = this.#holders.get(host) as Manifest;
    return {
      ...(kind === "ListenerSet" && { kind }),
      ...metadata,
      sectionName: listenerName(scheme, host),
    };
  }
}
