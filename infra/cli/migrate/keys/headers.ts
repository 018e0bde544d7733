import { keyOf } from "../../../../shared/kube/objects.ts";
import { editableHeaderFault } from "../../../../shared/options/headers.ts";
import { mapsNamedBy } from "../../../../shared/translate/ingress/annotations/config-maps.ts";
import { template } from "../../../../shared/translate/ingress/annotations/templates.ts";
import { InvalidValue, itemsOf } from "../../../../shared/translate/ingress/annotations/values.ts";
import { keyFrom, type Plan } from "../plan.ts";
import { type Data, type KeyGroup, keysNamed, type Surroundings } from "./group.ts";

const OPTIONS: Data = { "add-headers": "responseHeaders", "proxy-set-headers": "requestHeaders" };

export const headers: KeyGroup = {
  keys: keysNamed(...Object.keys(OPTIONS), "hide-headers", "server-tokens"),
  async plan(plan, data, surroundings): Promise<void> {
    for (const [key, option] of Object.entries(OPTIONS)) {
      if (data[key]) await planMap(plan, key, data[key], option, surroundings);
    }
    const { "hide-headers": hidden, "server-tokens": tokens } = data;
    if (hidden)
      plan.set("hide-headers", { hideHeaders: itemsOf(hidden).filter((it) => isKept(plan, "hide-headers", it)) }, true);
    if (tokens?.toLowerCase() === "false") hideServer(plan);
    else if (tokens) plan.needless.push("server-tokens");
    shareMaps(plan, surroundings);
  },
};

/** The entries are copied, since ingress-nginx's chart takes its ConfigMaps with it when it is uninstalled. */
async function planMap(
  plan: Plan,
  key: string,
  named: string,
  option: string,
  { objects, controller }: Surroundings,
): Promise<void> {
  const wanted = keyFrom(named, controller.workload?.namespace);
  const found = await objects.configMap(wanted);
  if (found) {
    const entries = Object.entries(found.data ?? {}).filter(([name, value]) => isKept(plan, key, name, value));
    plan.set(key, entries.length > 0 ? { [option]: { set: Object.fromEntries(entries) } } : {}, true);
  } else if (objects.complete) plan.needless.push(key);
  else {
    plan.set(key, { [`${option}From`]: keyOf(wanted) }, true);
    const message = `The ConfigMap ${keyOf(wanted)} is not among the files, so it was not checked, and the values refer to it. Keep it when you uninstall ingress-nginx, or add it to the files to have it copied.`;
    plan.differs(key, message);
  }
}

/**
 * A variable that only nginx knows would be sent as text, so its header is left out. That is a lost guard: the header
 * may have been a policy for browsers, or have replaced what a client sent.
 */
function isKept(plan: Plan, key: string, name: string, value = ""): boolean {
  const fault = editableHeaderFault(name);
  if (fault) plan.differs(key, `${name} is left out: it is not ${fault}.`);
  try {
    for (const word of fault ? [] : (value.match(/\$(is_args\$args|\{\w+\}|\w+)/g) ?? [])) template(word);
    return !fault;
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    plan.needsChange(key, `${name} is left out: ${error.message}.`, true);
    return false;
  }
}

/** A `Server` in `add-headers` does not survive this in nginx either. */
function hideServer(plan: Plan): void {
  const { set = {} } = (plan.options.responseHeaders ?? {}) as { set?: Data };
  const others = Object.entries(set).filter(([name]) => name.toLowerCase() !== "server");
  plan.set("server-tokens", {
    responseHeaders: { ...(others.length > 0 && { set: Object.fromEntries(others) }), remove: ["Server"] },
  });
}

/** ingress-nginx lets an Ingress name another namespace's ConfigMap. Only those that are in use stay allowed. */
function shareMaps(plan: Plan, { ingresses }: Surroundings): void {
  const foreign = ingresses.flatMap((ingress) =>
    mapsNamedBy(ingress).filter(({ namespace }) => namespace !== ingress.metadata.namespace),
  );
  if (foreign.length > 0) plan.set("custom-headers", { sharedConfigMaps: [...new Set(foreign.map(keyOf))].sort() });
}
