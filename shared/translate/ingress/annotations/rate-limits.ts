// The keys of the annotations that ../filters/rate-limit.ts reads, for the checks that look at them together.
import { NGINX, OWN } from "./table.ts";

const keys = (own: string, ...nginx: string[]): string[] => [OWN + own, ...nginx.map((name) => NGINX + name)];

const LIMITS = [
  keys("requests-per-second", "limit-rps"),
  keys("requests-per-minute", "limit-rpm"),
  keys("concurrent-requests", "limit-connections"),
];

/** The annotations that set a limit. */
export const LIMIT_KEYS = LIMITS.flat();

/** Each list has the names of one setting. The first wins. */
export const LIMIT_SYNONYMS = [
  ...LIMITS,
  keys("burst-multiplier", "limit-burst-multiplier"),
  keys("limit-exempt", "limit-allowlist", "limit-whitelist"),
];
