import { BlockList, isIPv6 } from "node:net";
import { LRUCache } from "lru-cache";

/** By their text. There is a list for each family, because one for both would find every IPv4 address in `::/0`. */
const lists = new LRUCache<string, Record<"ipv4" | "ipv6", BlockList>>({ max: 1000 });

/** Whether the address is in one of the CIDR ranges. Throws if a range is not valid. */
export function isExempt(address: string, ranges: string[]): boolean {
  if (ranges.length === 0) return false;
  const key = ranges.join();
  let list = lists.get(key);
  if (!list) {
    list = { ipv4: new BlockList(), ipv6: new BlockList() };
    for (const range of ranges) {
      const [network = "", bits] = range.split("/");
      list[familyOf(network)].addSubnet(network, Number(bits), familyOf(network));
    }
    lists.set(key, list);
  }
  return list[familyOf(address)].check(address, familyOf(address));
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIPv6(address) ? "ipv6" : "ipv4";
}
