import { type Filter, filterOf } from "../../../model/filters.ts";
import { count } from "../../../runtime/phrases.ts";
import { same, type Values } from "../annotations/row.ts";
import { countsAs, validItems } from "../annotations/salvage.ts";
import { integer, type Parser, range, ranges } from "../annotations/values.ts";

const DEFAULT_BURST_FACTOR = 5;

/** 0 is no limit, and lifts a default. ingress-nginx reads a negative number that way too. */
const limit: Parser<number> = (text) => (/^(false|off|-\d+)$/i.test(text) ? 0 : integer(0, 1_000_000_000)(text));
const factor = integer(1, 1_000_000);
const protects = { protects: true };
const leastFactor = { salvage: countsAs(1) };
const validRanges = { salvage: validItems(range) };

export const rows = {
  nginx: {
    "limit-rps": same(
      limit,
      "Requests a second, for each client address and Caddy pod: see [Rate limits](limits.md).",
      protects,
    ),
    "limit-rpm": same(limit, "Requests a minute, in the same way.", protects),
    "limit-burst-multiplier": same(factor, "The burst, as a multiple of each rate; 5 by default.", leastFactor),
    "limit-connections": same(limit, "Requests that a client address may have open at once, on each Caddy pod.", {
      ...protects,
      caveat: "A further request waits up to 0.1 s for one of them to end, before it is refused.",
    }),
    "limit-allowlist": same(ranges, "These addresses and ranges have no limit.", validRanges),
    "limit-whitelist": same(ranges, "The older name of `limit-allowlist`.", validRanges),
  },
  own: {
    "requests-per-second": same(limit, "A [rate limit](limits.md) for each client address, on each Caddy pod."),
    "requests-per-minute": same(limit, "The same, by the minute."),
    "burst-multiplier": same(factor, "The burst, as a multiple of each rate; 5 by default.", leastFactor),
    "concurrent-requests": same(limit, "Requests that a client address may have open at once, on each Caddy pod."),
    "limit-exempt": same(ranges, "Addresses and ranges that have none of these limits.", validRanges),
  },
};

export function lower({ nginx, own }: Values<typeof rows>): Filter<"rateLimit"> | undefined {
  const perSecond = own["requests-per-second"] ?? nginx["limit-rps"] ?? 0;
  const perMinute = own["requests-per-minute"] ?? nginx["limit-rpm"] ?? 0;
  const concurrent = own["concurrent-requests"] ?? nginx["limit-connections"] ?? 0;
  if (perSecond + perMinute + concurrent === 0) return undefined;
  const burstFactor = own["burst-multiplier"] ?? nginx["limit-burst-multiplier"] ?? DEFAULT_BURST_FACTOR;
  const exempt = own["limit-exempt"] ?? nginx["limit-allowlist"] ?? nginx["limit-whitelist"] ?? [];
  return { type: "rateLimit", perSecond, perMinute, burstFactor, concurrent, exempt };
}

/** As in nginx, a route that only redirects is not limited. If it checks credentials first, guessing them must be. */
export function hasNeedlessLimit(filters: readonly Filter[]): boolean {
  if (!filterOf(filters, "rateLimit") || filterOf(filters, "authentication")) return false;
  return Boolean(filterOf(filters, "redirect") ?? filterOf(filters, "rewrite")?.origin);
}

export function describe({ perSecond, perMinute, burstFactor, concurrent, exempt }: Filter<"rateLimit">): string[] {
  const limits = [
    perSecond && `${count(perSecond, "request")} a second (burst ${perSecond * burstFactor})`,
    perMinute && `${count(perMinute, "request")} a minute (burst ${perMinute * burstFactor})`,
    concurrent && `${count(concurrent, "request")} at once`,
  ];
  const except = exempt.length > 0 ? `, except ${exempt.join(", ")}` : "";
  return [`limits each client address to ${limits.filter(Boolean).join(" and ")} on each Caddy pod${except}`];
}
