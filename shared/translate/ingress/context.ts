import { isIP } from "node:net";
import type { V1IngressBackend } from "@kubernetes/client-node";
import type { Service } from "../../kube/objects.ts";
import type { ObjectReference, Problem } from "../../kube/problem.ts";
import type { Backend, MissingBackend } from "../../model/backend.ts";
import { filterOf } from "../../model/filters.ts";
import { describeHost } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import type { FieldPath, Route } from "../../model/route.ts";
import type { Verdict } from "../../model/verdict.ts";
import type { Options } from "../../options/options.ts";
import { NGINX } from "./annotations/table.ts";
import { annotationField } from "./annotations/warnings.ts";
import { type BackendFault, resolveBackend } from "./backends.ts";
import { setFilter, withoutFilter } from "./filters/index.ts";
import { hasNeedlessLimit } from "./filters/rate-limit.ts";
import type { ServiceHeaders } from "./reserved-headers.ts";
import { type ParsedIngress, precedenceOf, type Rule } from "./rules.ts";
import type { ServedIngress } from "./selection.ts";
import { alwaysAnswers } from "./snippets/annotations.ts";

export interface ModelInputs {
  served: ServedIngress[];
  services: Service[];
  options: Options;
  owners: HostOwners;
  /** For a build of only some Ingresses: what all of them reserve. By default it is worked out from `served`. */
  reserved?: ServiceHeaders;
}

/** What the steps of one build share: the Services, the Ingresses, and the problems found so far. */
export class BuildContext {
  readonly options: Options;
  readonly owners: HostOwners;
  /** By namespace, and then by name. */
  readonly #services = new Map<string, Map<string, Service>>();
  readonly #ingresses = new Map<ObjectReference, ParsedIngress>();
  /** By object, and then by message. */
  readonly #problems = new Map<ObjectReference, Map<string, Problem>>();
  #clusterIps: Set<string | undefined> | undefined;

  constructor(ingresses: ParsedIngress[], { services, options, owners }: ModelInputs) {
    this.options = options;
    this.owners = owners;
    for (const service of services) {
      const { namespace = "default", name } = service.metadata;
      const named = this.#services.get(namespace) ?? new Map<string, Service>();
      this.#services.set(namespace, named.set(name, service));
    }
    for (const parsed of ingresses) {
      this.#ingresses.set(parsed.object, parsed);
      for (const problem of parsed.problems) this.report(problem);
    }
  }

  /** A verdict for each Ingress, with the problems that have been reported so far. */
  verdicts(): Verdict[] {
    return Array.from(this.#ingresses.values(), ({ object, settings, excluded = [] }) => {
      const problems = this.#problems.get(object);
      return { object, problems: problems ? [...problems.values()] : [], findings: settings.findings, excluded };
    });
  }

  /** Adds a problem, unless its Ingress already has one with the same message. */
  report(problem: Problem): void {
    const known = this.#problems.get(problem.object) ?? new Map<string, Problem>();
    if (!known.has(problem.message)) this.#problems.set(problem.object, known.set(problem.message, problem));
  }

  ingressOf({ source }: Pick<Route, "source">): ParsedIngress {
    return this.#ingresses.get(source.object) as ParsedIngress;
  }

  findBackend(
    namespace: string,
    wanted: V1IngressBackend | undefined,
    viaService: boolean,
    byTarget = false,
  ): Backend | BackendFault {
    const service = this.service(namespace, wanted?.service?.name ?? "");
    return resolveBackend(wanted, service, {
      viaService,
      byTarget,
      allowLocal: this.mayDialLocal(service?.spec?.externalName),
    });
  }

  service(namespace: string, name: string): Service | undefined {
    return this.#services.get(namespace)?.get(name);
  }

  isClusterIp(address: string): boolean {
    this.#clusterIps ??= new Set(
      this.#services
        .values()
        .flatMap((named) => named.values())
        .flatMap(({ spec }) => spec?.clusterIPs ?? [spec?.clusterIP]),
    );
    return this.#clusterIps.has(address);
  }

  /** Whether this host may be dialled even if it is a loopback or link-local one. */
  mayDialLocal(host: string | undefined): boolean {
    return this.options.allowLocalBackends || (host !== undefined && isIP(host) !== 0 && this.isClusterIp(host));
  }

  /** Joins a rule with the Services that it names. */
  routeOf(rule: Rule, host: string): Route {
    const { source, match, filters, closed } = rule;
    const route: Route = { host, source, match, precedence: precedenceOf(rule), filters, backends: [], closed };
    if (closed) return route;
    if (hasNeedlessLimit(filters)) route.filters = withoutFilter(filters, "rateLimit");
    if (!filterOf(filters, "redirect")) {
      const unused = filterOf(filters, "rewrite")?.origin ?? alwaysAnswers(this.ingressOf(rule).settings);
      const backend = this.backendOf(
        rule,
        unused || (rule.implied && !rule.backend) ? undefined : "its paths answer 503",
      );
      route.backends = [{ source, weight: 1, backend }];
    }
    this.#addErrorBackend(route);
    return route;
  }

  /** The rule's backend. An unusable Service is reported as a problem only if a `consequence` is given. */
  backendOf(rule: Rule, consequence: string | undefined): Backend | MissingBackend {
    const { source, backend, origin, implied } = rule;
    const { settings, nginx } = this.ingressOf(rule);
    const found = this.findBackend(source.object.namespace, backend, settings.viaService, nginx);
    if (!("why" in found)) return found;
    const field = origin === "defaultBackend" || implied ? ["spec", "defaultBackend"] : [...source.field, "backend"];
    if (consequence) this.#reportFault(source.object, found, consequence, field);
    return { service: backend?.service?.name ?? "", why: found.why };
  }

  /** Makes the route answer 503 and reports why. It is for a guard that cannot be enforced on this route. */
  close(route: Route, why: string, annotation: string): void {
    route.closed = why;
    route.backends = [];
    const message = `The routes of ${describeHost(route.host)} answer 503: ${why}.`;
    this.report({ object: route.source.object, reason: "RoutesClosed", message, field: annotationField(annotation) });
  }

  #addErrorBackend(route: Route): void {
    const { object, settings } = this.ingressOf(route);
    if (!settings.errorService) return;
    const { namespace = object.namespace, name } = settings.errorService;
    const number = this.service(namespace, name)?.spec?.ports?.[0]?.port;
    const backend = this.findBackend(namespace, { service: { name, port: { number } } }, settings.viaService);
    if ("why" in backend) {
      this.#reportFault(object, backend, "errors are not rendered by it", annotationField(`${NGINX}default-backend`));
    } else setFilter(route, { type: "errorBackend", ...filterOf(route.filters, "errorBackend"), backend });
  }

  #reportFault(object: ObjectReference, { reason, why }: BackendFault, consequence: string, field: FieldPath): void {
    this.report({ object, reason, message: `${why}, so ${consequence}.`, field });
  }
}
