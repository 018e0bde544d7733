import { listItems } from "../../../../shared/translate/ingress/ownership/hostnames.ts";
import { leaveHostPortsOff } from "../pods.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

const KEY = "bind-address";

/** It matters only in the node's own network, where it can keep the controller off a public address. */
export const bindAddress: KeyGroup = {
  keys: keysNamed(KEY),
  plan(plan, { [KEY]: addresses }, { controller: { workload } }): void {
    if (!addresses) return;
    const onAll = listItems(addresses).includes("0.0.0.0");
    if (onAll || (workload && !workload.pod.hostNetwork)) plan.needless.push(KEY);
    else leaveHostPortsOff(plan, KEY, addresses);
  },
};
