import * as z from "zod";
import { flag, list, number, structured, text } from "./row.ts";

export interface PortRange {
  first: number;
  last: number;
}

const portRange = z
  .string()
  .regex(/^\d+\s*-\s*\d+$/, "not a range such as 20000-29999")
  .default("20000-29999")
  .refine((value) => {
    const { first, last } = parsePortRange(value);
    return first >= 1024 && first <= last && last <= 65_535;
  }, "not a rising range within 1024-65535");

export function parsePortRange(value: string): PortRange {
  const [first = 0, last = 0] = value.split("-").map(Number);
  return { first, last };
}

/** No controller acts on a key without a prefix, or on one that describes the object. The rest only tune a health check. */
const HARMLESS_ANNOTATIONS = [
  "*",
  ...["owner", "team", "contact", "description", "note", "cost-center"].map((name) => `*/${name}`),
  ...["interval", "timeout", "*-threshold"].map(
    (name) => `service.beta.kubernetes.io/aws-load-balancer-healthcheck-${name}`,
  ),
];

const texts = z.record(z.string(), z.string()).default({});

const serviceTemplate = z
  .object({
    type: z.enum(["LoadBalancer", "NodePort", "ClusterIP"]).default("LoadBalancer"),
    annotations: texts,
    labels: texts,
    externalTrafficPolicy: z.string().optional(),
    ipFamilies: z.array(z.string()).optional(),
    ipFamilyPolicy: z.string().optional(),
    loadBalancerClass: z.string().optional(),
    loadBalancerSourceRanges: z.array(z.string()).optional(),
  })
  .prefault({});

export const gatewayOptions = {
  gatewayApi: flag(false, "Serves Gateway API. The chart sets it from `gateway.enabled`."),
  gatewayClassNames: list(
    z.array(z.string().toLowerCase()).default([]),
    "The GatewayClasses to serve, of those that have our controller name. Empty means all of them.",
  ),
  gatewayUnguarded: flag(
    false,
    "Serves Gateways although options guard every Ingress. Those guards cannot cover a Gateway, so without this none is accepted.",
  ),
  gatewayPorts: text(
    portRange,
    "The ports of Caddy's pods from which each port of each Gateway gets one. The chart sets it from `gateway.ports`.",
  ),
  gatewayService: structured(
    serviceTemplate,
    "What each Gateway's Service starts from. The chart sets it from `gateway.service` and `service`.",
  ),
  gatewayProxyProtocol: flag(
    false,
    "Reads the PROXY protocol on Gateways' ports, from the senders in `proxyProtocolFrom`. Their load balancers must all send it. By default the chart sets it to match `gateway.service`.",
  ),
  gatewayLoadBalancers: number(
    z.number().int().min(0).default(16),
    "How many of a namespace's Gateways get a Service of type LoadBalancer.",
  ),
  gatewayAnnotations: list(
    z.array(z.string()).default(HARMLESS_ANNOTATIONS),
    "The annotations that are copied from a Gateway's `infrastructure` to its Service. `*` stands for any text without a slash.",
  ),
};
