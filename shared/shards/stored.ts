// A shard as a ConfigMap in the installation's namespace.
import { gunzipSync, gzipSync } from "node:zlib";
import { messageOf } from "../kube/errors.ts";
import { PREFIX } from "../kube/names.ts";
import type { ConfigMap } from "../kube/objects.ts";
import { type Collection, decodeLeaf, SHARD_LIMIT_BYTES, type Shard, shardDigest } from "./encoding.ts";
import type { ShardReader } from "./map.ts";
import { type Branch, parseRoot } from "./tree.ts";

/** Its value is the collection's name. */
export const SHARD_LABEL = `${PREFIX}/shard`;
/** When a writer last needed the shard. */
export const WRITTEN_AT = `${PREFIX}/written-at`;
/** Whoever writes shards must store their root within this time, or give up. `invoke --local` runs the longest. */
export const WRITER_LIMIT_MS = 5 * 60_000;
const BODY_KEY = "shard.gz";

/** A shard is missing or damaged. If the root was read a while ago, it may have been replaced since. */
export class ShardError extends Error {
  override readonly name = "ShardError";

  constructor(configMap: string, cause: string) {
    super(`ConfigMap "${configMap}" ${cause}`);
  }
}

/** For a promise's `catch`: turns a ShardError into `fallback`, and rethrows the rest. */
export function ifDamaged<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof ShardError) return fallback;
    throw error;
  };
}

export function shardName(collection: string, digest: string): string {
  return `forecaddie-shard-${collection}-${digest}`;
}

export function encodeShard({ collection, digest, bytes }: Shard, namespace: string): ConfigMap {
  const [labels, annotations] = [{ [SHARD_LABEL]: collection }, { [WRITTEN_AT]: new Date().toISOString() }];
  return {
    metadata: { namespace, name: shardName(collection, digest), labels, annotations },
    binaryData: { [BODY_KEY]: gzipSync(bytes, { level: 3 }).toString("base64") },
  };
}

/** Decompresses the shard `name`, and checks it against the digest in that name. */
export function decodeShard(name: string, configMap: ConfigMap | undefined): Buffer {
  if (!configMap) throw new ShardError(name, "does not exist");
  let bytes: Buffer;
  try {
    const body = Buffer.from(configMap.binaryData?.[BODY_KEY] ?? "", "base64");
    bytes = gunzipSync(body, { maxOutputLength: SHARD_LIMIT_BYTES });
  } catch (error) {
    throw new ShardError(name, `cannot be read: its gzip is damaged (${messageOf(error)})`);
  }
  if (name.endsWith(`-${shardDigest(bytes)}`)) return bytes;
  throw new ShardError(name, "cannot be read: its content does not match its digest");
}

/** Decodes leaves and directories. `bytesOf` gives the checked content of the shard with a name. */
export function readerOf<V>(collection: Collection<V>, bytesOf: (name: string) => Promise<Buffer>): ShardReader<V> {
  const read = async <T>({ digests }: Branch, parse: (text: string) => T): Promise<T> => {
    const names = digests.map((digest) => shardName(collection.name, digest));
    const text = Buffer.concat(await Promise.all(names.map(bytesOf))).toString();
    try {
      return parse(text);
    } catch (error) {
      throw new ShardError(String(names[0]), `cannot be read: ${messageOf(error)}`);
    }
  };
  return {
    leaf: (branch) => read(branch, (text) => decodeLeaf(collection, text)),
    directory: (branch) => read(branch, (text) => parseRoot(JSON.parse(text), branch)),
  };
}
