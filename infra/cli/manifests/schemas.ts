// The API server's validation and defaults for the kinds that routing reads. test/scenario/cli/admission.test.ts
// compares them with a real API server.
import { isIP } from "node:net";
import * as z from "zod";
import type { FieldPath } from "./finding.ts";
import { GATEWAY_SCHEMAS } from "./gateway-schemas.ts";
import {
  fields,
  isHost,
  isSubdomain,
  label,
  labels,
  metadata,
  omissible,
  portName,
  portNumber,
  serviceName,
  subdomain,
  textThat,
  withRules,
} from "./syntax.ts";

const ENVELOPE = "apiVersion kind status";
const HOST_RULE = 'must be a lower-case DNS name with no port or trailing dot, optionally after "*."';

const pathSegment = textThat((text) => !/^\.{0,2}$|[/%]/.test(text), 'must not be empty, "." or "..", or hold / or %');

const servicePort = fields({
  name: omissible(portName),
  number: z.preprocess((number) => (number === 0 ? undefined : number), portNumber.optional()),
}).refine(({ name, number }) => !name !== !number, "needs either a name or a number");

const backend = fields({
  service: fields({ name: serviceName, port: servicePort }).optional(),
  resource: fields({ apiGroup: subdomain.optional(), kind: pathSegment, name: pathSegment }).optional(),
}).refine(({ service, resource }) => !service !== !resource, "needs either a service or a resource");

const httpPath = fields({
  path: omissible(textThat((path) => path.startsWith("/"), 'must start with "/"')),
  pathType: z.enum(["Exact", "Prefix", "ImplementationSpecific"]),
  backend,
}).superRefine(({ path, pathType }, context) => {
  if (pathType === "ImplementationSpecific") return;
  const fault = path?.match(/\/\/|\/\.\.?(\/|$)|%2f/i)?.[0];
  const message = fault
    ? `must not hold "${fault}" with pathType ${pathType}`
    : `is required with pathType ${pathType}`;
  if (!path || fault) context.addIssue({ code: "custom", path: ["path"], message });
});

const rule = fields({
  host: omissible(
    textThat(isHost, HOST_RULE).refine(
      // Kubernetes also takes an address with leading zeros for an IP address, and Node does not.
      (host) => !isIP(host.replace(/\b0+(?=\d)/g, "")),
      "must be a DNS name, not an IP address",
    ),
  ),
  http: fields({ paths: z.array(httpPath).min(1, "needs at least one path") }).optional(),
});

const tls = fields({ hosts: z.array(textThat(isHost, HOST_RULE)).optional(), secretName: omissible(subdomain) });

const ingress = fields(
  {
    metadata: metadata(subdomain),
    spec: fields({
      ingressClassName: subdomain.optional(),
      defaultBackend: backend.optional(),
      rules: z.array(rule).optional(),
      tls: z.array(tls).optional(),
    }).refine(({ rules, defaultBackend }) => rules?.length || defaultBackend, "needs rules or a defaultBackend"),
  },
  ENVELOPE,
).refine(
  ({ metadata, spec: { ingressClassName } }) =>
    !ingressClassName ||
    // The API server checks this only on creation. An Ingress with a uid was read from a cluster, and may differ.
    metadata.uid ||
    (metadata.annotations?.["kubernetes.io/ingress.class"] ?? ingressClassName) === ingressClassName,
  { path: ["spec", "ingressClassName"], error: "must match the annotation kubernetes.io/ingress.class" },
);

const isController = (text: string): boolean => {
  const [, domain = ""] = text.match(/^([^/]+)\/[-\w/.~%!$&'()*+,;=:]+$/) ?? [];
  return text.length <= 250 && isSubdomain(domain);
};

const ingressClass = fields(
  {
    metadata: metadata(subdomain),
    spec: fields({ controller: textThat(isController, 'must be like "example.com/controller"') }, "parameters"),
  },
  "apiVersion kind",
);

const port = fields({
  name: omissible(label),
  protocol: omissible(z.enum(["TCP", "UDP", "SCTP"])),
  port: portNumber,
  targetPort: omissible(z.union([z.literal(0), portNumber, portName], "must be a port's number, or its name")),
  appProtocol: z.string().optional(),
  nodePort: z.int().optional(),
}).transform((port) => ({ ...port, protocol: port.protocol ?? "TCP", targetPort: port.targetPort || port.port }));

const serviceSpec = fields(
  {
    type: omissible(z.enum(["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"])),
    ports: z.array(port).optional(),
    selector: labels.optional(),
    clusterIP: omissible(textThat((text) => text === "None" || isIP(text) > 0, 'must be an IP address or "None"')),
    clusterIPs: z.array(z.string()).optional(),
    externalName: z.string().optional(),
  },
  "externalIPs sessionAffinity sessionAffinityConfig loadBalancerIP loadBalancerSourceRanges loadBalancerClass externalTrafficPolicy internalTrafficPolicy healthCheckNodePort publishNotReadyAddresses ipFamilies ipFamilyPolicy allocateLoadBalancerNodePorts trafficDistribution",
);

function* serviceFaults(spec: z.output<typeof serviceSpec>): Generator<[FieldPath, string]> {
  const { type = "ClusterIP", ports = [], clusterIP, externalName = "" } = spec;
  if (type === "ExternalName") {
    if (!isSubdomain(externalName.replace(/\.$/, ""))) yield [["externalName"], "must be a lower-case DNS name"];
    if (clusterIP) yield [["clusterIP"], "must not be set with type ExternalName"];
  } else if (clusterIP === "None") {
    if (type !== "ClusterIP") yield [["clusterIP"], `must not be "None" with type ${type}`];
  } else if (ports.length === 0) yield [["ports"], "needs at least one port"];
  yield* portFaults(ports, type);
}

function* portFaults(ports: z.output<typeof port>[], type: string): Generator<[FieldPath, string]> {
  const seen = new Set<string>();
  for (const [index, { name, port, protocol, nodePort }] of ports.entries()) {
    if (!name && ports.length > 1) yield [["ports", index, "name"], "is required when there are several ports"];
    if (name && seen.has(name)) yield [["ports", index, "name"], `repeats "${name}"`];
    if (seen.has(`${port}/${protocol}`)) yield [["ports", index, "port"], `repeats ${port}/${protocol}`];
    if (nodePort && type === "ClusterIP") yield [["ports", index, "nodePort"], "must not be set with type ClusterIP"];
    seen.add(name ?? "").add(`${port}/${protocol}`);
  }
}

const service = fields(
  {
    metadata: metadata(serviceName),
    spec: withRules(serviceSpec, serviceFaults).transform((spec) => ({ ...spec, type: spec.type ?? "ClusterIP" })),
  },
  ENVELOPE,
);

const configMap = fields(
  { metadata: metadata(subdomain), data: z.record(z.string(), z.string()).optional() },
  "apiVersion kind binaryData immutable",
);

export const SCHEMAS: Record<string, z.ZodType> = {
  Ingress: ingress,
  IngressClass: ingressClass,
  Service: service,
  ConfigMap: configMap,
  ...GATEWAY_SCHEMAS,
};
