import { isOff, isOn } from "../flags.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

const seconds = (value: string): string | undefined =>
  /^[1-9]\d*s?$/.test(value) ? `${Number.parseInt(value, 10)}s` : undefined;
const flag = (value: string): boolean | undefined => (isOn(value) || isOff(value) ? isOn(value) : undefined);

/** For each key: its option, and how to write the value. One that is not valid is undefined. */
const OPTIONS: Record<string, [string, (value: string) => unknown]> = {
  hsts: ["hsts", flag],
  "hsts-max-age": ["hstsMaxAge", Number],
  "hsts-include-subdomains": ["hstsIncludeSubdomains", flag],
  "hsts-preload": ["hstsPreload", flag],
  "ssl-redirect": ["sslRedirect", flag],
  "service-upstream": ["serviceUpstream", flag],
  "client-header-timeout": ["clientHeaderTimeout", seconds],
  "client-body-timeout": ["clientBodyTimeout", seconds],
  "enable-ocsp": ["ocspCheckInterval", (value) => (isOn(value) ? "1h" : undefined)],
  "keep-alive": ["clientIdleTimeout", seconds],
};

/** ingress-nginx's defaults, where ours differ. */
const IMPLIED = { hsts: "true", "hsts-max-age": "31536000", "client-body-timeout": "60" };

export const plainOptions: KeyGroup = {
  keys: keysNamed(...Object.keys(OPTIONS)),
  plan(plan, given): void {
    for (const [key, value] of [...Object.entries(IMPLIED), ...Object.entries(given)]) {
      const [option = "", write] = OPTIONS[key] ?? [];
      const written = write?.(value);
      // ingress-nginx keeps its default in place of a value that it cannot read.
      if (written === undefined) plan.needless.push(key);
      else plan.set(key, { [option]: written });
    }
  },
};
