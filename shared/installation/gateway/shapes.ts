// The types that the translator relies on. Gateway API's own CRDs enforce them, but the local stack's check nothing,
// and some older ones let `spec` be left out. An object that lacks them counts as absent, so that it stops no build.
import * as z from "zod";
import type { KubeObject, Resource } from "../../kube/objects.ts";

const text = z.string();
const texts = z.array(text);
const textMap = z.record(text, text);
const port = z.int().min(1).max(65_535);

/** An object with these required fields, and these optional ones. Any others are let through. */
function shape(required: z.ZodRawShape, optional: z.ZodRawShape = {}): z.ZodObject {
  return z.object(optional).partial().extend(required);
}

const REFERENCE = { group: text, kind: text, namespace: text, sectionName: text, port };
const reference = shape({ name: text }, REFERENCE);
const references = z.array(reference);

const expressions = z.array(shape({ key: text, operator: text }, { values: texts }));
const selector = shape({}, { matchLabels: textMap, matchExpressions: expressions });
const allowed = shape({}, { namespaces: shape({}, { selector }), kinds: z.array(shape({ kind: text })) });
const listenerTls = shape({}, { certificateRefs: references, options: textMap });
const listeners = z.array(
  shape({ name: text, port, protocol: text }, { hostname: text, tls: listenerTls, allowedRoutes: allowed }),
);
const clients = shape({}, { validation: shape({ caCertificateRefs: references }) });
const frontend = shape({}, { default: clients, perPort: z.array(shape({ port, tls: clients })) });

const namedValues = z.array(shape({ name: text, value: text }, { type: text }));
const modifier = shape({}, { set: namedValues, add: namedValues, remove: texts });
const target = shape({}, { scheme: text, hostname: text, port, path: shape({ type: text }) });
const cors = shape(
  {},
  { allowOrigins: texts, allowMethods: texts, allowHeaders: texts, exposeHeaders: texts, maxAge: z.int() },
);
const FILTERS = {
  requestHeaderModifier: modifier,
  responseHeaderModifier: modifier,
  requestRedirect: target,
  urlRewrite: target,
};
const filters = z.array(shape({ type: text }, { ...FILTERS, cors, extensionRef: shape({ kind: text }) }));
const backendRefs = z.array(shape({ name: text }, { ...REFERENCE, weight: z.int().min(0), filters }));

function route(match: z.ZodRawShape): z.ZodType {
  const matches = z.array(shape({}, { headers: namedValues, ...match }));
  const timeouts = shape({}, { request: text, backendRequest: text });
  const rules = z.array(shape({}, { name: text, matches, filters, backendRefs, timeouts }));
  return shape({}, { parentRefs: references, hostnames: texts, rules });
}

const SPECS: Record<string, z.ZodType> = {
  GatewayClass: shape({ controllerName: text }),
  Gateway: shape(
    { gatewayClassName: text, listeners },
    {
      addresses: z.array(shape({})),
      infrastructure: shape({}, { labels: textMap, annotations: textMap }),
      allowedListeners: allowed,
      tls: shape({}, { backend: shape({}, { clientCertificateRef: reference }), frontend }),
    },
  ),
  ListenerSet: shape({ parentRef: reference, listeners }),
  HTTPRoute: route({ path: shape({}, { type: text, value: text }), method: text, queryParams: namedValues }),
  GRPCRoute: route({ method: shape({}, { type: text, service: text, method: text }) }),
  ReferenceGrant: shape({ from: z.array(shape({})), to: z.array(shape({})) }),
  BackendTLSPolicy: shape(
    {
      targetRefs: references,
      validation: shape({ hostname: text }, { caCertificateRefs: references, subjectAltNames: z.array(shape({})) }),
    },
    { options: textMap },
  ),
};

export function wellFormed<T extends KubeObject>({ kind }: Resource<T>, objects: T[]): T[] {
  return objects.filter((object) => SPECS[kind]?.safeParse("spec" in object ? object.spec : undefined).success);
}
