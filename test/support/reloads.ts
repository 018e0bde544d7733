// What the logs of a Caddy pod say about its reloads.

/** Caddy logs that it stops a little before its listeners close. */
const SLACK_MS = 1000;

function linesWith(log: string, text: string) {
  return log
    .split("\n")
    .slice(0, -1)
    .filter((line) => line.includes(text))
    .map((line) => JSON.parse(line));
}

/** How many configs Caddy has started. */
export function startsIn(caddyLog: string): number {
  return linesWith(caddyLog, '"msg":"server running","name":"ingress"').length;
}

/** The cause of each load. */
export function causesIn(sidecarLog: string): string[] {
  return linesWith(sidecarLog, '"message":"Loaded"').map(({ cause }) => cause);
}

/**
 * Whether a reload explains the error of a request that was sent at `sentAt` and has just failed. As the old config
 * stops, Caddy resets the connections whose request it has not read yet, and breaks off the handshakes that wait for
 * their certificate. No other error is a reload's doing.
 */
export function isLostToReload(code: string | undefined, sentAt: number, caddyLog: string): boolean {
  const lately = (text: string) => linesWith(caddyLog, text).filter(({ ts }) => ts * 1000 > sentAt - SLACK_MS);
  if (!["ECONNRESET", "EPIPE", "EPROTO"].includes(code) || lately('"msg":"servers shutting down').length === 0)
    return false;
  return (
    code !== "EPROTO" ||
    lately('"external certificate manager"').some(({ error }) => /context canceled|stopping apps/.test(error))
  );
}
