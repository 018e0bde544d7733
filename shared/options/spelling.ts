import { closest, distance } from "fastest-levenshtein";

/**
 * Options that restrict access, or restrict what is changed in DNS. Ignoring a misspelt one would silently lift the
 * restriction, so a near miss is an error. The status options count too, because external-dns acts on Ingress status.
 */
const GUARD =
  /^(dns|block|tls(Min|Ciphers)|(allow|deny)list|globalAuth|annotationDefaults|watchNamespaces|classRequired|sharedHosts|host(Owners|Grace)|proxyProtocol|trustedProxies|onDemand(Ask|Limit)|updateStatus|statusNamespaces)/;

/** The names of such options in ingress-nginx and external-dns, as `plain` spells them. */
const OTHERS_GUARD =
  /(allow|white|deny|black|block)list|sourcerange|^block(ed)?(cidr|ip|user|ref)|^ssl(protocols|ciphers)$|^globalauth|^authurl|^policy$|(domain|zoneid)filter|excludedomains?$|txtownerid/;

export interface NamedTexts {
  /** Each option's trimmed value, by its documented name. */
  texts: Map<string, string>;
  faults: string[];
  /** Unknown keys that resemble a safeguard. */
  nearMisses: string[];
  warnings: string[];
}

/** Matches keys to options, ignoring letter case, `-`, `_` and `.`. The chart's `optionName` does the same. */
export function readNames(data: Record<string, string>, names: string[]): NamedTexts {
  const byPlain = new Map(names.map((name) => [plain(name), name]));
  const read: NamedTexts = { texts: new Map(), faults: [], nearMisses: [], warnings: [] };
  for (const key of Object.keys(data).sort()) {
    const [name, text] = [byPlain.get(plain(key)), data[key]?.trim() ?? ""];
    if (name) {
      if ((read.texts.get(name) ?? text) !== text) read.faults.push(`${name}: is set twice, in different spellings`);
      read.texts.set(name, text);
      continue;
    }
    const nearest = byPlain.get(closest(plain(key), [...byPlain.keys()])) ?? "";
    if (looksLikeGuard(key, nearest)) {
      read.nearMisses.push(
        `${key}: no such option, and too like a safeguard to be ignored (the nearest is "${nearest}")`,
      );
    } else read.warnings.push(`Unknown option "${key}" is ignored. The nearest is "${nearest}".`);
  }
  return read;
}

function plain(name: string): string {
  return name.toLowerCase().replace(/[-_.]/g, "");
}

function looksLikeGuard(key: string, nearest: string): boolean {
  const near = distance(plain(key), plain(nearest)) <= Math.max(2, nearest.length / 4);
  return (near && GUARD.test(nearest)) || OTHERS_GUARD.test(plain(key));
}
