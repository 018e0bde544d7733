// The manifest logs which objects its latest writes built anew. Comparing two indexes cannot tell that: an Ingress that
// was published and then deleted again leaves no difference. A rebase that missed it would publish it once more.
import { hash } from "node:crypto";
import { PREFIX } from "../../shared/kube/names.ts";
import type { ConfigMap } from "../../shared/kube/objects.ts";

/** The number of keys that were ever logged, and then short hashes of the latest, all separated by spaces. */
const ANNOTATION = `${PREFIX}/touched`;
const KEPT = 200;

/** The annotation for a write over `manifest` that builds these keys of the index anew. */
export function logTouched(manifest: ConfigMap | undefined, keys: string[]): Record<string, string> {
  if (keys.length === 0) return {};
  const { count, hashes } = logOf(manifest);
  return {
    [ANNOTATION]: [count + keys.length, ...[...hashes, ...keys.slice(-KEPT).map(shortHash)].slice(-KEPT)].join(" "),
  };
}

/** Those of `keys` that a write between the two manifests may have built. If the log is too short, that is all. */
export function touchedSince(earlier: ConfigMap | undefined, later: ConfigMap | undefined, keys: string[]): string[] {
  const { count, hashes } = logOf(later);
  const added = count - logOf(earlier).count;
  if (earlier?.metadata.uid !== later?.metadata.uid || added < 0 || added > hashes.length) return keys;
  const logged = new Set(hashes.slice(hashes.length - added));
  return keys.filter((key) => logged.has(shortHash(key)));
}

function logOf(manifest: ConfigMap | undefined): { count: number; hashes: string[] } {
  const [count, ...hashes] = manifest?.metadata.annotations?.[ANNOTATION]?.split(" ") ?? [];
  return { count: Number(count) || 0, hashes };
}

function shortHash(key: string): string {
  return hash("sha256", key, "base64url").slice(0, 5);
}
