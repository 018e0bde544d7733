import type { Ingress } from "../../../../shared/kube/objects.ts";
import type { OldController } from "../controllers.ts";
import type { Objects } from "../objects.ts";
import type { Plan } from "../plan.ts";

/** A ConfigMap's data, with trimmed values. */
export type Data = Record<string, string>;

export interface Surroundings {
  controller: OldController;
  objects: Objects;
  /** The Ingresses that the controller serves. */
  ingresses: Ingress[];
}

/** Keys of ingress-nginx's ConfigMap that are carried over together. */
export interface KeyGroup {
  keys: RegExp;
  /**
   * `data` has those of its keys that have a value. It is called even with none, since ingress-nginx has defaults.
   * Each key must end up in the plan: as an option, as a note, or in `needless`.
   */
  plan(plan: Plan, data: Data, surroundings: Surroundings): void | Promise<void>;
}

/** Matches exactly these keys. */
export function keysNamed(...names: string[]): RegExp {
  return new RegExp(`^(${names.join("|")})$`);
}
