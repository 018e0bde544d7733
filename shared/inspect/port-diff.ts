// The entries of Gateways' ports as lines of text, for route-diff.ts.
import { parseRow } from "../caddy/routes/row.ts";
import { keyOf } from "../kube/objects.ts";
import { type Config, type HostEntry, idOf, type Row, SHARE_DIGITS } from "../protocol/hosts.ts";
import { type PortEntry, parseScopedKey, portKey } from "../protocol/ports.ts";
import { shortDigest } from "../protocol/published.ts";

/** A line for each listener, and for each match of each route. Pod ports are left out: users know the public ones. */
export function describePorts(hosts: Config["hosts"]): string[] {
  return [...hosts].flatMap(([key, entry]) => {
    const { host, podPort } = parseScopedKey(key);
    const port = podPort === undefined ? undefined : hosts.get(portKey(podPort))?.port;
    if (!port) return [];
    if (entry.port) return describeListeners(port);
    const place = `${host || "*"}:${port.publicPort}`;
    return (entry.rows ?? []).map((row) => `${place}${describeRow(row, entry)}, on Gateway ${keyOf(port.object)}`);
  });
}

function describeListeners({ listeners, publicPort, protocol, object, clientCertificates }: PortEntry): string[] {
  return listeners.map(({ hostname, certificates }) => {
    const secrets = Array.isArray(certificates) ? certificates.map(keyOf).join(" and ") : certificates;
    const notes = [
      secrets && `certificate ${secrets}`,
      clientCertificates && `client certificates ${shortDigest(idOf(clientCertificates))}`,
    ];
    const title = `${hostname || "*"}:${publicPort} (${protocol.toUpperCase()} listener) on Gateway ${keyOf(object)}`;
    return [title, ...notes.filter(Boolean)].join(", ");
  });
}

function describeRow({ type, path, text, conditions = [], shares = [] }: Row, entry: HostEntry): string {
  const tests = conditions.map((it) =>
    [it.in, it.name, "equals" in it ? `= ${it.equals}` : `~ ${it.pattern}`].filter(Boolean).join(" "),
  );
  const parts = [{ from: "0", text }, ...shares];
  const startOf = (index: number): number => {
    const part = parts[index];
    return part ? Number.parseInt(part.from, 16) / 16 ** SHARE_DIGITS : 1;
  };
  const targets = parts.map((part, index) => {
    const share = shares.length > 0 ? `${+(100 * (startOf(index + 1) - startOf(index))).toFixed(3)}% ` : "";
    return share + describeTarget(part.text, entry);
  });
  const { namespace, ingress } = parseRow(text).main;
  const match = [type === "exact" ? "Exact" : "PathPrefix", ...tests].join("; ");
  return `${path} (${match}) -> ${targets.join(" and ")}, from ${ingress.replace(":", ` ${namespace}/`)}`;
}

function describeTarget(text: string, { backends = {}, parts = {} }: HostEntry): string {
  const { main, values } = parseRow(text);
  const name = `Service ${backends[main.backend]?.namespace ?? main.namespace}/${main.service}`;
  let target = main.address ? `${name} at ${main.address}` : `an error (${name} cannot be used)`;
  if (!main.service) target = values.some(Boolean) ? "its own answer" : "an error";
  const settings = [...values, ...(main.profile in parts ? [main.profile] : [])];
  return settings.some(Boolean) ? `${target} with settings ${shortDigest(idOf(settings))}` : target;
}
