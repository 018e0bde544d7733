// Reads a route's rules. Services are looked up later, so the result depends on the route and the frame alone.
import type { GatewayRoute } from "../../kube/gateway.ts";
import { grpcRoutes } from "../../kube/gateway.ts";
import type { BackendRef, GrpcMatch, HttpRule } from "../../kube/gateway-rules.ts";
import type { ObjectKey } from "../../kube/objects.ts";
import type { ObjectReference } from "../../kube/problem.ts";
import { filtersFault, type ListenerFilter } from "../../model/listener-routes.ts";
import type { FieldPath } from "../../model/route.ts";
import type { Options } from "../../options/options.ts";
import { type Fault, quoted } from "./conditions.ts";
import { lowerFilters, lowerTimeouts, refuseRedirectWithRewrite, replacesPrefix } from "./filters.ts";
import { grpcMatch, httpMatch, type RankedMatch, Unsupported } from "./matches.ts";
import type { References } from "./references.ts";

export interface ParsedRule {
  field: FieldPath;
  label: string;
  /** Without those that cannot be honoured. */
  matches: (RankedMatch & { field: FieldPath })[];
  filters: ListenerFilter[];
  backends: ParsedBackend[];
  /** Why its requests get 500. Leaving the rule out would give them to another rule, without its filters. */
  closure?: Fault;
  /** The closure, and why matches were left out. */
  faults: Fault[];
  /** Its filters' references to extensions, of which we have none. */
  unresolved: Fault[];
}

export interface ParsedBackend {
  field: FieldPath;
  name: string;
  service: Required<ObjectKey> | Fault;
  port?: number;
  weight: number;
  filters: ListenerFilter[];
}

interface Context {
  object: ObjectReference;
  references: References;
  options: Options;
}

export function parseRules({ spec }: GatewayRoute, context: Context): ParsedRule[] {
  // The CRD gives an HTTPRoute with no `rules` one rule for every path.
  const rules = spec.rules ?? (context.object.kind === grpcRoutes.kind ? [] : [{}]);
  return rules.map((rule, index) => parseRule(rule as HttpRule, index, context));
}

function parseRule(rule: HttpRule, index: number, { object, references, options }: Context): ParsedRule {
  const field = ["spec", "rules", index];
  const label = rule.name ? `rule ${quoted(rule.name)}` : `rule ${index + 1}`;
  const faults: Fault[] = [];
  const attempt = <T>(read: () => T, place: FieldPath, result: string): T | undefined => {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      const message = `R${label.slice(1)} ${error.message}. ${result}`;
      faults.push({ reason: error.reason, message, field: [...field, ...place] });
    }
  };

  const matches = (rule.matches?.length ? rule.matches : [{}]).flatMap((written, at) => {
    const place = rule.matches?.length ? ["matches", at] : [];
    const read = (): RankedMatch =>
      object.kind === grpcRoutes.kind ? grpcMatch(written as GrpcMatch, options) : httpMatch(written, options);
    const match = attempt(read, place, "That match is left out.");
    return match ? { ...match, field: [...field, ...place] } : [];
  });
  const actions = attempt(() => actionsOf(rule, matches), [], "Its requests get an error.");
  const backends = (rule.backendRefs ?? []).map((ref, at): ParsedBackend => {
    const place = [...field, "backendRefs", at];
    const service = references.resolve(ref, { object, field: place }, { kind: "Service", otherwise: "InvalidKind" });
    const { name, port, weight = 1 } = ref;
    return { field: place, name, service, port, weight, filters: actions?.byBackend.get(ref) ?? [] };
  });
  const closure = actions ? undefined : faults.at(-1);
  const unresolved = [rule, ...(rule.backendRefs ?? [])]
    .flatMap(({ filters = [] }) => filters.flatMap(({ extensionRef }) => extensionRef ?? []))
    .map(({ kind }) => ({ reason: "InvalidKind", message: `No filter of the kind ${quoted(kind)} is known.`, field }));
  return { field, label, matches, filters: actions?.filters ?? [], backends, closure, faults, unresolved };
}

function actionsOf(
  rule: HttpRule,
  matches: RankedMatch[],
): { filters: ListenerFilter[]; byBackend: Map<BackendRef, ListenerFilter[]> } {
  const experimental = (["retry", "sessionPersistence"] as const).find((name) => rule[name]);
  if (experimental) throw new Unsupported(`has the field ${experimental}, which is not supported`);
  const filters = [...lowerFilters(rule.filters), ...lowerTimeouts(rule.timeouts)];
  const byBackend = new Map((rule.backendRefs ?? []).map((ref) => [ref, lowerFilters(ref.filters)]));
  const ofBackends = [...byBackend.values()].flat();
  const twice = ofBackends.find(({ type }) => !type.endsWith("Headers") && filters.some((it) => it.type === type));
  if (twice) throw new Unsupported(`has a ${twice.type} filter, and so has one of its backends`, "IncompatibleFilters");
  for (const ref of byBackend.keys()) refuseRedirectWithRewrite([...(rule.filters ?? []), ...(ref.filters ?? [])]);
  const tooLarge = [[], ...byBackend.values()].map((own) => filtersFault([...filters, ...own])).find(Boolean);
  if (tooLarge) throw new Unsupported(`cannot be served: ${tooLarge}`);
  const isPrefix = ({ match }: RankedMatch): boolean => match.path.type === "prefix" && match.pathPattern === undefined;
  if ([...filters, ...ofBackends].some(replacesPrefix) && !matches.every(isPrefix)) {
    throw new Unsupported("replaces a prefix, but has a match that is not a PathPrefix");
  }
  return { filters, byBackend };
}
