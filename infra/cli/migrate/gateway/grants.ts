import { GATEWAY_GROUP, referenceGrants } from "../../../../shared/kube/gateway.ts";
import type { ObjectKey } from "../../../../shared/kube/objects.ts";
import { inGroupsOf, type Manifest, MOST, manifest } from "./api.ts";

export interface Reference {
  from: { kind: string; namespace: string };
  to: Required<ObjectKey> & { kind: "Secret" | "Service" };
}

/** The ReferenceGrants that allow just these references. One within a namespace needs none. */
export function grantsFor(references: Reference[]): Manifest[] {
  const foreign = references.filter(({ from, to }) => from.namespace !== to.namespace);
  const groups = Map.groupBy(foreign, ({ from, to }) => `${to.namespace} ${to.kind} ${from.namespace} ${from.kind}`);
  return [...groups.values()].flatMap((group) => {
    const [{ from, to }] = group as [Reference];
    const names = [...new Set(group.map((it) => it.to.name))].sort();
    return inGroupsOf(MOST.grantees, names).map((some, index) => {
      const name = `${to.kind}s-for-${from.namespace}-${from.kind}s${index > 0 ? `-${index + 1}` : ""}`.toLowerCase();
      return manifest(
        referenceGrants,
        { namespace: to.namespace, name },
        {
          from: [{ group: GATEWAY_GROUP, ...from }],
          to: some.map((name) => ({ group: "", kind: to.kind, name })),
        },
      );
    });
  });
}
