import type { EndpointSlice } from "../../../shared/kube/objects.ts";
import type { PodSet } from "../../../shared/protocol/pods.ts";
import { interned } from "./interned.ts";

/** What balancing needs of an EndpointSlice. */
export interface Slice {
  family: string;
  /** Each Service port's name and the pods' port number, which a slice may omit. */
  ports: [name: string, port: number | undefined][];
  ready: string[];
  /** Terminating, and still serving. */
  leaving: string[];
}

const NONE: string[] = [];

export function compactSlice({ addressType, ports, endpoints }: EndpointSlice): Slice {
  const [ready, leaving]: [string[], string[]] = [[], []];
  for (const { addresses, conditions } of endpoints ?? []) {
    // Kubernetes gives no meaning to an endpoint's addresses after the first.
    const [address] = addresses;
    if (!address) continue;
    if (conditions?.ready !== false) ready.push(address);
    else if (conditions.terminating && conditions.serving !== false) leaving.push(address);
  }
  const tcp = (ports ?? []).filter(({ protocol }) => (protocol ?? "TCP") === "TCP");
  // A copy has none of the spare room of an array that grew.
  const compact = (list: string[]): string[] => (list.length > 0 ? list.slice() : NONE);
  return {
    family: addressType,
    ports: interned<Slice["ports"]>(tcp.map(({ name, port }) => [name ?? "", port])),
    ready: compact(ready),
    leaving: compact(leaving),
  };
}

/** Finds a Service's port among a slice's. */
export type PortPicker = (ports: Slice["ports"]) => Slice["ports"][number] | undefined;

export function portNamed(portName: string): PortPicker {
  return (ports) => ports.find(([name]) => name === portName);
}

/** A headless Service's address is a name. */
export function isHeadless(serviceAddress: string): boolean {
  return !/^(\[|[\d.]+:)/.test(serviceAddress);
}

/**
 * The pods to balance over, or undefined if Caddy should dial `serviceAddress` instead. That is the ClusterIP and port,
 * or for a headless Service its name and port.
 */
export function usablePods(slices: Slice[], pick: PortPicker, serviceAddress: string): PodSet | undefined {
  const headless = isHeadless(serviceAddress);
  const withAddresses = slices.filter(({ family }) => family !== "FQDN");
  if (withAddresses.length === 0 && (!headless || slices.length > 0)) return undefined;
  // A dual-stack pod is listed once in each family.
  const families = serviceAddress.startsWith("[") ? ["IPv6", "IPv4"] : ["IPv4", "IPv6"];
  const byFamily = families.map((family) => withAddresses.filter((slice) => slice.family === family));
  const choices = (["ready", "leaving"] as const).flatMap((state) => byFamily.map((it) => byPort(it, state, pick)));
  const groups = [...(choices.find(({ size }) => size > 0) ?? [])].sort(([, a], [, b]) => b.size - a.size);
  const [port, addresses] = groups[0] ?? [0, []];
  if (port === undefined || (groups.length > 1 && !headless)) return undefined;
  return { port, addresses: [...addresses].sort() };
}

function byPort(slices: Slice[], state: "ready" | "leaving", pick: PortPicker): Map<number | undefined, Set<string>> {
  const groups = new Map<number | undefined, Set<string>>();
  for (const slice of slices) {
    const found = pick(slice.ports);
    if (!found) continue;
    for (const address of slice[state]) groups.set(found[1], (groups.get(found[1]) ?? new Set<string>()).add(address));
  }
  return groups;
}
