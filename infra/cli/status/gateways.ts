// Gateways in the output of `status` and `explain`.
import type { GatewayAnswer, GatewayExplanation } from "../../../shared/inspect/explain-gateways.ts";
import type { GatewayApiStatus } from "../../../shared/inspect/gateways.ts";
import { GATEWAY_CONTROLLER_NAME } from "../../../shared/kube/gateway.ts";
import { count } from "../../../shared/runtime/phrases.ts";
import { bold, dim, green, indent, red, table, yellow } from "../output.ts";
import { podLines } from "./backends.ts";
import { describeCertificate } from "./certificates.ts";

/** The most Gateways that `status` lists, those with a fault first. `--json` has them all. */
const MOST_GATEWAYS = 20;

/** What the operator must install before all of Gateway API is served. */
export function lacksOf({ missingKinds, classes }: GatewayApiStatus): string[] {
  const noClass = classes.length === 0 && !missingKinds.includes("GatewayClass");
  return [
    ...(missingKinds.length > 0
      ? [
          `The cluster does not serve ${missingKinds.join(", ")}. Install the CRDs of Gateway API's standard channel, v1.6.`,
        ]
      : []),
    ...(noClass
      ? [
          `No GatewayClass is served. Create one with the controllerName ${GATEWAY_CONTROLLER_NAME}, or run \`helm upgrade\`.`,
        ]
      : []),
  ];
}

export function describeGateways({ gateways, routes }: GatewayApiStatus): string {
  const programmed = gateways.filter(({ faults }) => faults.length === 0).length;
  return `${programmed} of ${count(gateways.length, "Gateway")} programmed, with ${count(routes, "route")}`;
}

export function gatewayLines(status: GatewayApiStatus | undefined): string[] {
  if (!status) return [];
  const shown = status.gateways
    .toSorted((a, b) => Math.sign(b.faults.length) - Math.sign(a.faults.length))
    .slice(0, MOST_GATEWAYS);
  const rows = table(
    shown.map(({ gateway, addresses, routes }) => [
      gateway,
      addresses.join(", ") || "no address",
      count(routes, "route"),
    ]),
  );
  const more = status.gateways.length - shown.length;
  return [
    describeGateways(status),
    ...lacksOf(status).map(yellow),
    ...rows.flatMap((row, index) => [row, ...indent((shown[index]?.faults ?? []).map(yellow))]),
    ...(more > 0 ? [dim(`and ${more} more`)] : []),
  ];
}

export function answerSections(answer: GatewayAnswer): Record<string, string[]> {
  const { gateway, addresses, listener, fault, certificate, winner, losers } = answer;
  return {
    Gateway: [`${bold(gateway)}  ${addresses.join(", ") || "no address"}`],
    Listener: [listener, ...(fault ? [red(fault)] : [])],
    TLS: certificate?.expiresAt ? [describeCertificate(certificate)] : [],
    Answer: winner || fault ? [] : [red("404: no rule matches")],
    Route: winner ? [bold(winner.route)] : [],
    Rule: winner ? [`${winner.rule}: ${winner.match}`] : [],
    Backend: winner?.targets.map(winner.refuses ? red : green) ?? [],
    Pods: podLines(winner?.backends ?? []),
    Settings: winner?.behaviour ?? [],
    Problems: winner?.problems.map(({ reason, message }) => yellow(`${reason}: ${message}`)) ?? [],
    Lost: losers.flatMap(({ route, rule, why }) => [`${route}  ${rule}`, ...indent([dim(why)])]),
  };
}

export function unattachedLines(unattached: GatewayExplanation["unattached"]): string[] {
  return unattached.flatMap(({ route, gateway, why }) => [`${route}  on Gateway ${gateway}`, ...indent([dim(why)])]);
}
