import { isIP } from "node:net";
import { CliError, EXIT } from "../../errors.ts";
import type { Scheme } from "../ports.ts";

/** A load balancer, with a port for each scheme that is to be compared. */
export interface Address {
  text: string;
  host: string;
  ports: Partial<Record<Scheme, number>>;
}

const FORM = /^(?:(https?):\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?(?::(\d{1,5}))?\/?$/i;

/** `HOST` for ports 80 and 443, `HOST:HTTP:HTTPS` for others, and `HOST:PORT` or a URL for one scheme. */
export function parseAddress(text: string): Address {
  if (isIP(text)) return { text, host: text, ports: { http: 80, https: 443 } };
  const [, scheme, ipv6, name, first, second] = FORM.exec(text.trim()) ?? [];
  const host = ipv6 ?? name;
  const isPort = (port = "1"): boolean => Number(port) > 0 && Number(port) < 65_536;
  if (!host || (scheme && second) || !isPort(first) || !isPort(second)) {
    const forms = "Write HOST, HOST:HTTP_PORT:HTTPS_PORT, http://HOST:PORT or https://HOST:PORT.";
    throw new CliError(`--compare: "${text}" is not a load balancer's address`, EXIT.usage, forms);
  }
  const [http, https] = [Number(first ?? 80), Number(second ?? first ?? 443)];
  if (scheme?.toLowerCase() === "https" || (!scheme && !second && first === "443"))
    return { text, host, ports: { https } };
  return { text, host, ports: scheme || (first && !second) ? { http } : { http, https } };
}
