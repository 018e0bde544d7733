/** One port of a Service. */
export interface Backend {
  namespace: string;
  service: string;
  port: number;
  /** Empty for a port with no name. */
  portName: string;
  /** The rule asks for the port by its name, and not by its number. */
  byName?: true;
  targetPort: number | string;
  type: "clusterIP" | "headless" | "externalName";
  /** The ClusterIP, the external name, or a headless Service's name in the cluster's DNS. */
  address: string;
  /** Dial `address`, and do not balance over pods. */
  viaService: boolean;
  /** The port's `appProtocol` asks for HTTP/2 without TLS. */
  h2c?: boolean;
}

/** A Service that a rule names, but that cannot be used. Its requests get 503. */
export interface MissingBackend {
  service: string;
  why: string;
}

export function describeBackend({ namespace, service, port }: Backend): string {
  return `Service ${namespace}/${service}:${port}`;
}
