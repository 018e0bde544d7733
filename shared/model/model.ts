// What an installation serves, in terms that belong to no routing API and no proxy.
import type { ObjectReference } from "../kube/problem.ts";
import type { InstallationHeaders } from "./headers.ts";
import type { ListenerHost, Port } from "./listeners.ts";
import type { HostOwners } from "./owners.ts";
import type { Route } from "./route.ts";
import type { Verdict } from "./verdict.ts";

export interface Model {
  /** Sorted by host. */
  hosts: HostRoutes[];
  owners: HostOwners;
  headers: InstallationHeaders;
  /** Ordered by the age of their objects, oldest first. */
  certificates: Certificate[];
  /** One entry for each host that asks for client certificates. The first entry that covers a host applies. */
  clientAuth: ClientAuth[];
  /** The hosts that ask for no client certificate, although another namespace's wildcard above them does. */
  noClientAuth: string[];
  /** The pods' further ports, and the routes on them. `hosts` and the fields above are for the usual two ports. */
  ports?: Port[];
  listenerHosts?: ListenerHost[];
  /** One for each object that was translated, oldest first. */
  verdicts: Verdict[];
}

/** The host of rules that name none. */
export const ANY_HOST = "";

export function describeHost(host: string): string {
  return host ? `host "${host}"` : "rules with no host";
}

/** Routes in the order in which they are tried, and the route for requests that none of them matches. */
export interface RouteList {
  routes: Route[];
  fallback?: Route;
}

/**
 * A request tries the routes of its own host, then those of the wildcard that covers it, then those of `ANY_HOST`.
 * After that it tries the fallbacks, in the same order. `sealed` and `rest` are the exceptions.
 */
export interface HostRoutes extends RouteList {
  /** A name, `*.` and a name, or `ANY_HOST`. */
  host: string;
  /** The namespace that decides the host's aliases and client certificates, if any does. */
  owner?: string;
  /** A request that none of `routes` matches skips the routes of other hosts, and goes to the fallbacks. */
  sealed: boolean;
  /** Replaces all that would follow `routes`. Set if the host is sealed, or must skip another namespace's routes. */
  rest?: RouteList;
  /** Routes that lost a conflict. They never answer, and are kept so that `explain` can say why. */
  shadowed: Route[];
}

export type HostTables = Map<string, HostRoutes>;

export function everyRoute({ routes, fallback }: RouteList): Route[] {
  return fallback ? [...routes, fallback] : routes;
}

/** Where one host's certificate comes from. */
export interface Certificate {
  /** A name or a wildcard. `ANY_HOST` is the certificate for hosts that have none of their own. */
  host: string;
  object: ObjectReference;
  /** A Secret in the object's namespace, ACME, or the installation's default certificate. */
  source: { secret: string } | "acme" | "default";
  /** With the source `default`: Secrets in that namespace. The first whose certificate covers the host is used instead. */
  spares?: string[];
  /** With the source `acme`: the host's owner does not serve it. A stored certificate is used, and none is ordered. */
  guest?: true;
}

export interface ClientAuth {
  host: string;
  object: ObjectReference;
  secret: { namespace: string; name: string };
  /** The most intermediate authorities that a client's chain may have. */
  depth?: number;
}
