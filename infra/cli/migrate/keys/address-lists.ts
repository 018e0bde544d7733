import { listItems } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { type Data, type KeyGroup, keysNamed } from "./group.ts";

const OPTIONS: Data = {
  "whitelist-source-range": "allowlistSourceRange",
  "denylist-source-range": "denylistSourceRange",
  "block-cidrs": "blockCidrs",
};

export const addressLists: KeyGroup = {
  keys: keysNamed(...Object.keys(OPTIONS)),
  plan(plan, data): void {
    for (const [key, option] of Object.entries(OPTIONS)) {
      if (data[key]) plan.set(key, { [option]: listItems(data[key]) }, true);
    }
  },
};
