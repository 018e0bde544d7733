import { listItems } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { isOn } from "../flags.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

/** The headers of Cloudflare, Akamai and Fastly, which all append to X-Forwarded-For as well. */
const APPENDING_PROXIES = /^(cf-connecting-ip|true-client-ip|fastly-client-ip)$/i;

/** How the client's address is found, which address lists and rate limits depend on. */
export const clientAddress: KeyGroup = {
  keys: keysNamed(
    "use-proxy-protocol",
    "use-forwarded-headers",
    "enable-real-ip",
    "proxy-real-ip-cidr",
    "forwarded-for-header",
  ),
  plan(plan, data): void {
    const ranges = listItems(data["proxy-real-ip-cidr"] ?? "0.0.0.0/0");
    const anyPeer = ranges.length === 0 || ranges.some((range) => range.endsWith("/0"));
    const proxyProtocol = isOn(data["use-proxy-protocol"]);
    // Beside the PROXY protocol, `enable-real-ip` reads no header.
    const forwarded = isOn(data["use-forwarded-headers"]) || (isOn(data["enable-real-ip"]) && !proxyProtocol);
    if (!anyPeer) plan.balancerRanges = ranges;
    if (proxyProtocol) plan.useProxyProtocol("use-proxy-protocol");
    if (!forwarded) return void (proxyProtocol || plan.needless.push(...Object.keys(data)));
    const header = data["forwarded-for-header"] ?? "X-Forwarded-For";
    const instead = `The client's address is read from X-Forwarded-For, not ${header}.`;
    if (APPENDING_PROXIES.test(header))
      plan.differs("forwarded-for-header", `${instead} Have every proxy on the way in trustedProxies.`);
    else if (header.toLowerCase() !== "x-forwarded-for") {
      const remedy = "Have the proxy in front append to that header, or a client can state any address.";
      plan.needsChange("forwarded-for-header", `${instead} ${remedy}`, !anyPeer);
    }
    plan.set("proxy-real-ip-cidr", { trustedProxies: ranges });
    if (anyPeer) {
      plan.differs(
        "proxy-real-ip-cidr",
        "As before, every peer's X-Forwarded-For is believed. Narrow trustedProxies to the load balancer's addresses.",
      );
    }
  },
};
