// The dashboard reads with the operator's credentials, so other users of the machine and other sites must not reach it.
import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

const POLICY = [
  "default-src 'none'",
  ...["script-src", "style-src", "img-src", "connect-src"].map((kind) => `${kind} 'self'`),
  ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((kind) => `${kind} 'none'`),
  // With no trusted type allowed, the browser refuses to turn any text into markup.
  "require-trusted-types-for 'script'",
];

export const SECURITY_HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

/** A site can point a name of its own at 127.0.0.1, and then counts as the same origin. `Host` gives that away. */
export function whyForeign({ headers, socket }: IncomingMessage): string | undefined {
  const own = ["127.0.0.1", "localhost"].map((name) => new URL(`http://${name}:${socket.localPort}`).host);
  const host = headers.host?.toLowerCase() ?? "";
  if (!own.includes(host)) return `The dashboard answers only as ${own.join(" or ")}`;
  if (headers.origin !== undefined && headers.origin !== `http://${host}`)
    return "Other sites may not call the dashboard";
  return undefined;
}

/** The token is no cookie, because a browser sends a cookie to every port of the host. */
export function hasToken({ headers }: IncomingMessage, token: string): boolean {
  const digest = (text: string): Buffer => hash("sha256", text, "buffer");
  return timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${token}`));
}
