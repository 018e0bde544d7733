/**
 * Makes Caddy stop using pod addresses when the sidecar's whole container is killed or frozen, and so cannot withdraw
 * them. Caddy reaches the pod table through a link that is named after the current second. The worker creates those
 * links a few seconds ahead, so they run out soon after it stops. Caddy then dials each Service's own address.
 */
import { readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { PODS_LINK } from "../../../shared/protocol/pods.ts";

const PREFIX = `${PODS_LINK}@`;
/** Offsets from now. The previous second is kept for a request that read the clock just before it ticked. */
const SECONDS = [-1, 0, 1, 2, 3];

/** Rewrites a `file` matcher's pattern that points into the pod table, to go through the current second's link. */
export function throughExpiringLink(pattern: string): string {
  return pattern.replace(new RegExp(`^/${PODS_LINK}/`), `/${PREFIX}{time.now.unix}/`);
}

/** Call it at least once a second. */
export function renewLinks(runDirectory: string, now: number): void {
  const wanted = SECONDS.map((offset) => `${PREFIX}${Math.floor(now / 1000) + offset}`);
  const present = readdirSync(runDirectory).filter((name) => name.startsWith(PREFIX));
  for (const name of wanted) if (!present.includes(name)) symlinkSync(PODS_LINK, join(runDirectory, name));
  for (const name of present) if (!wanted.includes(name)) rmSync(join(runDirectory, name), { force: true });
}
