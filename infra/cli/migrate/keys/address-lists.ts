import { listItems } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { type Data, type KeyGroup, keysNamed } from "./group.ts";

const OPTIONS: Data = {
  "whitelist-source-range": "allowlistSourceRange",
  "denylist-source-range": "denylistSourceRange",
  "block-cidrs": "denylistSourceRange",
};

export const addressLists: KeyGroup = {
  keys: keysNamed(...Object.keys(OPTIONS)),
  plan(plan, data): void {
    for (const [key, option] of Object.entries(OPTIONS)) {
      const earlier = (plan.options[option] as string[] | undefined) ?? [];
      if (data[key]) plan.set(key, { [option]: [...earlier, ...listItems(data[key])] }, true);
    }
  },
};
