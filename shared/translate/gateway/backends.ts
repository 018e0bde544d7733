// Joins a route's rules with the Services that they name.
import { grpcRoutes } from "../../kube/gateway.ts";
import { keyOf, type ObjectKey, type Service } from "../../kube/objects.ts";
import type { Backend } from "../../model/backend.ts";
import type { ListenerBackend, ListenerFilter, ListenerRoute } from "../../model/listener-routes.ts";
import type { RouteSource } from "../../model/route.ts";
import type { Options } from "../../options/options.ts";
import { resolveBackend } from "../ingress/backends.ts";
import type { ServiceHeaders } from "../ingress/reserved-headers.ts";
import type { AttachedRoute } from "./attach.ts";
import { type Fault, isFault, messagesOf } from "./conditions.ts";
import { withFilter } from "./filters.ts";
import type { Frame } from "./frame.ts";
import type { ParsedGateway } from "./gateways.ts";
import type { ParsedBackend, ParsedRule } from "./rules.ts";

/** A route of the model, with its rank among those for one hostname. */
export interface RankedRoute {
  route: ListenerRoute;
  rank: number[];
}

export function servicesOf({ rules }: AttachedRoute): Required<ObjectKey>[] {
  return rules.flatMap(({ backends }) => backends.flatMap(({ service }) => (isFault(service) ? [] : service)));
}

export class Backends {
  readonly #services: Map<string, Service>;
  readonly #frame: Frame;
  readonly #options: Options;

  constructor(services: Service[], frame: Frame, options: Options) {
    this.#services = new Map(services.map((it) => [keyOf({ namespace: "default", ...it.metadata }), it]));
    [this.#frame, this.#options] = [frame, options];
  }

  service(key: ObjectKey): Service | undefined {
    return this.#services.get(keyOf(key));
  }

  /** The faults that make `ResolvedRefs` false. */
  unresolved({ rules }: AttachedRoute): Fault[] {
    return rules.flatMap((rule) => [...rule.unresolved, ...rule.backends.map((it) => this.#find(it)).filter(isFault)]);
  }

  /** Why backends that were found still get no requests from this Gateway. */
  unreachable({ rules }: AttachedRoute, gateway: ParsedGateway): Fault[] {
    return rules.flatMap(({ backends }) => backends.map((it) => this.#tlsFor(it, gateway)).filter(isFault));
  }

  /** One for each match, in the order of the rules. `reserved` are the headers that Ingresses keep clients from sending. */
  lower({ object, rules }: AttachedRoute, gateway: ParsedGateway, reserved: ServiceHeaders): RankedRoute[] {
    return rules.flatMap((rule) => {
      const filters = withoutReserved(rule, reserved);
      return rule.matches.map(({ match, rank, text, field }) => {
        const source = { object, field, path: text, label: rule.label };
        const backends = rule.closure ? [] : rule.backends.map((it) => this.#lowerBackend(it, source, gateway));
        const route = { source, match, filters, backends, closed: rule.closure?.message };
        return { route: object.kind === grpcRoutes.kind ? { ...route, grpc: true } : route, rank };
      });
    });
  }

  #lowerBackend(parsed: ParsedBackend, rule: RouteSource, gateway: ParsedGateway): ListenerBackend {
    const { field, name, weight, filters } = parsed;
    const [source, backend, tls] = [{ ...rule, field }, this.#find(parsed), this.#tlsFor(parsed, gateway)];
    const missing = ({ message }: Fault): ListenerBackend => ({
      source,
      weight,
      backend: { service: name, why: message },
    });
    if (isFault(backend)) return missing(backend);
    return isFault(tls) ? missing(tls) : { source, weight, backend, filters: tls ? [...filters, tls] : filters };
  }

  #find({ service: key, port, field }: ParsedBackend): Backend | Fault {
    if (isFault(key)) return key;
    const rules = { viaService: false, byTarget: false, allowLocal: this.#options.allowLocalBackends };
    const found = resolveBackend({ service: { name: key.name, port: { number: port } } }, this.service(key), rules);
    return "why" in found ? { reason: "BackendNotFound", message: `${found.why}.`, field } : found;
  }

  #tlsFor(parsed: ParsedBackend, { clientCertificate, object }: ParsedGateway): ListenerFilter | Fault | undefined {
    const backend = this.#find(parsed);
    if (isFault(backend)) return undefined;
    const policy = this.#frame.policies.governing(
      { namespace: backend.namespace, name: backend.service },
      backend.portName,
    );
    if (!policy) return undefined;
    const fault = (why: string): Fault => ({
      reason: "BackendTLSUnusable",
      message: `Service "${backend.service}" gets no requests, since ${why}`,
      field: parsed.field,
    });
    if (!policy.tls) {
      const faults = [...policy.unresolved, ...policy.refusals];
      return fault(`BackendTLSPolicy "${policy.object.name}" cannot be honoured. ${messagesOf(faults)}`);
    }
    if (isFault(clientCertificate)) return fault(`Gateway "${keyOf(object)}" cannot use its clientCertificateRef.`);
    return { type: "backendTls", ...policy.tls, ...(clientCertificate && { clientCertificate }) };
  }
}

/** A backend cannot tell by which route a request came: see ingress/reserved-headers.ts. */
function withoutReserved({ backends, filters }: ParsedRule, reserved: ServiceHeaders): ListenerFilter[] {
  const names = backends.flatMap(({ service }) => (isFault(service) ? [] : (reserved.get(keyOf(service)) ?? [])));
  if (names.length === 0) return filters;
  return filters.reduce(withFilter, [{ type: "requestHeaders", remove: [...new Set(names)].sort() }]);
}
