// Reads the shards that a published config refers to.
import { type Cluster, readPublished } from "../kube/cluster.ts";
import type { ConfigDocument } from "../protocol/document.ts";
import type { Config, HostEntry } from "../protocol/hosts.ts";
import { scopedKey } from "../protocol/ports.ts";
import { HOSTS, type Published, tryDecodePublished } from "../protocol/published.ts";
import { auditShards, listShards } from "../shards/audit.ts";
import { openMap } from "../shards/cluster.ts";
import type { Root } from "../shards/tree.ts";
import { readPodPorts } from "./gateway/port-record.ts";

export function readHosts(cluster: Cluster, { hosts }: Published): Promise<Config["hosts"]> {
  return openMap(cluster, HOSTS, hosts).all();
}

export async function readConfig(cluster: Cluster, published: Published): Promise<Config> {
  return { document: JSON.parse(published.json), hosts: await readHosts(cluster, published) };
}

/** Where the published config says that these hosts' certificates come from, on the usual ports or on a Gateway's. */
export async function readCertificateSources(
  cluster: Cluster,
  hosts: string[],
): Promise<Map<string, HostEntry["certificate"]>> {
  const published = tryDecodePublished(await readPublished(cluster));
  if (!published) return new Map();
  const { tls, caddy } = JSON.parse(published.json) as ConfigDocument;
  const podPorts = caddy.apps.http.servers.ports ? await readPodPorts(cluster) : [];
  const keysOf = (host: string): string[] => [host, ...podPorts.map((port) => scopedKey(host, port))];
  const entries = await openMap(cluster, HOSTS, published.hosts).get(hosts.flatMap(keysOf));
  const sourceOf = (host: string): HostEntry["certificate"] => {
    const found = keysOf(host).flatMap((key) => entries.get(key)?.certificate ?? []);
    return found.find(({ guest }) => !guest) ?? found[0] ?? tls.certificates.find((it) => it.host === host);
  };
  return new Map(hosts.map((host) => [host, sourceOf(host)]));
}

/** Why a new pod could not read these hosts. Unlike `readHosts`, it is not fooled by what this process has cached. */
export async function findShardFault(cluster: Cluster, root: Root): Promise<string | undefined> {
  if (root.length === 0) return undefined;
  const { faults } = await auditShards(cluster, await listShards(cluster), [{ collection: HOSTS.name, root }]);
  const [first, ...others] = [...faults.values()].sort();
  if (others.length === 0) return first;
  return `${first}, and ${others.length} more ${others.length === 1 ? "is" : "are"} missing or damaged`;
}
