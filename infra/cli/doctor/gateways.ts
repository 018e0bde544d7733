import type { GatewayApiStatus } from "../../../shared/inspect/gateways.ts";
import { describeGateways, lacksOf } from "../status/gateways.ts";
import type { Finding } from "./walk.ts";

/** Missing CRDs disturb no Ingress, and a Gateway's fault may be its owner's. So these are warnings. */
export function gatewaysFinding(status: GatewayApiStatus): Finding {
  const faults = status.gateways.flatMap(({ gateway, faults: [first] }) => (first ? `${gateway}: ${first}` : []));
  const advice = [
    ...lacksOf(status),
    ...faults.slice(0, 5),
    ...(faults.length > 0 ? ["See `forecaddie status`."] : []),
  ];
  return { detail: describeGateways(status), remedy: advice.join("\n") || undefined };
}
