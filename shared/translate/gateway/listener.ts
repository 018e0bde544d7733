// Reads one listener, apart from what depends on the other listeners of its Gateway.
import {
  GATEWAY_GROUP,
  type Gateway,
  type GatewayListener,
  grpcRoutes,
  httpRoutes,
  type RouteKind,
} from "../../kube/gateway.ts";
import { PREFIX } from "../../kube/names.ts";
import type { ObjectKey } from "../../kube/objects.ts";
import type { ObjectReference } from "../../kube/problem.ts";
import type { Port } from "../../model/listeners.ts";
import { ANY_HOST } from "../../model/model.ts";
import type { FieldPath } from "../../model/route.ts";
import { usesAcme } from "../../options/acme.ts";
import { parseHost } from "../../options/addresses.ts";
import type { Options } from "../../options/options.ts";
import { type Fault, isFault, quoted } from "./conditions.ts";
import type { References } from "./references.ts";

/** A key of `tls.options`. The CRD refuses a `tls` that has neither options nor a certificate. */
export const CERTIFICATE_OPTION = `${PREFIX}/certificate`;

const ROUTE_KINDS: RouteKind[] = [httpRoutes, grpcRoutes].map(({ kind }) => ({ group: GATEWAY_GROUP, kind }));

export interface ParsedListener {
  spec: GatewayListener;
  owner: ObjectReference;
  gateway: ObjectReference;
  field: FieldPath;
  hostname: string;
  kinds: RouteKind[];
  /** For HTTPS. */
  certificates?: Required<ObjectKey>[] | "automatic";
  clientCertificates?: Port["clientCertificates"];
  /** Why it takes no part in its port. */
  refusal?: Fault;
  /** It keeps its hostname from other listeners, but lets no client in, for lack of an authority to check them against. */
  closure?: Fault;
  conflict?: Fault;
  unresolved: Fault[];
  /** Absent unless it is accepted, and so is its Gateway. */
  podPort?: number;
}

export interface ListenerContext {
  gateway: { source: Gateway; object: ObjectReference };
  references: References;
  options: Options;
}

export function parseListener(
  spec: GatewayListener,
  index: number,
  owner: ObjectReference,
  context: ListenerContext,
): ParsedListener {
  const field = ["spec", "listeners", index];
  const hostname = spec.hostname ? parseHost(spec.hostname) : ANY_HOST;
  const { kinds, faults } = kindsOf(spec, field);
  const gateway = context.gateway.object;
  const listener = {
    spec,
    owner,
    gateway,
    field,
    hostname: hostname ?? spec.hostname ?? "",
    kinds,
    unresolved: faults,
  };
  const refusal = refusalOf(spec, hostname, field);
  if (refusal || spec.protocol !== "HTTPS") return { ...listener, refusal };

  const { certificates, faults: unusable } = certificatesOf(listener, context);
  const { faults: untrusted, ...clients } = clientsOf(listener, context);
  return { ...listener, certificates, ...clients, unresolved: [...unusable, ...untrusted, ...faults] };
}

function isHttp({ protocol }: GatewayListener): boolean {
  return protocol === "HTTP" || protocol === "HTTPS";
}

export function isServed({ podPort, closure, certificates }: ParsedListener): boolean {
  return podPort !== undefined && !closure && certificates?.length !== 0;
}

export function describeListener({ spec }: Pick<ParsedListener, "spec">): string {
  return `Listener ${quoted(spec.name)}`;
}

