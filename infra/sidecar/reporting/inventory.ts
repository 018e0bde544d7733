// Tells the functions which certificate each host has, since they may not read Secrets. Every pod works out the same
// inventory from the same config and Secrets, so whichever is first writes it.
import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Home, writeIfUnchanged } from "../../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../../shared/kube/errors.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import {
  encodePart,
  INVENTORY_LABEL,
  type InventoryEntry,
  inventoryName,
  PARTS,
  partOf,
} from "../../../shared/protocol/inventory.ts";
import type { Ports } from "../ports/ports.ts";
import type { Certificates } from "../tls/certificates.ts";

export class Inventory {
  readonly #home: Home;
  readonly #certificates: Certificates;
  readonly #ports: Ports;
  /** The listeners' entries, as the digests have them. */
  #ofListeners = new Map<string, InventoryEntry>();
  /** For each part as this pod has it: its digest, or "" if it has no host. */
  readonly #digests = new Map<number, string>();

  constructor(home: Home, certificates: Certificates, ports: Ports) {
    this.#ports = ports;
    this.#home = home;
    this.#certificates = certificates;
  }

  get hasChanges(): boolean {
    return this.#certificates.changed.size > 0 || !isDeepStrictEqual(this.#ports.secrets.inventory, this.#ofListeners);
  }

  /** Writes the parts that differ from what is stored. Call it only while the pod serves the published config. */
  async write(): Promise<void> {
    const { kube, namespace } = this.#home;
    const { changed } = this.#certificates;
    const [before, ofListeners] = [this.#ofListeners, this.#ports.secrets.inventory];
    const keys = [...before.keys(), ...ofListeners.keys()];
    const differing = keys.filter((key) => !isDeepStrictEqual(before.get(key), ofListeners.get(key)));
    for (const host of [...changed, ...differing]) this.#digests.delete(partOf(host));
    this.#ofListeners = ofListeners;
    changed.clear();
    const listed = await kube.list(configMaps, { namespace, labelSelector: INVENTORY_LABEL, metadataOnly: true });
    for (let part = 0; part < PARTS; part++) {
      const stored = listed.find(({ metadata }) => metadata.name === inventoryName(part))?.metadata;
      const storedDigest = stored?.labels?.[INVENTORY_LABEL] ?? "";
      if (this.#digests.get(part) === storedDigest) continue;
      // A new worker goes through every part, and may have none to write.
      await nextTurn();
      const hosts = [...this.#certificates.hosts.keys(), ...ofListeners.keys()].filter((host) => partOf(host) === part);
      const describe = (host: string): InventoryEntry => ofListeners.get(host) ?? this.#certificates.describe(host);
      const { digest, ...content } = encodePart(hosts.map((host) => [host, describe(host)]));
      this.#digests.set(part, hosts.length > 0 ? digest : "");
      if (this.#digests.get(part) === storedDigest) continue;
      // After a conflict, the next call compares again.
      const metadata = { resourceVersion: stored?.resourceVersion, labels: { [INVENTORY_LABEL]: digest } };
      if (hosts.length > 0) await writeIfUnchanged(this.#home, inventoryName(part), { metadata, ...content });
      else if (stored) await kube.delete(configMaps, stored, metadata).catch(ignoreStatus(409));
    }
  }
}
