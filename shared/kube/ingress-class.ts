import type { Ingress } from "./objects.ts";

export const LEGACY_CLASS = "kubernetes.io/ingress.class";

/** The legacy annotation wins over the field. Empty means no class. */
export function classOf({ metadata, spec }: Ingress): string {
  return metadata.annotations?.[LEGACY_CLASS]?.trim() || spec?.ingressClassName || "";
}
