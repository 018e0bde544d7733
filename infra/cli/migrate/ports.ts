import type { Workload } from "./controllers.ts";
import type { Flags } from "./flags.ts";

export const SCHEMES = ["http", "https"] as const;
export type Scheme = (typeof SCHEMES)[number];

/** The port on which the old controller's process listens. */
export function listeningPort(scheme: Scheme, flags: Flags): number {
  return Number(flags.get(`${scheme}-port`) ?? (scheme === "http" ? 80 : 443));
}

/**
 * What the old controller speaks on a port of its pods, given by number or by name. The name alone does not tell:
 * behind a load balancer that ends TLS, the port named `https` is often port 80.
 */
export function schemeAt(target: number | string | undefined, workload: Workload, flags: Flags): Scheme | undefined {
  const port = workload.container.ports.find(({ name }) => name && name === target)?.containerPort ?? target;
  return SCHEMES.find((scheme) => port === scheme || port === listeningPort(scheme, flags));
}
