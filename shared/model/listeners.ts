// Further ports of the pods. Each has listeners and hosts of its own, and shares no route with any other port.
import type { ObjectKey } from "../kube/objects.ts";
import type { ObjectReference } from "../kube/problem.ts";
import type { ListenerRoute } from "./listener-routes.ts";
import { ANY_HOST } from "./model.ts";

export interface Port {
  /** What the pods listen on. No two ports have the same. */
  podPort: number;
  /** What clients dial. */
  publicPort: number;
  protocol: "http" | "https";
  /** A reload for this port counts against the object's namespace. */
  object: ObjectReference;
  /** No two have the same hostname. */
  listeners: Listener[];
  /**
   * For `https`: clients must show a certificate from one of these authorities, which are in PEM. With `optional`, they
   * are asked for one, and get in whatever they show. Otherwise, with no usable authority, every handshake fails.
   */
  clientCertificates?: { authorities: string; optional: boolean };
  /** A Secret that routes show to backends. The pods report on it even while no route does. */
  backendCertificate?: Required<ObjectKey>;
}

/** The most specific listener for a name takes its handshakes and its requests. */
export interface Listener {
  /** A name, `*.` and a name, or `ANY_HOST`. */
  hostname: string;
  object: ObjectReference;
  /**
   * For `https`: the Secrets to choose from, or the certificates that the listener's hosts get from ACME.
   * With no usable Secret, the listener's handshakes fail.
   */
  certificates?: Required<ObjectKey>[] | "automatic";
}

/**
 * All the routes for one hostname on one port. A request takes the most specific hostname that covers its host, and
 * never falls through to another. So `routes` must repeat those of wider hostnames that apply, and a listener with no
 * routes needs an empty list if a wider hostname has some.
 */
export interface ListenerHost {
  podPort: number;
  /** A name, `*.` and a name, or `ANY_HOST`. */
  host: string;
  /** In the order in which they are tried. With no match, the answer is 404. */
  routes: ListenerRoute[];
  /** For a name on a listener with automatic certificates: it is to get one, for this object. */
  certificate?: { object: ObjectReference };
}

/** The hostnames that cover a name or a wildcard, most specific first. Here a wildcard stands for one label or many. */
export function hostnamesCovering(host: string): string[] {
  const labels = host.split(".");
  const wildcards = labels.slice(1).map((_, index) => ["*", ...labels.slice(index + 1)].join("."));
  return [...new Set([host, ...wildcards, ANY_HOST])];
}

/** The item whose hostname is the most specific one that covers `host`. */
export function mostSpecific<T>(host: string, items: readonly T[], hostnameOf: (item: T) => string): T | undefined {
  for (const hostname of hostnamesCovering(host)) {
    const found = items.find((item) => hostnameOf(item) === hostname);
    if (found) return found;
  }
  return undefined;
}
