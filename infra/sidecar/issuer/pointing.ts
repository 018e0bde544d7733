// Finds out, before an order, whether a host's HTTP requests arrive at this installation. A failed validation counts
// against the CA's limits, and this does not.
import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import ipaddr from "ipaddr.js";
import { ACME_CHALLENGES } from "../../../shared/model/paths.ts";
import { isLocal } from "../../../shared/options/addresses.ts";
import type { Settings } from "../acme/settings.ts";

/**
 * - `here`: it answers as this installation does.
 * - `inside`: the same, but only at private addresses, which a public CA cannot reach.
 * - `elsewhere`: something else answers, at `address`.
 * - `unknown`: it has no address or gives no clear answer. Many pods cannot reach their own load balancer.
 */
export type Pointing = { seen: "here" | "inside" | "unknown" } | { seen: "elsewhere"; address: string };

const DNS_MS = 2000;
const HTTP_MS = 4000;
const MOST_ADDRESSES = 8;
const MOST_REDIRECTS = 3;
const INSIDE = ["private", "uniqueLocal", "carrierGradeNat", "loopback"];

export async function pointingOf(
  host: string,
  token: string,
  settings: Pick<Settings, "resolvers" | "httpPort">,
): Promise<Pointing> {
  const resolver = new Resolver({ timeout: DNS_MS, tries: 1 });
  if (settings.resolvers.length > 0) resolver.setServers(settings.resolvers);
  const addressesOf = async (name: string): Promise<string[]> => {
    const found = await Promise.all(
      [resolver.resolve4(name), resolver.resolve6(name)].map((one) => one.catch(() => [])),
    );
    // A tenant chooses what its name resolves to, so the node's own services are never dialled.
    return found.flat().filter((address) => !isLocal(address) || rangeOf(address) === "loopback");
  };

  /** Undefined if the answer tells nothing. A CA follows redirects, so those that keep the path are followed here. */
  const isOurs = async (url: URL, address: string | undefined, redirects: number): Promise<boolean | undefined> => {
    const answer = address && (await get(url, address).catch(() => undefined));
    if (!answer || answer.status >= 500 || [401, 403, 429].includes(answer.status)) return undefined;
    if (!answer.location) return answer.status === 200 && answer.start === token;
    const next = URL.parse(answer.location, url.href);
    if (next?.pathname !== url.pathname || !/^https?:$/.test(next.protocol)) return false;
    if (next.port !== "" || redirects === MOST_REDIRECTS) return undefined;
    return isOurs(
      next,
      next.hostname === url.hostname ? address : (await addressesOf(next.hostname))[0],
      redirects + 1,
    );
  };

  const url = new URL(`http://${host}:${settings.httpPort}${ACME_CHALLENGES}${token}`);
  const addresses = (await addressesOf(host)).sort().slice(0, MOST_ADDRESSES);
  const verdicts = await Promise.all(addresses.map((address) => isOurs(url, address, 0)));
  const foreign = addresses[verdicts.indexOf(false)];
  if (foreign) return { seen: "elsewhere", address: foreign };
  if (!verdicts.includes(true)) return { seen: "unknown" };
  return { seen: addresses.every((address) => INSIDE.includes(rangeOf(address))) ? "inside" : "here" };
}

function rangeOf(address: string): string {
  return ipaddr.process(address).range();
}

/** Reads only the first piece of the body. As a CA does, it accepts any certificate. */
async function get(url: URL, address: string): Promise<{ status: number; location?: string; start: string }> {
  const signal = AbortSignal.timeout(HTTP_MS);
  const headers = { host: url.host, "user-agent": "forecaddie-acme-check" };
  const options = {
    hostname: address,
    servername: url.hostname,
    rejectUnauthorized: false,
    agent: false,
    headers,
    signal,
  };
  const request = (url.protocol === "https:" ? https : http).get(url, options).on("error", () => {});
  try {
    const [response] = (await once(request, "response")) as [http.IncomingMessage];
    const { statusCode: status = 0, headers } = response;
    const { value = "" } = status === 200 ? await response[Symbol.asyncIterator]().next() : {};
    return {
      status,
      location: Math.floor(status / 100) === 3 ? headers.location : undefined,
      start: String(value).trim(),
    };
  } finally {
    request.destroy();
  }
}
