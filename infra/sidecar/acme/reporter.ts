import type { Home } from "../../../shared/kube/cluster.ts";
import type { Reporter } from "../../../shared/kube/warnings.ts";

/** The issuer's thread writes its Events under this name, and the worker withdraws its Warnings by it. */
export function issuerReporter({ namespace }: Home, namespaces: string[]): Reporter {
  return { component: "issuer", installation: namespace, namespaces };
}
