// The sidecar's TLS, with Secrets from a function in place of a cluster.
import { ABSENT } from "../../infra/sidecar/secrets/secret.ts";
import { SecretStore } from "../../infra/sidecar/secrets/store.ts";
import { tlsEntriesOf } from "../../infra/sidecar/tls/format-1.ts";
import { HostTls } from "../../infra/sidecar/tls/host-tls.ts";

/** What a new worker makes of a document's `tls`. It replaces the files of an earlier call with this layout. */
export async function hostTlsOf(layout, settings, secrets = (_key) => ABSENT, entries = tlsEntriesOf(settings)) {
  const tls = new HostTls(layout, new SecretStore(async (key) => secrets(key)));
  await tls.configure(settings);
  for (const [host, entry] of entries) await tls.set(host, entry);
  tls.prune();
  return tls;
}
