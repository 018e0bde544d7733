// What a snippet, or a `location` or `if` in it, asks for. It is nginx's view: lower.ts turns it into filters.
import type { Answer, Condition } from "../../../model/answers.ts";
import type { Uri } from "../../../model/filters.ts";
import type { HeaderEdit, ResponseHeaderEdit } from "../../../model/headers.ts";
import type { PathMatch } from "../../../model/route.ts";
import type { Access } from "./access.ts";
import type { Scope } from "./arguments.ts";
import type { Directive } from "./syntax.ts";

/** Where a directive stands. The first three are the annotations. */
export type Place = "configuration" | "server" | "auth" | "location" | "if";

export interface Block {
  /** From `if`, `return` and `rewrite`. nginx runs these in order, and before any check of access. */
  steps: Step[];
  /** From `more_set_headers` and `more_clear_headers`. An inner block's come after an outer one's. */
  set: ResponseHeaderEdit[];
  /** From `add_header`. An inner block's replace all of an outer one's, and so it is with the next four. */
  add?: ResponseHeaderEdit[];
  expires?: ResponseHeaderEdit[];
  hide?: string[];
  access?: Access;
  defaultType?: string;
  /** From `more_set_input_headers` and `more_clear_input_headers`. */
  input: HeaderEdit[];
  proxy: HeaderEdit[];
  grpc: HeaderEdit[];
  locations: Location[];
  /** The values of the annotations that some directives stand for, by name. */
  annotations: Record<string, unknown>;
}

/** It has an `answer`, a `rewrite` of the URI that the backend gets, or neither: then it only selects an `if`'s headers. */
export interface Step {
  when: Condition[];
  answer?: Answer;
  /** `match` is `when` as a route's match. After a `final` rewrite nginx runs no further step. */
  rewrite?: { uri: Uri; match: PathMatch; final: boolean };
  /** The `if` that it is in. */
  within?: Block;
  directive: Directive;
}

export interface Location {
  path: PathMatch;
  /** From `^~`: it comes before expressions. */
  outranks: boolean;
  block: Block;
  directive: Directive;
}

/** What a directive's reader works on. */
export interface Reading {
  block: Block;
  place: Place;
  scope: Scope;
  directive: Directive;
}

/** Adds a directive to the block, or throws `InvalidValue`. */
export interface DirectiveReader {
  places: Place[];
  read(args: string[], reading: Reading): void;
}

export function emptyBlock(): Block {
  return { steps: [], set: [], input: [], proxy: [], grpc: [], locations: [], annotations: {} };
}

/** Whether the block may turn a client away. */
export function isGuarding(block: Block): boolean {
  return guardsEveryPath(block) || block.locations.length > 0;
}

/** The same, whatever the location. */
export function guardsEveryPath({ steps, access }: Block): boolean {
  return access !== undefined || steps.some(({ answer, rewrite }) => answer ?? rewrite);
}
