// BackendTLSPolicies: which of them decides how a Service's port is dialled.
import { type BackendTlsPolicy, backendTlsPolicies } from "../../kube/gateway.ts";
import { keyOf, type ObjectKey } from "../../kube/objects.ts";
import { type ObjectReference, referenceTo } from "../../kube/problem.ts";
import { parseHost } from "../../options/addresses.ts";
import { type Fault, isFault, quoted } from "./conditions.ts";
import type { References } from "./references.ts";

export interface ParsedPolicy {
  source: BackendTlsPolicy;
  object: ObjectReference;
  /** Absent if the policy cannot be honoured. Its targets then get no request, and never a plain one. */
  tls?: { serverName: string; authorities?: string };
  refusals: Fault[];
  unresolved: Fault[];
}

export class Policies {
  readonly all: ParsedPolicy[];
  /** By `namespace/service`: the policies that name it, whether or not they win. */
  readonly #byService = new Map<string, ParsedPolicy[]>();
  /** By `namespace/service:portName`. With nothing after the colon, for the whole Service. */
  readonly #winners = new Map<string, ParsedPolicy>();

  /** `policies` is oldest first. */
  constructor(policies: BackendTlsPolicy[], references: References) {
    this.all = policies.map((source) => parsePolicy(source, references));
    for (const policy of this.all) {
      for (const [index, { group, kind, name, sectionName = "" }] of policy.source.spec.targetRefs.entries()) {
        if (group || kind !== "Service") continue;
        const service = keyOf({ namespace: policy.object.namespace, name });
        this.#byService.set(service, [...(this.#byService.get(service) ?? []), policy]);
        const winner = this.#winners.get(`${service}:${sectionName}`) ?? policy;
        this.#winners.set(`${service}:${sectionName}`, winner);
        const message = `The older BackendTLSPolicy "${winner.object.name}" has the target ${quoted(name)} too.`;
        const field = ["spec", "targetRefs", index];
        if (winner !== policy) policy.refusals.unshift({ reason: "Conflicted", message, field });
      }
    }
  }

  naming(service: ObjectKey): ParsedPolicy[] {
    return this.#byService.get(keyOf(service)) ?? [];
  }

  /** A policy for the port beats one for the whole Service. */
  governing(service: ObjectKey, portName: string): ParsedPolicy | undefined {
    return this.#winners.get(`${keyOf(service)}:${portName}`) ?? this.#winners.get(`${keyOf(service)}:`);
  }
}

function parsePolicy(source: BackendTlsPolicy, references: References): ParsedPolicy {
  const object = referenceTo(backendTlsPolicies, source);
  const { validation, options = {} } = source.spec;
  const { hostname, caCertificateRefs = [], wellKnownCACertificates: wellKnown, subjectAltNames = [] } = validation;
  const found = caCertificateRefs.map((ref, index) =>
    references.authority(ref, { object, field: ["spec", "validation", "caCertificateRefs", index] }, "InvalidKind"),
  );
  const authorities = found.filter((it) => typeof it === "string").join("") || undefined;
  const serverName = parseHost(hostname);

  const refusals: Fault[] = [];
  const refuse = (message: string, field: string[], reason = "Invalid"): unknown =>
    refusals.push({ reason, message: `${message}, so its targets get no requests.`, field: ["spec", ...field] });
  if (found.length > 0 ? !authorities : wellKnown !== "System") {
    const reason = found.length > 0 ? "NoValidCACertificate" : "Invalid";
    refuse(
      'The policy has no usable caCertificateRefs, nor the wellKnownCACertificates "System"',
      ["validation"],
      reason,
    );
  }
  if (!serverName || serverName.startsWith("*"))
    refuse("The policy's hostname is not valid", ["validation", "hostname"]);
  // If the hostname is among the names, a certificate that is checked against it has one of them.
  if (subjectAltNames.length > 0 && !subjectAltNames.some((it) => it.type === "Hostname" && it.hostname === hostname)) {
    const message =
      "A certificate can be checked only against the policy's hostname, and subjectAltNames does not have that";
    refuse(message, ["validation", "subjectAltNames"]);
  }
  if (Object.keys(options).length > 0) refuse("The policy has options, and none is supported", ["options"]);
  const tls = serverName && refusals.length === 0 ? { serverName, ...(authorities && { authorities }) } : undefined;
  return { source, object, tls, refusals, unresolved: found.filter(isFault) };
}
