// How a route with a rate limit asks the sidecar's limiter. The limits are in the route's row and come with each
// question, so the limiter needs no config, and a changed limit needs no reload.
import { hash } from "node:crypto";

/** What each client address may do on one Ingress. A limit of 0 is none. */
export interface Limits {
  perSecond: number;
  perMinute: number;
  /** A client may be ahead of a rate by this many times that rate. */
  burstFactor: number;
  concurrent: number;
  /** The CIDR ranges that have no limit. */
  exempt: string[];
}

export function formatLimits({ perSecond, perMinute, burstFactor, concurrent, exempt }: Limits): string {
  return [perSecond, perMinute, burstFactor, concurrent, ...exempt].join(" ");
}

export function parseLimits(text: string): Limits {
  const words = text.split(" ");
  const [perSecond = 0, perMinute = 0, burstFactor = 0, concurrent = 0] = words.splice(0, 4).map(Number);
  return { perSecond, perMinute, burstFactor, concurrent, exempt: words };
}

/** Each namespace's questions wait in a queue of their own, so that a flood delays no other namespace's. */
export function queueOf(namespace: string): string {
  return hash("sha256", namespace).slice(0, 10);
}

export const QUEUE = /^[0-9a-f]{10}$/;

/** The sidecar replaces this handler by one that asks the limiter. Both texts may be placeholders. */
export type LimiterMarker = { handler: "forecaddie_rate_limit"; queue: string; limits: string };

export type Exceeded = "rate" | "connections";
/** If the limiter refuses the request, that handler sets this variable to what was `Exceeded`. */
export const EXCEEDED_VARIABLE = "limit_exceeded";
