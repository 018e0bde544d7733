import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import type { ObjectReference, Problem } from "../../../shared/kube/problem.ts";
import type { InventoryEntry } from "../../../shared/protocol/inventory.ts";
import { type PortEntry, scopedKey } from "../../../shared/protocol/ports.ts";
import { SecretFault, type SecretSource, secretProblem } from "../secrets/secret.ts";
import type { Expiry } from "../tls/host-tls.ts";
import { keyPairOf, type Leaf } from "../tls/pem.ts";

/** What the pod reports of the Secrets that further ports name. */
export class PortSecrets {
  readonly #ports: ReadonlyMap<number, PortEntry>;
  readonly #source: SecretSource;

  constructor(ports: ReadonlyMap<number, PortEntry>, source: SecretSource) {
    this.#ports = ports;
    this.#source = source;
  }

  get keys(): Required<ObjectKey>[] {
    return [...this.#ports.values()].flatMap(secretsOfPort);
  }

  /** By `namespace/name`, sorted. */
  get faults(): Record<string, string> {
    const faults = this.keys.map((secret) => [keyOf(secret), this.#faultOf(secret)]);
    return Object.fromEntries(faults.filter(([, fault]) => fault).sort());
  }

  get problems(): Problem[] {
    return [...this.#ports.values()].flatMap(usesOf).flatMap(({ object, secret }) => {
      const fault = this.#faultOf(secret);
      return fault ? secretProblem(object, "CertificateUnusable", secret, `${fault}.`) : [];
    });
  }

  get expiries(): Expiry[] {
    return this.keys.flatMap((secret) => {
      const leaf = this.#leafOf(secret);
      return leaf ? { namespace: secret.namespace, secret: secret.name, notAfter: leaf.notAfter } : [];
    });
  }

  /** Of a listener with several certificates, it has the first that is usable. */
  get inventory(): Map<string, InventoryEntry> {
    const inventory = new Map<string, InventoryEntry>();
    for (const [podPort, { listeners }] of this.#ports) {
      for (const { hostname, certificates = [] } of listeners) {
        const secret = certificates !== "automatic" && (certificates.find((it) => this.#leafOf(it)) ?? certificates[0]);
        if (!secret) continue;
        const { issuer, notAfter } = this.#leafOf(secret) ?? {};
        inventory.set(scopedKey(hostname, podPort), { source: "secret", secret: keyOf(secret), issuer, notAfter });
      }
    }
    return inventory;
  }

  #leafOf(secret: ObjectKey): Leaf | undefined {
    const pair = keyPairOf(this.#source(secret));
    return pair instanceof SecretFault ? undefined : pair.leaf;
  }

  #faultOf(secret: ObjectKey): string | undefined {
    const pair = keyPairOf(this.#source(secret));
    return pair instanceof SecretFault ? pair.message : undefined;
  }
}

function usesOf(port: PortEntry): { object: ObjectReference; secret: Required<ObjectKey> }[] {
  const ofListeners = port.listeners.flatMap(({ object, certificates }) =>
    Array.isArray(certificates) ? certificates.map((secret) => ({ object, secret })) : [],
  );
  return port.backendCertificate
    ? [...ofListeners, { object: port.object, secret: port.backendCertificate }]
    : ofListeners;
}

export function secretsOfPort(entry: PortEntry | undefined): Required<ObjectKey>[] {
  return entry ? usesOf(entry).map(({ secret }) => secret) : [];
}
