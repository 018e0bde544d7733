import { isIP } from "node:net";
import { domainToASCII, domainToUnicode } from "node:url";
import ipaddr from "ipaddr.js";

/** Reads an IP address or a CIDR range, and returns it in CIDR form. Undefined if it is neither. */
export function parseRange(text: string): string | undefined {
  const [, address = "", bits] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const family = isIP(address);
  const most = family === 4 ? 32 : 128;
  if (family === 0 || Number(bits ?? most) > most) return undefined;
  return `${address.toLowerCase()}/${Number(bits ?? most)}`;
}

/** The addresses that a load balancer in the cluster's own network can have. */
export const PRIVATE_RANGES = [
  "10.0.0.0/8",
  "172.16.0.0/12",
  "192.168.0.0/16",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "fc00::/7",
  "::1/128",
];

/** Where AWS serves instance metadata and pod credentials over IPv6. Unlike its IPv4 twin, it is not link-local. */
const AWS_NODE_SERVICES = ipaddr.IPv6.parseCIDR("fd00:ec2::/64");

/** Whether dialling this name or address would reach Caddy's own pod, or its node's metadata service. */
export function isLocal(host: string): boolean {
  const name = host.toLowerCase().replace(/^\[|[.\]]$/g, "");
  if (/(^|\.)localhost(\.localdomain)?$|^ip6-(localhost|loopback)$/.test(name)) return true;
  if (!ipaddr.isValid(name)) return false;
  const address = ipaddr.process(name);
  if (address.kind() === "ipv6" && address.match(AWS_NODE_SERVICES)) return true;
  return ["loopback", "linkLocal", "unspecified"].includes(address.range());
}

export function isLinkLocal(host: string): boolean {
  return ipaddr.isValid(host) && ipaddr.process(host).range() === "linkLocal";
}

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const HOST_NAME = new RegExp(`^${LABEL}(\\.${LABEL})*$`);

export function isHostName(name: string): boolean {
  return (
    name.length <= 253 && HOST_NAME.test(name) && (!name.includes("xn--") || name.split(".").every(isCanonicalPunycode))
  );
}

/** Caddy refuses the whole config if an `xn--` label does not survive being decoded and encoded again. */
function isCanonicalPunycode(label: string): boolean {
  if (!label.startsWith("xn--")) return true;
  const decoded = domainToUnicode(label);
  return /\P{ASCII}/u.test(decoded) && domainToASCII(decoded) === label;
}

/** A host in the form used for comparing: lower case, with no trailing dot. */
export function plainHost(host: string): string {
  return host.toLowerCase().replace(/\.$/, "");
}

/** The wildcard that covers a host: `*.example.com` for `shop.example.com`. */
export function wildcardOf(host: string): string | undefined {
  const dot = host.indexOf(".");
  return dot > 0 ? `*${host.slice(dot)}` : undefined;
}

/** Adds a leading `www.` to a host, or removes it. Undefined if the result is not a valid host name. */
export function wwwTwinOf(host: string): string | undefined {
  const twin = host.startsWith("www.") ? host.slice(4) : `www.${host}`;
  return isHostName(twin) ? twin : undefined;
}

/** Reads a typed host or wildcard, and returns it in lower case and Punycode. Undefined if it is neither. */
export function parseHost(text: string): string | undefined {
  const [, star = "", typed = ""] = /^(\*\.)?([^\s/\\?#%]{1,253})$/.exec(plainHost(text.trim())) ?? [];
  const name = /^\p{ASCII}*$/u.test(typed) ? typed : domainToASCII(typed);
  const host = star + name;
  const fitsDns = host.length <= 253 && !/[^.]{64}|(^|\.)\d+$/.test(name);
  return fitsDns && isHostName(name) ? host : undefined;
}
