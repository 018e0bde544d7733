// A route's backends, its canary's conditions, and how the backends are spoken to.

import { backendTlsPolicies } from "../../../../shared/kube/gateway.ts";
import type { BackendRef, NamedMatch } from "../../../../shared/kube/gateway-rules.ts";
import { type Backend, describeBackend } from "../../../../shared/model/backend.ts";
import { filterOf, type ValueMatch } from "../../../../shared/model/filters.ts";
import type { Route } from "../../../../shared/model/route.ts";
import { isVariable } from "../../../../shared/model/template.ts";
import { type Manifest, manifest } from "./api.ts";
import type { RouteNotes } from "./notes.ts";
import { textOf } from "./paths.ts";

const MOST_WEIGHT = 1_000_000;

/** Where requests go. Those with `headers` come first, and the last is for all other requests. */
export interface Choice {
  headers?: NamedMatch[];
  backendRefs?: BackendRef[];
}

function usableBackends({ backends }: Route): Backend[] {
  return backends.flatMap(({ backend }) => ("why" in backend ? [] : backend));
}

export function choicesOf(route: Route, notes: RouteNotes): Choice[] {
  const { backends, filters, source } = route;
  const [main] = backends;
  if (!main) return [{}];
  if ("why" in main.backend) {
    notes.change(
      `path ${source.path}`,
      `${main.backend.why}, so its port's number is unknown. Give its rule a backend.`,
    );
    return [{}];
  }
  const refs = usableBackends(route).map(({ namespace, service, port }) => ({
    namespace: namespace === source.object.namespace ? undefined : namespace,
    name: service,
    port,
  }));
  if (refs.length === 1) return [{ backendRefs: refs }];
  const scale = Math.min(1, MOST_WEIGHT / Math.max(...backends.map(({ weight }) => weight)));
  const weighted = refs.map((ref, at) => ({ ...ref, weight: Math.ceil((backends[at]?.weight ?? 0) * scale) }));
  const picked = (filterOf(filters, "backendChoice")?.rules ?? []).map(({ when, backend }) => ({
    headers: [headerMatchOf(when)],
    backendRefs: refs.slice(backend, backend + 1),
  }));
  return [...picked, { backendRefs: weighted }];
}

function headerMatchOf(when: ValueMatch): NamedMatch {
  if ("pattern" in when) return { type: "RegularExpression", name: when.name, value: `.*(?:${when.pattern}).*` };
  if (when.in === "header") return { type: "Exact", name: when.name, value: when.equals };
  const cookie = `${when.name}=${when.equals}`.replace(/[^-\w=]/g, "\\$&");
  return { type: "RegularExpression", name: "Cookie", value: `(?:.*; *)?${cookie}(?:;.*)?` };
}

/** Notes what the route's `transport` loses, and returns the BackendTLSPolicies that it needs. */
export function policiesOf(route: Route, notes: RouteNotes): Manifest[] {
  const transport = filterOf(route.filters, "transport");
  if (!transport) return [];
  const { protocol, tls, connectSeconds, readSeconds, sendSeconds } = transport;
  if (connectSeconds || readSeconds || sendSeconds) {
    const message = "An HTTPRoute's timeouts bound a whole request, and would cut long downloads, so none is set.";
    notes.differs({ type: "transport", only: /timeout/ }, message);
  }
  const about = { type: "transport", only: /protocol|ssl|verify/ } as const;
  const backends = usableBackends(route);
  for (const backend of backends.filter(({ h2c }) => protocol?.startsWith("grpc") && !h2c))
    notes.change(about, `Give ${describeBackend(backend)} the appProtocol kubernetes.io/h2c, or it gets HTTP/1.1.`);
  if (!tls) return [];
  const authority =
    "the public authorities. For another one, put its ca.crt in a ConfigMap, and name that in caCertificateRefs";
  if (!tls.verify || tls.secret)
    notes.change(about, `A BackendTLSPolicy always checks the backend, here against ${authority}.`);
  if (tls.secret) notes.change(about, "A certificate to show to backends is the whole Gateway's: see tls.backend.");
  if (protocol === "auto") notes.differs(about, "The backend is now always spoken to in TLS.");
  return backends.map(({ namespace, service, port, portName }) => {
    const parts = (tls.serverName ?? [`${service}.${namespace}.svc`]).map((part) => {
      if (isVariable(part, "service", "namespace")) return isVariable(part, "service") ? service : namespace;
      return isVariable(part, "host") && /^\w/.test(route.host) ? route.host : part;
    });
    return manifest(
      backendTlsPolicies,
      { namespace, name: `${service}-${port}` },
      {
        targetRefs: [{ group: "", kind: "Service", name: service, sectionName: portName || undefined }],
        validation: { hostname: textOf(parts) ?? `${service}.${namespace}.svc`, wellKnownCACertificates: "System" },
      },
    );
  });
}
