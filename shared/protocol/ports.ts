// How the published config holds the further ports of shared/model/listeners.ts.
import { keyOf, type ObjectKey } from "../kube/objects.ts";
import type { ObjectReference } from "../kube/problem.ts";
import { idOf } from "./hosts.ts";

/** What Caddy needs to listen on a port. A change to it reloads. */
export interface PortEntry {
  publicPort: number;
  protocol: "http" | "https";
  object: ObjectReference;
  listeners: ListenerEntry[];
  clientCertificates?: { authorities: string; optional: boolean };
  backendCertificate?: Required<ObjectKey>;
}

export interface ListenerEntry {
  hostname: string;
  object: ObjectReference;
  certificates?: Required<ObjectKey>[] | "automatic";
}

export interface PortProfile {
  routes: object[];
  /** The port whose rows use it. Absent for the one profile that every port has. */
  podPort?: number;
  /** An answer that is still under way this long after its request is cut off. */
  deadlineMs?: number;
  /** In PEM: what the transports that are marked with `forecaddie_authorities` trust. */
  authorities?: string;
}

/** The sidecar sets these variables for each request on such a port. */
export const PORT_VARIABLES = { pod: "pod_port", public: "public_port" } as const;

/** The key of a host's entry on such a port: `shop.example.com:20001`, or `:20001` for any host. */
export function scopedKey(host: string, podPort: number): string {
  return `${host}:${podPort}`;
}

/** The key of the entry that holds the port's own settings, and nothing else. */
export function portKey(podPort: number): string {
  return scopedKey(PORT_ITSELF, podPort);
}

/** No host is called this. */
export const PORT_ITSELF = "@";

/** The reverse of `scopedKey`. A key for the usual ports has no `podPort`. */
export function parseScopedKey(key: string): { host: string; podPort?: number } {
  const [, host, port] = /^(.*):([1-9]\d{0,4})$/s.exec(key) ?? [];
  return host === undefined ? { host: key } : { host, podPort: Number(port) };
}

/** Names one version of a listener in the pods' reports. The port's other listeners and its routes make no difference. */
export function listenerId(
  port: Omit<PortEntry, "listeners"> & { podPort: number },
  { hostname, certificates }: ListenerEntry,
): string {
  const { podPort, publicPort, protocol, clientCertificates: clients, backendCertificate } = port;
  const secrets = Array.isArray(certificates) ? certificates.map(keyOf) : certificates;
  const ofPort = [podPort, publicPort, protocol, clients?.authorities, clients?.optional];
  return idOf([...ofPort, backendCertificate && keyOf(backendCertificate), hostname, secrets]);
}
