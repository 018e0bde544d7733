import { isIP } from "node:net";
import type { V1IngressBackend, V1ServicePort } from "@kubernetes/client-node";
import type { Service } from "../../kube/objects.ts";
import type { Backend } from "../../model/backend.ts";
import { isHostName, isLocal } from "../../options/addresses.ts";

export interface BackendFault {
  reason: string;
  why: string;
}

export interface BackendRules {
  viaService: boolean;
  allowLocal: boolean;
  /** As in ingress-nginx, a port may also be named by its `targetPort`. */
  byTarget: boolean;
}

/** Resolved ports by Service object. A warm Lambda keeps the same object until the Service changes. */
const resolved = new WeakMap<Service, Map<string, Backend | BackendFault>>();

/** Finds where an Ingress's backend listens, given the Service that it names, if that exists. */
export function resolveBackend(
  wanted: V1IngressBackend | undefined,
  service: Service | undefined,
  rules: BackendRules,
): Backend | BackendFault {
  if (!wanted?.service) return { reason: "UnsupportedBackend", why: "A backend is not a Service" };
  const { name, port: { name: portName, number } = {} } = wanted.service;
  if (!service) return { reason: "ServiceNotFound", why: `Service "${name}" does not exist` };
  const port = portName || number;
  const known = resolved.get(service) ?? new Map<string, Backend | BackendFault>();
  const key = `${typeof port} ${port} ${rules.viaService} ${rules.allowLocal} ${rules.byTarget}`;
  const backend = known.get(key) ?? backendOf(service, port, rules);
  resolved.set(service, known.set(key, backend));
  return backend;
}

function backendOf(service: Service, wanted: string | number | undefined, rules: BackendRules): Backend | BackendFault {
  const { namespace = "default", name } = service.metadata;
  const place = placeOf(service, rules);
  if ("why" in place) return place;
  const ports = (service.spec?.ports ?? []).filter(({ protocol = "TCP" }) => protocol === "TCP");
  const named = ports.find((port) => (typeof wanted === "string" ? port.name : port.port) === wanted);
  const mayBeTarget = rules.byTarget && wanted !== undefined && place.type !== "externalName";
  const listed = named ?? (mayBeTarget ? ports.find(({ targetPort }) => targetPort === wanted) : undefined);
  // An ExternalName is only a DNS alias, so it need not list its ports.
  const port = listed?.port ?? (place.type === "externalName" && typeof wanted === "number" ? wanted : undefined);
  if (!port) {
    const why = `Service "${name}" has no TCP port ${JSON.stringify(wanted)} (it has ${describePorts(ports)})`;
    return { reason: "PortNotFound", why };
  }
  return {
    namespace,
    service: name,
    port,
    portName: listed?.name ?? "",
    ...(named && typeof wanted === "string" && { byName: true }),
    targetPort: listed?.targetPort || port,
    type: place.type,
    address:
      place.type === "headless" && clashesWithTarget(listed, ports)
        ? `${place.address}.${port}.invalid`
        : place.address,
    viaService: rules.viaService && place.type === "clusterIP",
    h2c: listed?.appProtocol === "kubernetes.io/h2c" || undefined,
  };
}

/**
 * Only a pod knows the number of a named target port, so a headless Service's own port number stands in for it. If
 * another of the Service's ports targets that number, dialling it would reach the wrong port. The backend then gets a
 * name that does not resolve.
 */
function clashesWithTarget(listed: V1ServicePort | undefined, ports: V1ServicePort[]): boolean {
  return typeof listed?.targetPort === "string" && ports.some(({ targetPort }) => targetPort === listed.port);
}

function placeOf({ metadata, spec }: Service, rules: BackendRules): Pick<Backend, "type" | "address"> | BackendFault {
  if (spec?.type !== "ExternalName") {
    if (spec?.clusterIP && isIP(spec.clusterIP)) return { type: "clusterIP", address: spec.clusterIP };
    return { type: "headless", address: `${metadata.name}.${metadata.namespace ?? "default"}.svc` };
  }
  const address = (spec.externalName ?? "").toLowerCase();
  const subject = `Service "${metadata.name}" is an ExternalName for ${JSON.stringify(address)}`;
  if (isLocal(address) && !rules.allowLocal) {
    return { reason: "LocalBackend", why: `${subject}, a local address, which needs the option allowLocalBackends` };
  }
  if (isHostName(address.replace(/\.$/, ""))) return { type: "externalName", address };
  return { reason: "UnsupportedBackend", why: `${subject}, which is not a host name` };
}

function describePorts(ports: Pick<V1ServicePort, "name" | "port">[]): string {
  return ports.map(({ name, port }) => (name ? `${port} "${name}"` : port)).join(", ") || "none";
}
