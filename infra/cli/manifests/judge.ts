// How grave each routing problem is. `check` and `migrate` both take it from here: an error of the one is a needed
// change of the other.
import { type ConfigMap, type Ingress, type KubeObject, keyOf, type Service } from "../../../shared/kube/objects.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import { closes, type Finding, type Verdict } from "../../../shared/model/verdict.ts";
import { describeLack, mapsNamedBy } from "../../../shared/translate/ingress/annotations/config-maps.ts";

export interface Judged extends Problem {
  severity: "error" | "warning";
  /** What became of the annotation that the problem is about, if it is about one. */
  finding?: Finding;
}

interface Input {
  ingresses: Ingress[];
  services: Service[];
  configMaps: ConfigMap[];
}

/** A missing Service or ConfigMap is an error only if the input has others in its namespace: it often lives elsewhere. */
export function judge(verdicts: Verdict[], { ingresses, services, configMaps }: Input): Judged[] {
  const namespacesOf = (objects: KubeObject[]): Set<unknown> =>
    new Set(objects.map(({ metadata }) => metadata.namespace));
  const [withServices, withMaps] = [namespacesOf(services), namespacesOf(configMaps)];
  const elsewhere = ingresses.flatMap(mapsNamedBy).filter(({ namespace }) => !withMaps.has(namespace));
  const lacks = [...new Set(elsewhere.map((key) => describeLack(keyOf(key), "missing")))];
  return verdicts.flatMap(({ problems, findings }) =>
    problems.map((problem): Judged => {
      const { reason, object, message, field = [] } = problem;
      const finding = findings.find(({ annotation }) => field[1] === "annotations" && field[2] === annotation);
      const lacksService = reason === "ServiceNotFound" && !withServices.has(object.namespace);
      if (lacksService || lacks.some((text) => message.includes(text))) {
        return {
          ...problem,
          finding,
          severity: "warning",
          message: `${message} Ignore this if it is defined elsewhere.`,
        };
      }
      const idle =
        reason === "AnnotationIgnored" && (finding?.isIdle || finding?.outcome === "unused") && !closes(finding);
      return { ...problem, finding, severity: idle || reason === "AnnotationDiffers" ? "warning" : "error" };
    }),
  );
}
