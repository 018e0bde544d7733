// Checks a port's entry in a published config.
import { PORT_ITSELF, type PortEntry, parseScopedKey } from "../../../shared/protocol/ports.ts";
import { ENTRY_HOST } from "../rows/names.ts";

const FIELDS = ["publicPort", "protocol", "object", "listeners", "clientCertificates", "backendCertificate"];

/** What is not allowed in it, if anything. An unknown field may be a newer release's guard. */
export function portFault(key: string, port: PortEntry): string | undefined {
  const { host, podPort = 0 } = parseScopedKey(key);
  const { publicPort, protocol, object, listeners, clientCertificates: clients, backendCertificate } = port;
  const isPort = (number: number): boolean => Number.isInteger(number) && number > 0 && number < 65_536;
  if (host !== PORT_ITSELF || !isPort(podPort) || !isPort(publicPort)) return "a port that has no valid number";
  if (!hasOnly(port, FIELDS) || !["http", "https"].includes(protocol) || !isNamed(object))
    return "an unknown kind of port";
  if (clients && !(hasOnly(clients, ["authorities", "optional"]) && typeof clients.authorities === "string"))
    return "an unknown check of client certificates";
  const isValid = listeners.every((listener) => {
    const { hostname, certificates = [] } = listener;
    const hasSecrets = certificates === "automatic" || certificates.every(isNamed);
    const hasName = typeof hostname === "string" && ENTRY_HOST.test(hostname);
    return (
      hasOnly(listener, ["hostname", "object", "certificates"]) && hasName && isNamed(listener.object) && hasSecrets
    );
  });
  return isValid && (!backendCertificate || isNamed(backendCertificate)) ? undefined : "an invalid listener";
}

function hasOnly(object: object, fields: string[]): boolean {
  return Object.keys(object).every((field) => fields.includes(field));
}

function isNamed(key: { namespace?: unknown; name?: unknown } | undefined): boolean {
  return typeof key?.namespace === "string" && typeof key.name === "string";
}
