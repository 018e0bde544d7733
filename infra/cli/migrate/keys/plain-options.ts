import { isOn } from "../controllers.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

const seconds = (value: string): string => `${value}s`;

/** For each key: its option, and how to write the value. */
const OPTIONS: Record<string, [string, (value: string) => unknown]> = {
  hsts: ["hsts", isOn],
  "hsts-max-age": ["hstsMaxAge", Number],
  "hsts-include-subdomains": ["hstsIncludeSubdomains", isOn],
  "hsts-preload": ["hstsPreload", isOn],
  "ssl-redirect": ["sslRedirect", isOn],
  "service-upstream": ["serviceUpstream", isOn],
  "client-header-timeout": ["clientHeaderTimeout", seconds],
  "client-body-timeout": ["clientBodyTimeout", seconds],
  "keep-alive": ["clientIdleTimeout", seconds],
};

/** ingress-nginx's defaults, where ours differ. */
const IMPLIED = { hsts: "true", "hsts-max-age": "31536000", "client-body-timeout": "60" };

export const plainOptions: KeyGroup = {
  keys: keysNamed(...Object.keys(OPTIONS)),
  plan(plan, given): void {
    const data: Record<string, string> = { ...IMPLIED, ...given };
    for (const [key, [option, write]] of Object.entries(OPTIONS)) {
      if (data[key]) plan.set(key, { [option]: write(data[key]) });
    }
  },
};
