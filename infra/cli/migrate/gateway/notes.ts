import { type Ingress, keyOf } from "../../../../shared/kube/objects.ts";
import type { FilterType } from "../../../../shared/model/filters.ts";
import type { Route } from "../../../../shared/model/route.ts";
import { annotationsBehind } from "../../../../shared/translate/ingress/annotations/table.ts";
import type { Note } from "../plan.ts";

/** Collects what the Gateway would do differently, by the object that it concerns. */
export class Notes {
  /** By `namespace/name`. */
  readonly #ingresses: Map<string, Ingress>;
  /** By an object's title, such as `Ingress shop/web`, and then by the note's text, so that none is repeated. */
  readonly #notes = new Map<string, Map<string, Note>>();

  constructor(ingresses: Ingress[]) {
    this.#ingresses = new Map(ingresses.map((ingress) => [keyOf(ingress.metadata), ingress]));
  }

  add(title: string, note: Note): void {
    const known = this.#notes.get(title) ?? new Map<string, Note>();
    this.#notes.set(title, known.set(`${note.subject} ${note.message}`, note));
  }

  all(): { object: string; notes: Note[] }[] {
    return [...this.#notes.keys()]
      .sort()
      .map((object) => ({ object, notes: [...(this.#notes.get(object)?.values() ?? [])] }));
  }

  /** For notes about a route, which go to its Ingress. */
  about({ source }: Pick<Route, "source">): RouteNotes {
    const annotations = this.#ingresses.get(keyOf(source.object))?.metadata.annotations ?? {};
    const subjectOf = (about: Subject): string => {
      if (typeof about === "string") return about;
      const written = annotationsBehind(about.type).filter(
        (key) => key in annotations && (about.only?.test(key) ?? true),
      );
      return (
        written.join(", ") ||
        `${about.type.replace(/[A-Z]/g, (it) => ` ${it.toLowerCase()}`)}, from a snippet, a canary or the options`
      );
    };
    const noting =
      (verdict: Note["verdict"], guard: boolean) =>
      (about: Subject, message: string): void =>
        this.add(`Ingress ${keyOf(source.object)}`, { subject: subjectOf(about), verdict, message, guard });
    return { differs: noting("differs", false), change: noting("change", false), guard: noting("change", true) };
  }
}

/** A filter stands for the annotations that asked for it, or for those of them that `only` matches. */
type Subject = string | { type: FilterType; only?: RegExp };

export type RouteNotes = Record<"differs" | "change" | "guard", (about: Subject, message: string) => void>;
