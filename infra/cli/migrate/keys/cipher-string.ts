// OpenSSL's cipher strings, such as `EECDH+AESGCM:!aNULL`, as far as they concern the suites that Caddy has.
import { CIPHERS } from "../../../../shared/options/ciphers.ts";

/** OpenSSL's keywords, and the names of the suites that each stands for. Any other keyword stands for none of these. */
const KEYWORDS = new Map(
  Object.entries({
    "ALL DEFAULT HIGH ECDH ECDHE EECDH kECDHE kEECDH": /./,
    "aECDSA ECDSA": /ECDSA/,
    aRSA: /-RSA-/,
    AES: /AES/,
    AES128: /AES128/,
    AES256: /AES256/,
    AESGCM: /GCM/,
    CHACHA20: /CHACHA20/,
    "CBC SHA SHA1 TLSv1 TLSv1.0": /-SHA$/,
    "TLSv1.2": /GCM|CHACHA20/,
  }).flatMap(([words, names]) => words.split(" ").map((word) => [word, names] as const)),
);

/** Those of Caddy's suites that the string allows, by OpenSSL's names. Caddy picks their order itself. */
export function suitesIn(cipherString: string): string[] {
  const [allowed, banned] = [new Set<string>(), new Set<string>()];
  const all = [...CIPHERS.keys()];
  for (const item of cipherString.split(/[\s:,"']+/)) {
    const [, sign, words = ""] = /^([-+!]?)(.*)$/.exec(item) ?? [];
    const named = all.filter((name) =>
      words.split("+").every((word) => word === name || KEYWORDS.get(word)?.test(name)),
    );
    for (const name of named) {
      if (sign === "") allowed.add(name);
      else if (sign === "-") allowed.delete(name);
      else if (sign === "!") banned.add(name);
    }
  }
  return all.filter((name) => allowed.has(name) && !banned.has(name));
}
