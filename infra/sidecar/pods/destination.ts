// Decides where a backend's requests go. The published config says which Service and port they are for. It can be hours
// old when AWS is away, so the address and the port's name are taken from the Service as it is now.
import type { ServicePort } from "../../../shared/protocol/hosts.ts";
import type { PodSet } from "../../../shared/protocol/pods.ts";
import { formatAddress } from "../flags.ts";
import { isHeadless, type PortPicker, portNamed, type Slice, usablePods } from "./endpoints.ts";
import type { LiveService } from "./services.ts";

export interface Destination {
  /** What to balance over. Undefined if Caddy should dial the published address. */
  pods: PodSet | undefined;
  /** The published address is no longer this Service's. Another namespace's Service may have been given it. */
  stale: boolean;
}

/** What is known of one Service. */
export interface Observed {
  service: LiveService | "deleted" | "unknown";
  /** Undefined while they are unknown. */
  slices: Slice[] | undefined;
}

const NO_PODS: PodSet = { addresses: [], port: 0 };
export const NOWHERE: Destination = { pods: NO_PODS, stale: true };

/** `lastPort` is the pods' port in the backend's previous destination. */
export function destinationOf(backend: ServicePort, { service, slices }: Observed, lastPort?: number): Destination {
  const podsAt = (address: string, picker: PortPicker): PodSet | undefined =>
    slices && !backend.direct ? usablePods(slices, picker, address) : undefined;
  if (service === "deleted") return NOWHERE;
  if (service === "unknown") return { pods: podsAt(backend.address, portNamed(backend.portName)), stale: false };
  if (service.externalName)
    return backend.address === `${service.externalName}:${backend.port}` ? { pods: undefined, stale: false } : NOWHERE;

  const live = service.ports.find(({ name, port }) =>
    backend.byName ? name === backend.portName : port === backend.port,
  );
  if (!live) return NOWHERE;
  const picker = portPicker(service, live, lastPort);
  const { clusterIP } = service;
  if (!clusterIP) {
    if (isHeadless(backend.address)) return { pods: podsAt(backend.address, picker), stale: false };
    return { pods: (slices && usablePods(slices, picker, "headless")) ?? NO_PODS, stale: true };
  }
  const address = formatAddress({ host: clusterIP, port: live.port });
  const stale = address !== backend.address;
  return { pods: podsAt(address, picker) ?? (stale ? { addresses: [clusterIP], port: live.port } : undefined), stale };
}

/**
 * A slice's ports are matched with the Service's by name. The two are watched apart, so after a rename either can be
 * seen first, and the names disagree for a while. The pods' port number bridges that time.
 */
function portPicker(service: LiveService, live: LiveService["ports"][number], lastPort?: number): PortPicker {
  const isUnknown = (name: string): boolean => service.ports.every((port) => port.name !== name);
  const { target } = live;
  return (ports) =>
    (service.selects && target ? ports.find(([, number]) => number === target) : undefined) ??
    portNamed(live.name)(ports) ??
    ports.find(([name, number]) => number && number === (lastPort ?? target) && isUnknown(name));
}
