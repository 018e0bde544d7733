// Which objects a reference may reach: those in its own namespace, and those that a ReferenceGrant opens to it.
import { X509Certificate } from "node:crypto";
import { GATEWAY_GROUP, type Reference, type ReferenceGrant } from "../../kube/gateway.ts";
import { keyOf, type ObjectKey } from "../../kube/objects.ts";
import type { ObjectReference } from "../../kube/problem.ts";
import type { FieldPath } from "../../model/route.ts";
import { type Fault, quoted } from "./conditions.ts";
import type { GatewayObjects } from "./inputs.ts";

/** Every pod compiles each bundle, and the config repeats it for each host that uses it. */
const MOST_AUTHORITY_CHARACTERS = 65_536;
/** For one namespace's Gateways and policies. Every build of a route fetches them all. */
export const MOST_AUTHORITIES = 50;

const CERTIFICATE = /-----BEGIN CERTIFICATE-----([\sA-Za-z0-9+/=]+)-----END CERTIFICATE-----/g;

/** Where a reference is written. */
export interface Referrer {
  object: ObjectReference;
  field: FieldPath;
}

/** The core kind that a reference must name, and the reason that it gets if it names another. */
export interface Expected {
  kind: "Service" | "Secret" | "ConfigMap";
  otherwise: string;
}

export class References {
  readonly #grants: Map<string, ReferenceGrant[]>;
  readonly #authorities: GatewayObjects["authorities"];
  readonly #bundles = new Map<string, string>();

  constructor({ grants, authorities }: Pick<GatewayObjects, "grants" | "authorities">) {
    this.#grants = Map.groupBy(grants, ({ metadata }) => metadata.namespace ?? "default");
    this.#authorities = authorities;
  }

  /** The object that is referred to, whether or not it exists. So a refusal tells nothing about another namespace. */
  resolve(ref: Reference, { object, field }: Referrer, expected: Expected): Required<ObjectKey> | Fault {
    const { group = "", kind = expected.kind, namespace = object.namespace, name } = ref;
    const key = quoted(keyOf({ namespace, name }));
    if (namespace !== object.namespace && !this.#isGranted(object, { group, kind, namespace, name })) {
      const message = `${kind} ${key} is in another namespace, which has no ReferenceGrant for it from ${object.kind}s in "${object.namespace}".`;
      return { reason: "RefNotPermitted", message, field };
    }
    if (group === "" && kind === expected.kind) return { namespace, name };
    const message = `${key} is of the kind ${quoted(group ? `${group}/${kind}` : kind)}, and only a ${expected.kind} can be used here.`;
    return { reason: expected.otherwise, message, field };
  }

  /** The certificates in a ConfigMap's `ca.crt`, in PEM. Anything else in it, such as a key, is left out. */
  authority(ref: Reference, referrer: Referrer, otherKind: string): string | Fault {
    const found = this.resolve(ref, referrer, { kind: "ConfigMap", otherwise: otherKind });
    if ("reason" in found) return found;
    const key = keyOf(found);
    const text = this.#authorities.get(key);
    const fault = (why: string): Fault => ({
      reason: "InvalidCACertificateRef",
      message: `ConfigMap ${quoted(key)} ${why}.`,
      field: referrer.field,
    });
    if (text === undefined)
      return fault(
        `does not exist, or is not among the first ${MOST_AUTHORITIES} authorities that the namespace names`,
      );
    if (text.length > MOST_AUTHORITY_CHARACTERS) {
      return fault(`has over ${MOST_AUTHORITY_CHARACTERS} characters under the key ca.crt`);
    }
    const bundle = this.#bundles.get(key) ?? certificatesIn(text);
    this.#bundles.set(key, bundle);
    return bundle || fault("has no certificate in PEM under the key ca.crt");
  }

  #isGranted(from: ObjectReference, to: Required<Reference>): boolean {
    return (this.#grants.get(to.namespace) ?? []).some(
      ({ spec }) =>
        spec.from.some(
          (it) => it.group === GATEWAY_GROUP && it.kind === from.kind && it.namespace === from.namespace,
        ) &&
        spec.to.some((it) => (it.group ?? "") === to.group && it.kind === to.kind && (it.name || to.name) === to.name),
    );
  }
}

function certificatesIn(text: string): string {
  const parsed = Array.from(text.matchAll(CERTIFICATE), ([, body = ""]) => {
    try {
      const certificate = new X509Certificate(Buffer.from(body, "base64"));
      // Caddy cannot parse a negative serial number.
      return certificate.serialNumber.startsWith("-") ? "" : certificate.toString();
    } catch {
      return "";
    }
  });
  return parsed.join("");
}
