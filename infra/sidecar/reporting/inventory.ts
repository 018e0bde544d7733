// Tells the functions which certificate each host has, since they may not read Secrets. Every pod works out the same
// inventory from the same config and Secrets, so whichever is first writes it.
import { type Home, writeIfUnchanged } from "../../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../../shared/kube/errors.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { encodePart, INVENTORY_LABEL, inventoryName, PARTS, partOf } from "../../../shared/protocol/inventory.ts";
import type { Certificates } from "../tls/certificates.ts";

export class Inventory {
  readonly #home: Home;
  readonly #certificates: Certificates;
  /** For each part as this pod has it: its digest, or "" if it has no host. */
  readonly #digests = new Map<number, string>();

  constructor(home: Home, certificates: Certificates) {
    this.#home = home;
    this.#certificates = certificates;
  }

  get hasChanges(): boolean {
    return this.#certificates.changed.size > 0;
  }

  /** Writes the parts that differ from what is stored. Call it only while the pod serves the published config. */
  async write(): Promise<void> {
    const { kube, namespace } = this.#home;
    const { changed } = this.#certificates;
    for (const host of changed) this.#digests.delete(partOf(host));
    changed.clear();
    const listed = await kube.list(configMaps, { namespace, labelSelector: INVENTORY_LABEL, metadataOnly: true });
    for (let part = 0; part < PARTS; part++) {
      const stored = listed.find(({ metadata }) => metadata.name === inventoryName(part))?.metadata;
      const storedDigest = stored?.labels?.[INVENTORY_LABEL] ?? "";
      if (this.#digests.get(part) === storedDigest) continue;
      const hosts = [...this.#certificates.hosts.keys().filter((host) => partOf(host) === part)];
      const { digest, ...content } = encodePart(hosts.map((host) => [host, this.#certificates.describe(host)]));
      this.#digests.set(part, hosts.length > 0 ? digest : "");
      if (this.#digests.get(part) === storedDigest) continue;
      // After a conflict, the next call compares again.
      const metadata = { resourceVersion: stored?.resourceVersion, labels: { [INVENTORY_LABEL]: digest } };
      if (hosts.length > 0) await writeIfUnchanged(this.#home, inventoryName(part), { metadata, ...content });
      else if (stored) await kube.delete(configMaps, stored, metadata).catch(ignoreStatus(409));
    }
  }
}
