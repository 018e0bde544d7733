import { hasIndex, openState } from "../../shared/installation/build-state.ts";
import { keyOfRoute } from "../../shared/installation/partial/gateway-links.ts";
import { indexKey, objectsOf } from "../../shared/installation/partial/index-entry.ts";
import { warningsDigest } from "../../shared/installation/partial/links.ts";
import { type Cluster, readPublished } from "../../shared/kube/cluster.ts";
import type { KubeEvent } from "../../shared/kube/objects.ts";
import type { ObjectReference, Problem } from "../../shared/kube/problem.ts";
import { listWarnings, reconcileWarnings } from "../../shared/kube/warnings.ts";
import { ifDamaged } from "../../shared/shards/stored.ts";
import type { Plan } from "./plan.ts";

/** Gathers the problems that an invocation's passes find, and then makes the Warning Events match. */
export class Warnings {
  /** By key in the index. Another kind of object than an Ingress or a route has the key "". */
  #problems = new Map<string, Problem[]>();
  /** The objects whose Events may be out of date. Undefined stands for all objects. */
  #due: Set<string> | undefined = new Set();

  get problems(): Problem[] {
    return [...this.#problems.values()].flat();
  }

  note({ problems, warned }: Plan): void {
    const found = Map.groupBy(problems, ({ object }) => keyFor(object));
    if (!warned) [this.#problems, this.#due] = [found, undefined];
    for (const [key, isDue] of warned ?? []) {
      this.#problems.set(key, found.get(key) ?? []);
      if (isDue) this.#due?.add(key);
    }
  }

  async report(cluster: Cluster, last: Plan): Promise<void> {
    const due = this.#due;
    if (due?.size === 0) return;
    const { namespaces } = last.settings;
    const reporter = { component: "reconcile-config", installation: cluster.namespace, namespaces };
    const events = await listWarnings(
      cluster.kube,
      reporter,
      due && [...objectsOf("ingress", due), ...objectsOf("route", due)],
    );
    const keys = [...this.problems.map(({ object }) => object), ...events.map((it) => it.involvedObject)].map(keyFor);
    const overtaken = await this.#overtaken(cluster, last, [...new Set(keys)].filter(Boolean));
    const isOurs = (object: KubeEvent["involvedObject"]): boolean =>
      (!due || due.has(keyFor(object))) && !overtaken.has(keyFor(object));
    const problems = this.problems.filter(({ object }) => isOurs(object));
    const existing = events.filter(({ involvedObject }) => isOurs(involvedObject));
    await reconcileWarnings(cluster.kube, reporter, problems, existing);
  }

  /** The objects that a later build has found other Warnings for. Its invocation reports them, and we must not undo that. */
  async #overtaken(cluster: Cluster, { built }: Plan, keys: string[]): Promise<Set<string>> {
    const manifest = built.basis && keys.length > 0 ? await readPublished(cluster) : undefined;
    if (!hasIndex(manifest)) return new Set();
    const entries = await openState(cluster, manifest).index.get(keys).catch(ifDamaged(undefined));
    const differs = (key: string): boolean =>
      entries?.get(key)?.warnings !== warningsDigest(this.#problems.get(key) ?? []);
    return new Set(entries ? keys.filter(differs) : []);
  }
}

function keyFor({ kind, namespace, name = "" }: Partial<ObjectReference>): string {
  return kind === "Ingress" ? indexKey("ingress", { namespace, name }) : (keyOfRoute({ kind, namespace, name }) ?? "");
}
