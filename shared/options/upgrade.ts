// Users deploy the stack before they upgrade each cluster's chart, so the functions also serve clusters on chart 0.1.
// Protections that need a newer sidecar or RBAC, or that could close a working route, stay off until that upgrade.

interface Installation {
  configFormats: number[];
  proxyProtocol: boolean;
  proxyProtocolFrom: string[];
  trustedProxies: string[];
  tlsMinVersion: string;
  tlsCiphers: string[];
  clientBodyTimeout?: string;
}

/** Whether the cluster's chart, or one of its pods, reads only format 1 of the published config. */
export function awaitsUpgrade({ configFormats }: Pick<Installation, "configFormats">): boolean {
  return configFormats.every((format) => format === 1);
}

/** The protections that are still off. `hasOwners` is true once the chart is upgraded, even while old pods run. */
export function waitingProtections(options: Installation, hasOwners: boolean): string[] {
  if (!awaitsUpgrade(options)) return [];
  const unnamedProxies =
    options.proxyProtocol && options.proxyProtocolFrom.length + options.trustedProxies.length === 0;
  return [
    ...(hasOwners ? [] : ["each host belongs to one namespace"]),
    "each namespace is held to a budget",
    "rate limits are enforced",
    ...(unnamedProxies ? ["a PROXY header is believed only from named addresses"] : []),
    ...(options.tlsMinVersion !== "1.2" || options.tlsCiphers.length > 0 ? ["tlsMinVersion and tlsCiphers apply"] : []),
    ...(options.clientBodyTimeout ? ["clientBodyTimeout applies"] : []),
    "forwarding and identity headers, and those with an underscore or a dot, never come from a client",
    "an invalid annotation, or a misspelt option, lets nobody else in",
    "revocation lists and the depth of certificate chains are enforced",
    "an https auth-url outside the cluster is verified",
    "a name that leads to a local address is not dialled",
    "a password check cannot be sent to the backend",
    "the sidecar checks placeholders, and starts without a Secret that it cannot read",
  ];
}
