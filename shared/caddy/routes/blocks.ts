import type { Options } from "../../options/options.ts";
import type { Pattern } from "../../options/patterns.ts";
import { isRefusedBy } from "./client.ts";
import { type CaddyRoute, fail, type Matcher, when } from "./json.ts";
import { fitsAny } from "./patterns.ts";

/** Refuses the clients that the installation blocks on every host. */
export function blockRoutes(options: Options): CaddyRoute[] {
  const { blockCidrs, blockUserAgents, blockReferers } = options;
  const matchers = [
    ...(blockCidrs.length > 0 ? [isRefusedBy(blockCidrs, options)] : []),
    ...byHeader("User-Agent", blockUserAgents),
    ...byHeader("Referer", blockReferers),
  ];
  return matchers.length > 0 ? [when(matchers, fail(403))] : [];
}

/** A header that is sent twice is blocked if either value fits. */
function byHeader(name: string, patterns: Pattern[]): Matcher[] {
  return fitsAny(patterns, `{http.request.header.${name}}`, (pattern) => ({ header_regexp: { [name]: { pattern } } }));
}
