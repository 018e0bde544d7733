import { isOn } from "../controllers.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

/** ingress-nginx logs requests unless it is told not to. */
export const accessLog: KeyGroup = {
  keys: keysNamed("disable-access-log", "disable-http-access-log"),
  plan(plan, data): void {
    if (!Object.values(data).some(isOn)) plan.set("access logs", { accessLogs: true });
  },
};
