import { NAMESPACE_NAME } from "../../../kube/names.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import type { ObjectReference, Problem } from "../../../kube/problem.ts";
import { ALL } from "../../../options/ownership.ts";
import { SHARE_HOSTS } from "../annotations/table.ts";
import { annotationField } from "../annotations/warnings.ts";
import { listItems } from "./hostnames.ts";

/** The namespaces that an Ingress or a route shares its hosts with. An item that is not valid is left out, with a problem. */
export function readSharing({ metadata }: KubeObject, object: ObjectReference, problems: Problem[]): string[] {
  const items = listItems(metadata.annotations?.[SHARE_HOSTS]?.toLowerCase() ?? "");
  const { valid = [], invalid = [] } = Object.groupBy(items, (item) =>
    item === ALL || NAMESPACE_NAME.test(item) ? "valid" : "invalid",
  );
  if (invalid[0]) {
    const message = `Annotation "${SHARE_HOSTS}" is honoured in part. ${JSON.stringify(invalid[0].slice(0, 80))} is not a namespace's name, and is left out.`;
    problems.push({ object, reason: "AnnotationIgnored", message, field: annotationField(SHARE_HOSTS) });
  }
  return valid;
}
