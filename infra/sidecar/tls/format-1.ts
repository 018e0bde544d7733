import type { TlsSettings } from "../../../shared/protocol/document.ts";
import type { TlsEntry } from "./host-tls.ts";

/** Turns format 1's lists into an entry for each host. In each list, a host's first item counts. */
export function tlsEntriesOf({ certificates, clientAuth, noClientAuth = [] }: TlsSettings): Map<string, TlsEntry> {
  const entries = new Map<string, TlsEntry>();
  const add = (host: string, more: TlsEntry): unknown => entries.set(host, { ...more, ...entries.get(host) });
  for (const { host, ...certificate } of certificates) add(host, { certificate });
  for (const { host, ...auth } of clientAuth) add(host, { clientAuth: auth });
  for (const host of noClientAuth) add(host, { clientAuth: "none" });
  return entries;
}
