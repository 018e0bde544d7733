// How long the issuer waits after a failure. Let's Encrypt allows a host five failed validations an hour, and pauses a
// host that keeps failing more than once a day.
import type { Failure } from "../acme/records.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** A host that was not seen to point here is tried again this soon once it is. */
export const EARLY_RETRY_MS = 12 * MINUTE;

export interface Setback {
  /** The CA has turned the order down. Otherwise it is still open, or was never made. */
  refused: boolean;
  retryAfterMs?: number;
  /** Another type of challenge is left to try. */
  hasAlternative?: boolean;
  /** When the host's present certificate expires. */
  notAfter?: number;
}

type Counts = Pick<Failure, "refusals" | "interruptions">;

/** `random` is from 0 to 1. It only ever lengthens a pause. */
export function backOff(
  before: Counts | undefined,
  setback: Setback,
  now: number,
  random: number,
): Counts & { retryAt: number } {
  const refusals = (before?.refusals ?? 0) + Number(setback.refused);
  const interruptions = setback.refused ? 0 : (before?.interruptions ?? 0) + 1;
  const ms = setback.refused ? afterRefusals(refusals, setback, now) : Math.min(1000 * 2 ** interruptions, 30 * MINUTE);
  const asked = Math.min(setback.retryAfterMs ?? 0, 7 * DAY);
  return { refusals, interruptions, retryAt: now + Math.round(Math.max(asked, ms * (1 + random / 10))) };
}

/** 2, 6, 18 and 54 minutes, and so on up to a day. A certificate that is running out is tried more often. */
function afterRefusals(count: number, { hasAlternative, notAfter = 0 }: Setback, now: number): number {
  if (count === 1 && hasAlternative) return 5000;
  const longest = notAfter > now ? Math.max(20 * MINUTE, (notAfter - now) / 8) : DAY;
  return Math.min(2 * MINUTE * 3 ** (count - 1), longest, DAY);
}

/** For the whole account, when the CA is away, throttles it or refuses it. */
export function pauseMs(count: number, retryAfterMs = 0): number {
  return Math.max(Math.min(retryAfterMs, 3 * HOUR), Math.min(1000 * 2 ** count, 20 * MINUTE));
}
