import type { Ingress } from "./objects.ts";

/** The legacy annotation wins over the field. Empty means no class. */
export function classOf({ metadata, spec }: Ingress): string {
  return metadata.annotations?.["kubernetes.io/ingress.class"]?.trim() || spec?.ingressClassName || "";
}
