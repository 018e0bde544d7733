import { parseRange } from "../../../../shared/options/addresses.ts";
import { listItems } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { type Data, type KeyGroup, keysNamed } from "./group.ts";

const ALLOW = "allowlistSourceRange";
const NOBODY = "0.0.0.0/32";

const OPTIONS: Data = {
  "whitelist-source-range": ALLOW,
  "denylist-source-range": "denylistSourceRange",
  "block-cidrs": "blockCidrs",
};

export const addressLists: KeyGroup = {
  keys: keysNamed(...Object.keys(OPTIONS)),
  plan(plan, data): void {
    for (const [key, option] of Object.entries(OPTIONS)) {
      if (!data[key]) continue;
      const items = listItems(data[key]);
      const valid = items.filter((item) => parseRange(item));
      // The valid items stay if the whole list is refused. An empty allow list would admit everyone.
      if (valid.length > 0 || option === ALLOW) plan.set(key, { [option]: valid.length > 0 ? valid : [NOBODY] });
      if (items.length > 0) plan.set(key, { [option]: items }, true);
    }
  },
};
