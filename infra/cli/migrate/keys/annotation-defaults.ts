// The keys that act on every Ingress as an annotation does on one. The annotation table judges them.
import { isHonoured } from "../../../../shared/model/verdict.ts";
import { readAnnotations } from "../../../../shared/translate/ingress/annotations/read.ts";
import { annotationTable, NGINX } from "../../../../shared/translate/ingress/annotations/table.ts";
import type { Plan } from "../plan.ts";
import type { Data, KeyGroup } from "./group.ts";

/** ingress-nginx's defaults, where ours differ. */
const IMPLIED: Data = {
  "proxy-body-size": "1m",
  "proxy-connect-timeout": "5",
  "proxy-read-timeout": "60",
  "proxy-send-timeout": "60",
};

/** ingress-nginx allows a chain one intermediate authority by default. Each matters where its Secret is named. */
const DEPTHS: Data = { "auth-tls-verify-depth": "auth-tls-secret", "proxy-ssl-verify-depth": "proxy-ssl-secret" };

export const annotationDefaults: KeyGroup = {
  keys: /^(app-root|custom-http-errors|disable-proxy-intercept-errors|force-ssl-redirect|limit-rate(-after)?|preserve-trailing-slash|relative-redirects|upstream-hash-by.*|use-port-in-redirects|proxy-(body-size|(connect|read|send)-timeout|cookie-.*|redirect-.*|next-upstream.*|http-version|request-buffering|buffering))$/,
  plan(plan, data, { ingresses }): void {
    const isUsed = (name: string): boolean => ingresses.some(({ metadata }) => metadata.annotations?.[NGINX + name]);
    const depths = Object.entries(DEPTHS).flatMap(([key, secret]): [string, string][] =>
      isUsed(secret) ? [[key, "1"]] : [],
    );
    // A default goes first, so that it stays in place of a value that is not valid.
    for (const [key, value] of [...Object.entries(IMPLIED), ...depths, ...Object.entries(data)])
      planDefault(plan, key, value);
  },
};

export const globalAuth: KeyGroup = {
  keys: /^global-auth-/,
  plan(plan, { "global-auth-url": url, ...others }): void {
    if (!url) return void plan.needless.push(...Object.keys(others));
    // The other keys are valid only once the URL is set, so it goes first.
    for (const [key, value] of Object.entries({ "global-auth-url": url, ...others })) planDefault(plan, key, value);
  },
};

function planDefault(plan: Plan, key: string, value: string): void {
  const annotation = NGINX + key.replace(/^global-/, "");
  const row = annotationTable.get(annotation);
  const finding = readAnnotations({ [annotation]: value }, []).findings.get(annotation);
  const protects = finding?.guard || row?.protects;
  if (!row || !finding || finding.outcome === "inert") plan.needless.push(key);
  else if (!isHonoured(finding)) plan.needsChange(key, finding.message, protects);
  else {
    const option = key.startsWith("global-auth-") ? "globalAuth" : "annotationDefaults";
    plan.extend(key, option, { [key.replace(/^global-auth-/, "")]: value }, protects);
    if (finding.outcome === "differs") plan.differs(key, finding.message);
  }
}
