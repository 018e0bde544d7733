// An annotation is a row of a table: how to parse it, what it means, and what to do when it is not valid.
import type { Support } from "../../../model/verdict.ts";
import type { Salvage } from "./salvage.ts";
import type { Parser } from "./values.ts";

export interface AnnotationRow<T = unknown> {
  support: Support;
  /** For the reference page. */
  meaning: string;
  /** How the annotation differs here, or for an unsupported one, how to get the same effect. */
  note?: string;
  /** Whether the difference in `note` applies to this value. Without it, it applies to all. */
  when?(value: T, sibling: Sibling): boolean;
  /** For the reference page alone: a limit that no accepted value runs into, or one that gets a Warning of its own. */
  caveat?: string;
  parse?: Parser<T>;
  /** It limits who gets in, so its routes close when it cannot be honoured. */
  guard?: boolean;
  /** It protects the backend or its clients. Without it the routes stay open, but `migrate` reports a lost protection. */
  protects?: boolean;
  /** Replaces an invalid value. Set it where ignoring the annotation could admit more clients, or lose a whole list. */
  salvage?(text: string): Salvage<T> | undefined;
  /** It acts on every path of its hosts, whichever Ingress has them. */
  hostWide?: boolean;
  /** It has no effect without this other annotation. */
  needs?: string;
  /** Whether this value asks for nothing. */
  idle?(text: string): boolean;
}

type Traits<T = never> = Omit<AnnotationRow<T>, "support" | "meaning" | "note" | "parse">;

/** The text of another annotation of the Ingress in the same dialect, by its name without the prefix. "" if unset. */
export type Sibling = (name: string) => string;

/** The annotations of ingress-nginx, of caddyserver/ingress, and our own. */
export type Dialect = "nginx" | "caddy" | "own";

/** By dialect, and then by the annotation's name without its prefix. */
export type Rows = Partial<Record<Dialect, Record<string, AnnotationRow>>>;

/** An Ingress's parsed values for these rows. */
export type Values<R> = {
  [D in keyof R]: { [Name in keyof R[D]]?: R[D][Name] extends AnnotationRow<infer T> ? T : never };
};

/** All of an Ingress's parsed values. They can be read as the `Values` of any rows. */
export type AnyValues = Record<Dialect, Record<string, never>>;

export const BRACES_ARE_TEXT = "Braces are text, never Caddy placeholders.";
export const OWN_SECRETS = "The Secret must be in the Ingress's namespace, or in the option `sharedSecrets`.";

export function same<T>(parse: Parser<T>, meaning: string, traits?: Traits<NoInfer<T>>): AnnotationRow<T> {
  return { support: "same", parse, meaning, ...traits };
}

export function differs<T>(
  parse: Parser<T>,
  meaning: string,
  note: string,
  traits?: Traits<NoInfer<T>>,
): AnnotationRow<T> {
  return { support: "differs", parse, meaning, note, ...traits };
}

export function inert(note: string): AnnotationRow<never> {
  return { support: "inert", meaning: "", note };
}

export function unsupported(note: string, traits?: Traits): AnnotationRow<never> {
  return { support: "unsupported", meaning: "", note, ...traits };
}
