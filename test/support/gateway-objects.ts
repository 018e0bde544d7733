// Builders of Gateway API's objects.
import { GATEWAY_API_VERSION, GATEWAY_CONTROLLER_NAME, GATEWAY_GROUP } from "../../shared/kube/gateway.ts";

function object(kind: string, name: string, { namespace = "default", annotations, labels }, spec) {
  const metadata = { name, namespace, ...(annotations && { annotations }), ...(labels && { labels }) };
  return { apiVersion: GATEWAY_API_VERSION, kind, metadata, spec };
}

/** `name` or `namespace/name`. */
function reference(text: string) {
  const [name, namespace] = text.split("/").reverse();
  return { name, ...(namespace && { namespace }) };
}

export function gatewayClass(name = "caddy", spec = {}) {
  const whole = { controllerName: GATEWAY_CONTROLLER_NAME, ...spec };
  return { apiVersion: GATEWAY_API_VERSION, kind: "GatewayClass", metadata: { name }, spec: whole };
}

/** HTTP on port 80, or with a `secret` HTTPS on 443. `from` says which namespaces' routes it admits. */
export function listener(name: string, { secret, from, ...fields } = {}) {
  return {
    name,
    ...(secret ? { protocol: "HTTPS", port: 443 } : { protocol: "HTTP", port: 80 }),
    ...(secret && { tls: { mode: "Terminate", certificateRefs: [reference(secret)] } }),
    ...(from && { allowedRoutes: { namespaces: typeof from === "string" ? { from } : selecting(from) } }),
    ...fields,
  };
}

function selecting(matchLabels: Record<string, string>) {
  return { from: "Selector", selector: { matchLabels } };
}

export function gateway(name: string, listeners = [listener("http")], options = {}) {
  return object("Gateway", name, options, {
    gatewayClassName: options.className ?? "caddy",
    listeners,
    ...options.spec,
  });
}

export function listenerSet(name: string, parent: string, listeners, options = {}) {
  return object("ListenerSet", name, options, { parentRef: reference(parent), listeners });
}

/** `web`, `web:8080` or `namespace/web`. */
export function backendRef(target: string, fields = {}) {
  const [key, port = 80] = target.split(":");
  return { ...reference(key), port: Number(port), ...fields };
}

/** Each parent is `[namespace/]gateway[#listener]`, or a whole parentRef. */
function route(kind: string, name: string, parents, rules, options) {
  const parentRefs = [parents].flat().map((parent) => {
    if (typeof parent !== "string") return parent;
    const [key, sectionName] = parent.split("#");
    return { ...reference(key), ...(sectionName && { sectionName }) };
  });
  const { hostnames = [`${name}.example.com`] } = options;
  return object(kind, name, options, { parentRefs, ...(hostnames.length > 0 && { hostnames }), rules });
}

/** `rules` is a list of them, or backends by path prefix. The hostname is NAME.example.com unless `hostnames` is given. */
export function httpRoute(name: string, parents, rules, options = {}) {
  const ruleOf = ([value, target]) => ({
    matches: [{ path: { type: "PathPrefix", value } }],
    backendRefs: [backendRef(target)],
  });
  return route("HTTPRoute", name, parents, Array.isArray(rules) ? rules : Object.entries(rules).map(ruleOf), options);
}

export function grpcRoute(name: string, parents, rules, options = {}) {
  return route("GRPCRoute", name, parents, rules, options);
}

/** Lets the objects of a kind in the namespace `from` refer to those of another kind in `namespace`. */
export function referenceGrant(namespace: string, from: string, { fromKind = "HTTPRoute", toKind = "Service" } = {}) {
  const spec = { from: [{ group: GATEWAY_GROUP, kind: fromKind, namespace: from }], to: [{ group: "", kind: toKind }] };
  return object("ReferenceGrant", `${from}-${toKind.toLowerCase()}`, { namespace }, spec);
}

/** `authority` names a ConfigMap. */
export function backendTlsPolicy(service: string, hostname: string, authority: string, options = {}) {
  return object("BackendTLSPolicy", service, options, {
    targetRefs: [{ group: "", kind: "Service", name: service }],
    validation: { hostname, caCertificateRefs: [{ group: "", kind: "ConfigMap", name: authority }] },
  });
}
