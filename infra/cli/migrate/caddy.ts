import { LETS_ENCRYPT } from "../../../shared/options/acme-defaults.ts";
import type { OldController } from "./controllers.ts";
import { isOn } from "./flags.ts";
import type { Objects } from "./objects.ts";
import type { Plan } from "./plan.ts";

const SWITCHES = ["debug", "proxyProtocol", "metrics", "onDemandTLS"];
const TEXTS = ["email", "acmeCA", "acmeEABKeyId", "onDemandAsk", "ocspCheckInterval"];
const KEYS = [...SWITCHES, ...TEXTS, "acmeEABMacKey", "experimentalSmartSort"];
const READ_FLAGS = ["namespace", "class-name", "class-name-required", "config-map", "verbose"];

/** caddyserver/ingress's flags and ConfigMap. Our options have its names. Its pods must have been planned. */
export async function planCaddy(plan: Plan, controller: OldController, objects: Objects): Promise<void> {
  const { flags } = controller;
  plan.set("paths", { trailingWildcards: true });
  for (const [key, value] of Object.entries(await plan.dataOf("config-map", controller, objects))) {
    if (value) planKey(plan, key, value);
  }
  if (isOn(flags.get("verbose"))) plan.set("-verbose", { debug: true });
  for (const flag of flags.keys()) if (!READ_FLAGS.includes(flag)) plan.needless.push(`-${flag}`);

  plan.differs("paths", "Paths are matched in their exact letter case, as the Ingress specification asks.");
  if (!plan.options.email && !plan.options.acmeCA) plan.set("acmeCA", { acmeCA: LETS_ENCRYPT });
  if (controller.workload) plan.set("automatic HTTPS", { acmeImportFrom: controller.workload.namespace });
  else plan.differs("automatic HTTPS", "To keep its certificates, name its namespace in the option acmeImportFrom.");
}

function planKey(plan: Plan, key: string, value: string): void {
  // caddyserver/ingress matches keys in any letter case.
  const name = KEYS.find((known) => known.toLowerCase() === key.toLowerCase());
  if (name === "acmeEABMacKey") {
    plan.needsChange(key, "It is secret, and is not printed. Pass it with `--set options.acmeEABMacKey=…`.");
  } else if (name && TEXTS.includes(name)) plan.set(key, { [name]: value });
  else if (!name || !SWITCHES.includes(name)) plan.needless.push(key);
  else if (isOn(value)) plan.set(key, { [name]: true });
}
