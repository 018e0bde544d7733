import { isIP } from "node:net";
import type { V1IngressBackend, V1ServicePort } from "@kubernetes/client-node";
import type { Service } from "../kube/objects.ts";
import { isHostName, isLocal } from "./addresses.ts";
import type { Backend } from "./model.ts";

export interface BackendFault {
  reason: string;
  why: string;
}

export interface BackendRules {
  viaService: boolean;
  allowLocal: boolean;
}

/** Finds where an Ingress's backend listens, given the Service that it names, if that exists. */
export function resolveBackend(
  wanted: V1IngressBackend | undefined,
  service: Service | undefined,
  rules: BackendRules,
): Backend | BackendFault {
  if (!wanted?.service) return { reason: "UnsupportedBackend", why: "A backend is not a Service" };
  const { name, port: { name: portName, number } = {} } = wanted.service;
  if (!service) return { reason: "ServiceNotFound", why: `Service "${name}" does not exist` };
  const place = placeOf(service, rules);
  if ("why" in place) return place;
  const ports = (service.spec?.ports ?? []).filter(({ protocol = "TCP" }) => protocol === "TCP");
  const listed = ports.find((port) => (portName ? port.name === portName : port.port === number));
  // An ExternalName is only a DNS alias, so it need not list its ports.
  const port = listed ?? (place.type === "externalName" && number ? { port: number } : undefined);
  if (!port) {
    const why = `Service "${name}" has no TCP port ${JSON.stringify(portName ?? number)} (it has ${describePorts(ports)})`;
    return { reason: "PortNotFound", why };
  }
  return {
    namespace: service.metadata.namespace ?? "default",
    service: name,
    port: port.port,
    portName: listed?.name ?? "",
    targetPort: listed?.targetPort || port.port,
    ...place,
    viaService: rules.viaService && place.type === "clusterIP",
  };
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
