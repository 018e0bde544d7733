import { keyOf } from "../../../../shared/kube/objects.ts";
import { secretsNamedBy } from "../../../../shared/translate/ingress/annotations/foreign-objects.ts";
import { isOn } from "../flags.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

const KEY = "allow-cross-namespace-resources";
/** The key is on by default before ingress-nginx 1.12. */
const ON_BY_DEFAULT = /:v?(0|1\.(\d|1[01]))\./;

/** Of other namespaces' Secrets, only those that are in use stay allowed. */
export const sharedSecrets: KeyGroup = {
  keys: keysNamed(KEY),
  plan(plan, { [KEY]: value }, { controller, ingresses }): void {
    const isAllowed = value ? isOn(value) : ON_BY_DEFAULT.test(controller.workload?.container.image ?? "");
    const foreign = ingresses.flatMap((ingress) =>
      secretsNamedBy(ingress).filter(({ namespace }) => namespace && namespace !== ingress.metadata.namespace),
    );
    if (isAllowed && foreign.length > 0) plan.set(KEY, { sharedSecrets: [...new Set(foreign.map(keyOf))].sort() });
    else if (value) plan.needless.push(KEY);
  },
};
