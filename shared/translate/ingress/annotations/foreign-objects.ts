// An annotation may name another namespace's object only if that is a Secret which the operator shares.
import { type Ingress, keyOf } from "../../../kube/objects.ts";
import type { LocalName } from "../../../model/filters.ts";
import { isShared } from "../../../options/shared-objects.ts";
import { reject } from "./combinations.ts";
import { type ReadAnnotations, readAnnotations } from "./read.ts";
import { annotationTable } from "./table.ts";
import { localName } from "./values.ts";

/** The annotations that name a Secret or a Service, with what they name. */
function namesIn({ values }: ReadAnnotations): [key: string, named: LocalName][] {
  return [...values].filter(([key]) => annotationTable.get(key)?.parse === localName) as [string, LocalName][];
}

function namesSecret(key: string): boolean {
  return key.endsWith("-secret");
}

export function secretsNamedBy({ metadata: { annotations = {} } }: Ingress): LocalName[] {
  return namesIn(readAnnotations(annotations, [])).flatMap(([key, named]) => (namesSecret(key) ? named : []));
}

export function keepToNamespace(read: ReadAnnotations, own: string, sharedSecrets: string[]): void {
  for (const [key, named] of namesIn(read)) {
    if (named.namespace === own) read.values.set(key, { name: named.name });
    else if (named.namespace && !(namesSecret(key) && isShared(named, sharedSecrets))) {
      const or = namesSecret(key) ? `, or have the operator list "${keyOf(named)}" in the option sharedSecrets` : "";
      const message = `An Ingress can use only its own namespace's objects: copy "${named.name}" to "${own}"${or}.`;
      reject(read, key, { outcome: "invalid", message });
    }
  }
}
