import https from "node:https";
import { isDeepStrictEqual } from "node:util";
import { KubeClient } from "../kube/client.ts";
import type { Endpoint } from "../kube/transport.ts";
import type { Cluster } from "./cluster.ts";
import { type RegistryEntry, readEntry } from "./registry.ts";
import { fetchToken } from "./token.ts";

const ENTRY_LIFETIME_MS = 50_000;
/** An EKS token lasts 15 minutes. */
const TOKEN_LIFETIME_MS = 10 * 60_000;

/** Kept by a warm function, with its open connections. */
const known = new Map<string, { entry: RegistryEntry; endpoint: Endpoint; readAt: number }>();

/** Finds a cluster in the registry. Its requests end when `signal` aborts. */
export async function connect(name: string, signal: AbortSignal): Promise<Cluster> {
  let found = known.get(name);
  if (!found || Date.now() - found.readAt > ENTRY_LIFETIME_MS) {
    const entry = await readEntry(name, signal);
    const endpoint = found && isDeepStrictEqual(found.entry, entry) ? found.endpoint : endpointOf(entry);
    found = { entry, endpoint, readAt: Date.now() };
    known.set(name, found);
  }
  return { name, namespace: found.entry.namespace, kube: new KubeClient(found.endpoint, signal) };
}

function endpointOf({ server, certificateAuthority, auth }: RegistryEntry): Endpoint {
  const ca = Buffer.from(certificateAuthority, "base64");
  const agent = new https.Agent({ keepAlive: true, ca, rejectUnauthorized: true });
  let token: { value: Promise<string>; expiresAt: number } | undefined;
  const forgetCredential = (): void => {
    token = undefined;
  };
  return {
    server,
    forgetCredential,
    async requestOptions(): Promise<https.RequestOptions> {
      if (!token || Date.now() > token.expiresAt) {
        token = { value: fetchToken(auth), expiresAt: Date.now() + TOKEN_LIFETIME_MS };
        token.value.catch(forgetCredential);
      }
      return { agent, headers: { authorization: `Bearer ${await token.value}` } };
    },
  };
}
