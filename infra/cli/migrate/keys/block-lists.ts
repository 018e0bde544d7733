import { entriesOf } from "../../../../shared/options/patterns.ts";
import { type Data, type KeyGroup, keysNamed } from "./group.ts";

const OPTIONS: Data = { "block-user-agents": "blockUserAgents", "block-referers": "blockReferers" };

/** A list with an entry that cannot be used is a lost guard. No entry is left out. */
export const blockLists: KeyGroup = {
  keys: keysNamed(...Object.keys(OPTIONS)),
  plan(plan, data): void {
    for (const [key, option] of Object.entries(OPTIONS)) {
      if (data[key]) plan.set(key, { [option]: entriesOf(data[key]).map(unescaped) }, true);
    }
  },
};

/** nginx reads two backslashes as one, also outside quotes. The options do so only inside them. */
export function unescaped(entry: string): string {
  return /^["']/.test(entry) ? entry : entry.replace(/\\(["'\\])/g, "$1");
}
