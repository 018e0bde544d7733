import { PRIVATE_RANGES } from "../../../../shared/options/addresses.ts";
import { listItems } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { isOn } from "../flags.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

/** The headers of Cloudflare, Akamai and Fastly, which all append to X-Forwarded-For as well. */
const APPENDING_PROXIES = /^(cf-connecting-ip|true-client-ip|fastly-client-ip)$/i;
/** Before ingress-nginx 1.13, the PROXY protocol alone gives the client's address, whatever the other keys say. */
const PROXY_HEADER_WINS = /:v?(0|1\.(\d|1[0-2]))\./;

/** How the client's address is found, which address lists and rate limits depend on. */
export const clientAddress: KeyGroup = {
  keys: keysNamed(
    "use-proxy-protocol",
    "use-forwarded-headers",
    "enable-real-ip",
    "proxy-real-ip-cidr",
    "forwarded-for-header",
  ),
  plan(plan, data, { controller }): void {
    const ranges = listItems(data["proxy-real-ip-cidr"] ?? "0.0.0.0/0");
    const anyPeer = ranges.length === 0 || ranges.some((range) => range.endsWith("/0"));
    const proxyProtocol = isOn(data["use-proxy-protocol"]);
    // Beside the PROXY protocol, `enable-real-ip` reads no header.
    const forwarded = isOn(data["use-forwarded-headers"]) || (isOn(data["enable-real-ip"]) && !proxyProtocol);
    if (!anyPeer) plan.balancerRanges = ranges;
    if (proxyProtocol) plan.useProxyProtocol("use-proxy-protocol");
    if (!forwarded) return void (proxyProtocol || plan.needless.push(...Object.keys(data)));
    if (proxyProtocol && PROXY_HEADER_WINS.test(controller.workload?.container.image ?? "")) {
      const message =
        "This release took the client's address from the PROXY header alone, so no X-Forwarded header is believed. If an HTTP proxy stands before the load balancer, put its addresses in trustedProxies.";
      return void plan.needsChange("use-forwarded-headers", message);
    }
    const header = data["forwarded-for-header"] ?? "X-Forwarded-For";
    const instead = `The client's address is read from X-Forwarded-For, not ${header}.`;
    if (APPENDING_PROXIES.test(header))
      plan.differs("forwarded-for-header", `${instead} Have every proxy on the way in trustedProxies.`);
    else if (header.toLowerCase() !== "x-forwarded-for") {
      const remedy = "Have the proxy in front append to that header, or a client can state any address.";
      plan.needsChange("forwarded-for-header", `${instead} ${remedy}`, !anyPeer);
    }
    // Caddy skips every trusted address in X-Forwarded-For. If all were trusted, each client would get the load
    // balancer's address, and so pass an allow list of private ranges.
    const named = ranges.filter((range) => !range.endsWith("/0"));
    plan.set("proxy-real-ip-cidr", { trustedProxies: anyPeer ? [...new Set([...named, ...PRIVATE_RANGES])] : ranges });
    if (anyPeer) {
      plan.needsChange(
        "proxy-real-ip-cidr",
        "Every peer's X-Forwarded-For was believed, and now only a private address's is. Narrow trustedProxies to the load balancer's subnets, and add the ranges of any CDN in front.",
      );
    }
  },
};
