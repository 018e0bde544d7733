// What the view `routes` says about each route, whichever API it comes from.
import * as z from "zod";
import type { Problem } from "../kube/problem.ts";
import type { HostCertificate } from "./certificates.ts";

/** A route must pass every part that is given. */
export const routeFilter = z.strictObject({
  /** A name, which also finds the wildcards that cover it, or `*.` and a name, which finds all hosts below that. */
  host: z.string().optional(),
  namespace: z.string().optional(),
  /** The source's kind, in any letter case. */
  kind: z.string().optional(),
  service: z.string().optional(),
  /** Words that must each occur in the host and path, the source or a backend. */
  search: z.string().optional(),
  /** Only routes whose `state` is not `ok`. */
  unwell: z.boolean().optional(),
});

export type RouteFilter = z.infer<typeof routeFilter>;

export interface RoutesView {
  /** Sorted by `id`, and so by host and path. */
  routes: RouteEntry[];
  /** Those of the routes' sources. Each message has its remedy. */
  problems: Problem[];
  /** Why Caddy may not be answering this way yet, or why the pods are not counted. */
  caveat?: string;
}

export interface RouteEntry {
  /** Unique in its cluster, and the same from one reading to the next. */
  id: string;
  /** Empty for a rule with no host. */
  host: string;
  path: string;
  /** Such as `Prefix`, `Exact` or `defaultBackend`. */
  pathType: string;
  /** What else a request must have, such as `the method is POST`. */
  conditions?: string[];
  source: { kind: string; namespace: string; name: string };
  /** Absent for an Ingress. `gateway` is `namespace/name`. */
  listener?: { gateway: string; port: number; protocol: "http" | "https" };
  /** Empty if the route has an `answer`. */
  backends: BackendState[];
  /** What the route answers itself: a redirect, a fixed status, or an error because it is closed. */
  answer?: string;
  /** Short names, such as `password` or `rate limit`. */
  guards: string[];
  /** What happens to a request on its way to the backend, in order. */
  steps: { text: string; guard?: true }[];
  /** Absent on a plain HTTP listener, and if only the self-signed certificate is meant for the host. */
  certificate?: HostCertificate;
  /** `failing`: no request gets through. `degraded`: some do not, or the source or the certificate has a problem. */
  state: "ok" | "degraded" | "failing";
  /** What is wrong with its backends, listener or certificate, each with a remedy. For the source, see `problems`. */
  faults: string[];
}

export interface BackendState {
  /** Absent if the Service cannot be used. */
  namespace?: string;
  service: string;
  port?: number;
  /** Its part of the requests by weight, from 0 to 1. */
  share: number;
  /** Absent for an ExternalName, for a ClusterIP with no selector and no EndpointSlice, and if those may not be listed. */
  pods?: { ready: number; total: number };
  externalName?: string;
  /** Why the Service cannot be used. */
  missing?: string;
}
