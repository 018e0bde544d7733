// nginx can pass every header with an underscore. Stock Caddy passes only those that it is given by name.
import type { Ingress } from "../../../../shared/kube/objects.ts";
import { hyphenated, isForwardingHeader } from "../../../../shared/options/headers.ts";
import { NGINX } from "../../../../shared/translate/ingress/annotations/table.ts";
import { isOn } from "../flags.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

const KEY = "enable-underscores-in-headers";
/** The annotations that name headers which clients send. */
const NAMING = ["cors-allow-headers", "canary-by-header"];
const MOST_NAMES = 64;

export const underscores: KeyGroup = {
  keys: keysNamed(KEY),
  plan(plan, data, { ingresses }): void {
    if (!data[KEY]) return;
    if (!isOn(data[KEY])) return void plan.needless.push(KEY);
    const named = new Set(ingresses.flatMap(headersNamedBy));
    // Naming a header drops its spelling with hyphens, which must not be in use itself.
    const safe = [...named].filter(
      (name) => /^[-\w]*_[-\w]*$/.test(name) && !isForwardingHeader(name) && !named.has(hyphenated(name)),
    );
    const names = safe.sort().slice(0, MOST_NAMES);
    if (names.length > 0) plan.set(KEY, { underscoreHeaders: names });
    const found = names.length > 0 ? `The Ingresses name ${names.join(", ")}, which will arrive. Any other` : "A";
    plan.needsChange(
      KEY,
      `${found} header with an underscore is dropped, on every route, until the option underscoreHeaders names it. Add those that clients send: Caddy cannot pass them all.`,
    );
  },
};

function headersNamedBy({ metadata }: Ingress): string[] {
  return NAMING.flatMap((name) => metadata.annotations?.[NGINX + name]?.toLowerCase().split(/[\s,]+/) ?? []);
}
