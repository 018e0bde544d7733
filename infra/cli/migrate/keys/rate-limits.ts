import { LIMIT_KEYS } from "../../../../shared/translate/ingress/annotations/rate-limits.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

const STATUSES = { "limit-req-status-code": "rateLimitStatus", "limit-conn-status-code": "connectionLimitStatus" };
/** Despite its name, it says what a client is for every kind of limit. */
const CLIENT = "limit-conn-zone-variable";

export const rateLimits: KeyGroup = {
  keys: keysNamed(...Object.keys(STATUSES), CLIENT),
  plan(plan, data, { ingresses }): void {
    for (const [key, option] of Object.entries(STATUSES)) if (data[key]) plan.set(key, { [option]: Number(data[key]) });
    if (!data[CLIENT]) return;
    const used = ingresses.some(({ metadata }) => LIMIT_KEYS.some((key) => metadata.annotations?.[key]));
    if (!used || /^\$(binary_)?remote_addr$/.test(data[CLIENT])) plan.needless.push(CLIENT);
    else {
      const message = `Limits are counted for each client address, not by ${data[CLIENT]}. If that came from a load balancer's header, set trustedProxies.`;
      plan.needsChange(CLIENT, message, true);
    }
  },
};
