import { CIPHERS } from "../../../../shared/options/ciphers.ts";
import type { Plan } from "../plan.ts";
import { suitesIn } from "./cipher-string.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

export const tls: KeyGroup = {
  keys: keysNamed("ssl-protocols", "ssl-ciphers"),
  plan(plan, { "ssl-protocols": protocols, "ssl-ciphers": ciphers }): void {
    if (protocols) planProtocols(plan, protocols.split(/[\s,]+/));
    if (ciphers && plan.options.tlsMinVersion) plan.needless.push("ssl-ciphers");
    else if (ciphers) planCiphers(plan, ciphers);
  },
};

function planProtocols(plan: Plan, protocols: string[]): void {
  const key = "ssl-protocols";
  const has = (name: string): boolean => protocols.some((one) => one.toLowerCase() === name.toLowerCase());
  const old = ["SSLv2", "SSLv3", "TLSv1", "TLSv1.1"].filter(has);
  const newest = has("TLSv1.3");
  if (newest && !has("TLSv1.2")) plan.set(key, { tlsMinVersion: "1.3" }, true);
  if (old.length > 0) plan.differs(key, `Caddy has no ${old.join(" or ")}, so clients that have nothing newer fail.`);
  else if (!newest) plan.differs(key, "TLS 1.3 is offered too.");
  else if (has("TLSv1.2")) plan.needless.push(key);
}

function planCiphers(plan: Plan, cipherString: string): void {
  const key = "ssl-ciphers";
  const suites = suitesIn(cipherString);
  if (suites.length === 0) {
    const message = `Caddy has none of these. Set the option tlsCiphers to some of ${[...CIPHERS.keys()].join(", ")}.`;
    plan.needsChange(key, message, true);
    return;
  }
  plan.set(key, { tlsCiphers: suites }, true);
  // An item that adds suites, but none of Caddy's. OpenSSL skips the names of TLS 1.3's suites here.
  const lost = cipherString.split(/[\s:,"']+/).filter((item) => /^(?!TLS)\w/.test(item) && suitesIn(item).length === 0);
  if (lost.length > 0) plan.differs(key, `Caddy does not have ${lost.join(", ")}. Clients need one of the others.`);
}
