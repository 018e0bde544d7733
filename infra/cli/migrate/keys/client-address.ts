import { listItems } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { isOn } from "../controllers.ts";
import type { Plan } from "../plan.ts";
import { askForProxySenders } from "../service.ts";
import { type Data, type KeyGroup, keysNamed } from "./group.ts";

export const clientAddress: KeyGroup = {
  keys: keysNamed("use-proxy-protocol", "use-forwarded-headers", "enable-real-ip", "proxy-real-ip-cidr"),
  plan: planClientAddress,
};

/** Carries over how the client's address is found, which the address lists depend on. */
function planClientAddress(plan: Plan, data: Data): void {
  const ranges = listItems(data["proxy-real-ip-cidr"] ?? "0.0.0.0/0");
  const forwarded = isOn(data["use-forwarded-headers"]) || isOn(data["enable-real-ip"]);
  const proxyProtocol = isOn(data["use-proxy-protocol"]);
  const anyPeer = ranges.length === 0 || ranges.some((range) => range.endsWith("/0"));
  if (proxyProtocol) plan.set("use-proxy-protocol", { proxyProtocol });
  if (proxyProtocol && anyPeer) askForProxySenders(plan, "use-proxy-protocol", forwarded);
  else if (proxyProtocol) plan.set("proxy-real-ip-cidr", { proxyProtocolFrom: ranges });
  if (forwarded) plan.set("proxy-real-ip-cidr", { trustedProxies: ranges });
  if (forwarded && ranges.some((range) => range.endsWith("/0"))) {
    plan.differs(
      "proxy-real-ip-cidr",
      "As before, every peer's X-Forwarded-For is believed. Narrow trustedProxies to the load balancer's addresses.",
    );
  }
}
