import type { Reader } from "../target/target.ts";
import { ClusterCheckup } from "./cluster.ts";
import { dnsLink } from "./dns.ts";
import type { Prober } from "./probe.ts";
import { isBroken, type LinkResult, walk } from "./walk.ts";

interface Means {
  probe: Prober;
  /** Absent with `--local`. */
  lastResyncs?: () => Promise<Map<string, string>>;
  hasDns?: boolean;
}

/** Walks all the links of one cluster. */
export async function examineCluster(
  target: Reader,
  cluster: string,
  { probe, lastResyncs, hasDns }: Means,
): Promise<{ links: LinkResult[]; roundTripMs?: number }> {
  const checkup = new ClusterCheckup(target, cluster);
  const own = await walk(
    [...checkup.links(probe, lastResyncs), ...(hasDns ? [dnsLink(target, cluster)] : [])],
    cluster,
  );
  const gateways = own.some(isBroken) ? [] : await walk(await checkup.gatewayLinks(), cluster);
  return { links: [...own, ...gateways], roundTripMs: checkup.roundTripMs };
}
