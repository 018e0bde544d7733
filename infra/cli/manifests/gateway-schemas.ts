// What Gateway API's CRDs demand of the kinds that routing reads.
import { isIP } from "node:net";
import * as z from "zod";
import { hostname, kindName, REFERENCE, ROUTE_SPECS } from "./gateway-route-schemas.ts";
import {
  distinct,
  fields,
  isHost,
  isSubdomain,
  label,
  labels,
  metadata,
  portNumber,
  subdomain,
  text,
  textThat,
  upTo,
  withRules,
} from "./syntax.ts";

const reference = fields(REFERENCE);
const texts = z.record(z.string(), z.string()).optional();
const group = z.union([z.literal(""), subdomain]);
const someOf = <T extends z.ZodType>(most: number, item: T): z.ZodArray<T> =>
  upTo(most, item).min(1, "needs at least one item");

const selector = fields({
  matchLabels: texts,
  matchExpressions: z
    .array(fields({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
    .optional(),
});
const namespacesFrom = (...more: string[]): z.ZodType =>
  fields({ from: z.enum(["All", "Selector", "Same", ...more]).optional(), selector: selector.optional() }).optional();

const listener = withRules(
  fields({
    name: subdomain,
    hostname: hostname.optional(),
    port: portNumber,
    protocol: text(255),
    tls: fields({
      mode: z.enum(["Terminate", "Passthrough"]).optional(),
      certificateRefs: upTo(64, reference).optional(),
      options: texts,
    }).optional(),
    allowedRoutes: fields({
      namespaces: namespacesFrom(),
      kinds: upTo(8, fields({ group: group.optional(), kind: kindName })).optional(),
    }).optional(),
  }),
  function* ({ protocol, hostname, tls }) {
    if (hostname && ["TCP", "UDP"].includes(protocol))
      yield [["hostname"], `must not be set with protocol ${protocol}`];
    if (!tls) return;
    const { mode = "Terminate", certificateRefs = [], options = {} } = tls;
    if (["HTTP", "TCP", "UDP"].includes(protocol)) yield [["tls"], `must not be set with protocol ${protocol}`];
    else if (mode !== "Terminate" && protocol === "HTTPS")
      yield [["tls", "mode"], "must be Terminate with protocol HTTPS"];
    else if (mode === "Terminate" && certificateRefs.length + Object.keys(options).length === 0)
      yield [["tls"], "needs certificateRefs or options"];
  },
);

const listeners = distinct(
  distinct(someOf(64, listener), ({ name }) => `the name "${name}"`),
  ({ port, protocol, hostname = "any host" }) => `${protocol} on port ${port} for ${hostname}`,
);

const frontend = fields({
  validation: fields({
    caCertificateRefs: someOf(16, fields({ ...REFERENCE, group, kind: kindName })),
    mode: z.enum(["AllowValidOnly", "AllowInsecureFallback"]).optional(),
  }).optional(),
});
const localReference = { group, kind: kindName, name: text(253) };

const address = fields({ type: z.string().optional(), value: z.string().optional() }).refine(
  ({ type = "IPAddress", value }) =>
    !value || (type === "IPAddress" ? isIP(value) : type !== "Hostname" || isHost(value)),
  { path: ["value"], error: "is not an address of its type" },
);

const SPECS: Record<string, z.ZodType> = {
  ...ROUTE_SPECS,
  GatewayClass: fields(
    {
      controllerName: textThat(
        (it) => /^[^/]+\/\S+$/.test(it) && isSubdomain(it.split("/")[0] ?? ""),
        'must be like "example.com/controller"',
      ),
    },
    "parametersRef description",
  ),
  Gateway: fields(
    {
      gatewayClassName: text(253),
      listeners,
      addresses: upTo(16, address).optional(),
      infrastructure: fields({
        labels: labels.optional(),
        annotations: texts,
        parametersRef: fields(localReference).optional(),
      }).optional(),
      allowedListeners: fields({ namespaces: namespacesFrom("None") }).optional(),
      tls: fields({
        backend: fields({ clientCertificateRef: reference.optional() }).optional(),
        frontend: fields({
          default: frontend,
          perPort: distinct(
            upTo(64, fields({ port: portNumber, tls: frontend })),
            ({ port }) => `port ${port}`,
          ).optional(),
        }).optional(),
      }).optional(),
    },
    "defaultScope",
  ),
  ListenerSet: fields({ parentRef: reference, listeners }),
  ReferenceGrant: fields({
    from: someOf(16, fields({ group, kind: kindName, namespace: label })),
    to: someOf(16, fields({ ...localReference, name: text(253).optional() })),
  }),
  BackendTLSPolicy: fields({
    targetRefs: someOf(16, fields({ ...localReference, sectionName: subdomain.optional() })),
    validation: fields(
      {
        hostname: subdomain,
        caCertificateRefs: upTo(8, fields(localReference)).optional(),
        wellKnownCACertificates: z.string().optional(),
      },
      "subjectAltNames",
    ).refine(
      ({ caCertificateRefs = [], wellKnownCACertificates }) =>
        caCertificateRefs.length > 0 !== Boolean(wellKnownCACertificates),
      "needs either caCertificateRefs or wellKnownCACertificates",
    ),
    options: texts,
  }),
};

export const GATEWAY_SCHEMAS: Record<string, z.ZodType> = Object.fromEntries(
  Object.entries(SPECS).map(([kind, spec]) => [
    kind,
    fields({ metadata: metadata(subdomain), spec }, "apiVersion kind status"),
  ]),
);

/** The kinds that are served as both `v1` and `v1beta1`. */
export const TWO_VERSIONS = ["GatewayClass", "Gateway", "HTTPRoute", "ReferenceGrant"];