function refusalOf(spec: GatewayListener, hostname: string | undefined, field: FieldPath): Fault | undefined {
  const refusal = (reason: string, why: string, ...place: string[]): Fault => ({
    reason,
    message: `${describeListener({ spec })} ${why}.`,
    field: [...field, ...place],
  });
  if (!isHttp(spec)) {
    const why = `has the protocol ${quoted(spec.protocol)}, and only HTTP and HTTPS are supported`;
    return refusal("UnsupportedProtocol", why, "protocol");
  }
  if (hostname === undefined) return refusal("UnsupportedValue", "has a hostname that is not valid", "hostname");
  const { mode = "Terminate", options = {} } = spec.tls ?? {};
  if (mode !== "Terminate") return refusal("UnsupportedValue", "cannot pass TLS through", "tls", "mode");
  // Another controller's option may tighten TLS, so it cannot be skipped.
  const isKnown = (key: string): boolean => key === CERTIFICATE_OPTION && /^\s*automatic\s*$/i.test(options[key] ?? "");
  const unknown = Object.keys(options).find((key) => !isKnown(key));
  const why = `has the TLS option ${quoted(unknown ?? "")}, and only "${CERTIFICATE_OPTION}: automatic" is supported`;
  return unknown === undefined ? undefined : refusal("UnsupportedValue", why, "tls", "options");
}

function kindsOf(spec: GatewayListener, field: FieldPath): { kinds: RouteKind[]; faults: Fault[] } {
  const possible = isHttp(spec) ? ROUTE_KINDS : [];
  const wanted = spec.allowedRoutes?.kinds ?? [];
  const isSame = (one: RouteKind, { group = GATEWAY_GROUP, kind }: RouteKind): boolean =>
    one.group === group && one.kind === kind;
  const faults = wanted
    .filter((kind) => !possible.some((one) => isSame(one, kind)))
    .map(({ kind }) => ({
      reason: "InvalidRouteKinds",
      message: `${describeListener({ spec })} cannot serve routes of the kind ${quoted(kind)}.`,
      field: [...field, "allowedRoutes", "kinds"],
    }));
  return { kinds: possible.filter((one) => wanted.length === 0 || wanted.some((kind) => isSame(one, kind))), faults };
}

function certificatesOf(
  listener: ParsedListener,
  { references, options }: ListenerContext,
): Pick<ParsedListener, "certificates"> & { faults: Fault[] } {
  const { spec, owner, field } = listener;
  const refs = spec.tls?.certificateRefs ?? [];
  if (refs.length === 0) {
    if (usesAcme(options)) return { certificates: "automatic", faults: [] };
    const message = `${describeListener(listener)} has no certificateRefs, and automatic certificates are off. Name a Secret, or have the operator set the option email.`;
    return { certificates: [], faults: [{ reason: "InvalidCertificateRef", message, field }] };
  }
  const found = refs.map((ref, index) =>
    references.resolve(
      ref,
      { object: owner, field: [...field, "tls", "certificateRefs", index] },
      { kind: "Secret", otherwise: "InvalidCertificateRef" },
    ),
  );
  return { certificates: found.flatMap((it) => (isFault(it) ? [] : it)), faults: found.filter(isFault) };
}

/** The Gateway decides which clients get in, for its ListenerSets' listeners too. */
function clientsOf(
  listener: ParsedListener,
  { gateway, references }: ListenerContext,
): Pick<ParsedListener, "clientCertificates" | "closure"> & { faults: Fault[] } {
  const { frontend } = gateway.source.spec.tls ?? {};
  const { validation } =
    frontend?.perPort?.find(({ port }) => port === listener.spec.port)?.tls ?? frontend?.default ?? {};
  if (!validation) return { faults: [] };
  const field = listener.owner === gateway.object ? ["spec", "tls", "frontend"] : listener.field;
  const found = validation.caCertificateRefs.map((ref) =>
    references.authority(ref, { object: gateway.object, field }, "InvalidCACertificateKind"),
  );
  const authorities = found.filter((it) => typeof it === "string").join("");
  const optional = authorities !== "" && validation.mode === "AllowInsecureFallback";
  const message = `${describeListener(listener)} lets no client in, since it has no authority to check their certificates against.`;
  const closure = authorities ? undefined : { reason: "NoValidCACertificate", message, field };
  return { clientCertificates: { authorities, optional }, closure, faults: found.filter(isFault) };
}
