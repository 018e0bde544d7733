// The sidecar's own handshakes with Caddy, on unix sockets that no client and no published config can reach.
import { hash } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import tls from "node:tls";
import type { Layout } from "../flags.ts";

/** The certificate that Caddy presented; or else Caddy ended the handshake, took too long, or does not listen. */
export type Outcome = { hash: string; notAfter: number; coversName: boolean } | "refused" | "silent" | "unreachable";

/** The first is answered as a client is. The second orders an ACME certificate: see acme-decoy.ts. */
type Socket = "tls" | "orders";

let secureContext: tls.SecureContext | undefined;

export function socketOf({ runDirectory }: Layout, name: Socket): string {
  return join(runDirectory, `${name}.sock`);
}

export async function handshake(
  layout: Layout,
  servername: string,
  waitMs: number,
  on: Socket = "tls",
): Promise<Outcome> {
  secureContext ??= tls.createSecureContext({ ca: [], ecdhCurve: "X25519" });
  // Verification is off because any certificate must be seen. No data is sent on the connection.
  const socket = tls.connect({
    path: socketOf(layout, on),
    servername,
    secureContext,
    rejectUnauthorized: false,
  });
  const signal = AbortSignal.timeout(waitMs);
  try {
    await once(socket, "secureConnect", { signal });
    const leaf = socket.getPeerX509Certificate();
    if (!leaf) return "refused";
    const coversName = leaf.checkHost(servername) !== undefined;
    return { hash: hash("sha256", leaf.raw, "base64url"), notAfter: leaf.validToDate.getTime(), coversName };
  } catch (error) {
    if (signal.aborted) return "silent";
    return /^ERR_SSL_/.test((error as NodeJS.ErrnoException).code ?? "") ? "refused" : "unreachable";
  } finally {
    socket.on("error", () => {}).destroy();
  }
}
