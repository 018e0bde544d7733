import { backendFault } from "../../../shared/inspect/ready-pods.ts";
import type { BackendState } from "../../../shared/inspect/route-entry.ts";
import { dim, red } from "../output.ts";

/** With its share, if it is one of several. */
export function backendName({ service, port, share }: BackendState, all: BackendState[]): string {
  return service + (port ? `:${port}` : "") + (all.length > 1 ? ` ${+(share * 100).toFixed(1)}%` : "");
}

export function podCount({ pods, missing, externalName }: BackendState): string {
  if (pods) return `${pods.ready}/${pods.total}`;
  return missing ? "missing" : externalName ? "external" : "?";
}

/** For `explain`: a line for each backend whose Service exists. */
export function podLines(backends: BackendState[]): string[] {
  return backends.flatMap((backend) => {
    const { pods, missing, externalName } = backend;
    const name = backends.length > 1 ? `${backendName(backend, backends)}: ` : "";
    if (missing) return [];
    if (!pods) return dim(name + (externalName ? `none, it is an alias of ${externalName}` : "not known"));
    const fault = backendFault(backend);
    return name + (fault ? red(fault) : `${pods.ready} of ${pods.total} ready`);
  });
}
