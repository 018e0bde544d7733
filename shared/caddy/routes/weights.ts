// Picks one of a route's two backends by weight. The weight is a value of the row, so changing it reloads nothing.
import { always, type CaddyRoute, define, equals, type Matcher, matches, not, setVars, when } from "./json.ts";

/** Holds the name of the backend that the request goes to. */
export const SIDE = "{http.vars.side}";
/** The names of a route's first and second backend. Clients keep them in a cookie, so they must not change. */
export const SIDES = ["main", "canary"] as const;

/** How many hexadecimal digits of a random number are compared with a threshold. */
const DIGITS = 6;
const HEX = [..."0123456789abcdef"];
/** No number is below the first, and every number is below the second. */
const [NEVER, ALWAYS] = ["0".repeat(DIGITS), "g".repeat(DIGITS)];

/** The second backend gets the requests whose random number is below this. `share` is from 0 to 1. */
export function thresholdOf(share: number): string {
  if (share <= 0 || share >= 1) return share <= 0 ? NEVER : ALWAYS;
  const threshold = Math.min(Math.max(1, Math.round(share * 16 ** DIGITS)), 16 ** DIGITS - 1);
  return threshold.toString(16).padStart(DIGITS, "0");
}

/** Matches if each backend gets some of the requests. */
export function isSplit(threshold: string): Matcher {
  return not(equals(threshold, NEVER, ALWAYS));
}

export function pickSide(matcher: Matcher, side: string): CaddyRoute {
  return when(matcher, setVars({ side }));
}

/**
 * The request's UUID is Caddy's only source of randomness, and Caddy cannot compare numbers. So the digits of the two
 * are put in pairs, and an expression finds out whether the first unequal pair rises.
 */
export function pickByWeight(threshold: string): CaddyRoute[] {
  const digits = "(.)".repeat(DIGITS);
  const pairs = Array.from({ length: DIGITS }, (_, index) => `$${index + 1}$${index + 1 + DIGITS}`).join("");
  const paired = define(
    "{table.digits}",
    `{http.request.uuid} ${threshold}`,
    [{ input_regexp: `^${digits}.* ${digits}$`, outputs: [pairs] }],
    "",
  );
  const equal = HEX.map((digit) => digit + digit).join("|");
  const rising = HEX.map((digit, index) => `${digit}[${HEX.slice(index + 1).join("")}g]`).join("|");
  return [
    always(paired, setVars({ side: SIDES[0] })),
    pickSide(matches("{table.digits}", `^(?:${equal})*(?:${rising})`), SIDES[1]),
  ];
}
