import type { Parser } from "./values.ts";

/** How we compare with the controller that the annotation comes from. An inert annotation has nothing to do here. */
export type Support = "same" | "differs" | "inert" | "unsupported";

export interface AnnotationRow<T = unknown> {
  support: Support;
  /** For the reference page. */
  meaning: string;
  /** The difference, or the way to get the same effect. */
  note?: string;
  parse?: Parser<T>;
  /** It limits who gets in, so its routes close when it cannot be honoured. */
  guard?: boolean;
  /** It acts on every path of its hosts, whichever Ingress has them. */
  hostWide?: boolean;
  /** It has no effect without this other annotation. */
  needs?: string;
  /** For an unsupported annotation: whether this value asks for nothing. */
  idle?(text: string): boolean;
  /** For an unsupported guard: whether this value is sure to keep nobody out. */
  harmless?(text: string): boolean;
}

type Traits = Pick<AnnotationRow, "guard" | "hostWide" | "needs" | "idle" | "harmless">;

export type AnnotationValues<Rows> = {
  [Name in keyof Rows]?: Rows[Name] extends AnnotationRow<infer T> ? T : never;
};

export function same<T>(parse: Parser<T>, meaning: string, traits?: Traits): AnnotationRow<T> {
  return { support: "same", parse, meaning, ...traits };
}

export function differs<T>(parse: Parser<T>, meaning: string, note: string, traits?: Traits): AnnotationRow<T> {
  return { support: "differs", parse, meaning, note, ...traits };
}

export function inert(note: string): AnnotationRow<never> {
  return { support: "inert", meaning: "", note };
}

export function unsupported(note: string, traits?: Traits): AnnotationRow<never> {
  return { support: "unsupported", meaning: "", note, ...traits };
}
