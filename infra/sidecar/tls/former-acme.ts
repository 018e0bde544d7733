import type { Layout } from "../flags.ts";
import type { Certificates, Wish } from "./certificates.ts";
import { handshake } from "./handshake.ts";
import { acmeFile, FOLDERS, hostFile, type KeyFiles } from "./key-files.ts";

const PROBE_MS = 1000;

/**
 * Caddy keeps an ACME certificate in its cache until it is due for renewal, and prefers it to any file. This finds the
 * hosts for which that would hide a Secret's certificate, so that they get a connection policy that skips the cache.
 */
export class FormerAcme {
  readonly hosts: Set<string>;
  private readonly layout: Layout;
  private readonly files: KeyFiles;

  constructor(layout: Layout, files: KeyFiles) {
    this.layout = layout;
    this.files = files;
    this.hosts = new Set(files.list(FOLDERS.cached));
  }

  /** Whether the host is about to leave ACME, or to get its first Secret: it may have had a certificate on demand. */
  isSuspect(host: string, wish: Wish | undefined): boolean {
    if (host === "" || host.startsWith("*") || this.hosts.has(host)) return false;
    return this.files.has(acmeFile(host)) || (typeof wish?.source === "object" && !this.files.has(hostFile(host)));
  }

  /** Looks whether Caddy answers with the host's file. It is silent while a client's order is under way. */
  async probe(host: string, certificates: Certificates): Promise<void> {
    const seen = await handshake(this.layout, host, PROBE_MS);
    const expected = certificates.hosts.get(certificates.holderOf(host) ?? "")?.pair?.hash;
    if (seen === "silent" || (typeof seen === "object" && seen.coversName && seen.hash !== expected)) this.add(host);
  }

  add(host: string): void {
    this.files.write(`${FOLDERS.cached}/${host}`, "");
    this.hosts.add(host);
  }

  forget(host: string): void {
    if (this.hosts.delete(host)) this.files.remove(`${FOLDERS.cached}/${host}`);
  }
}
