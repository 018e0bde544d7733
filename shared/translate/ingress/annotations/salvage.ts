// What stands in for an annotation that is not valid. It never lets in more than any valid reading of it would.
import { InvalidValue, itemsOf, type Parser } from "./values.ts";

export interface Salvage<T> {
  value: T;
  /** A sentence for the Warning. */
  effect: string;
}

export function countsAs<const T>(value: T): () => Salvage<T> {
  return () => ({ value, effect: `It counts as "${value}".` });
}

/** "no" is not a valid value for a switch, but it is plainly not meant to turn it on. */
export function isNo(text: string): boolean {
  return /^no?$/i.test(text);
}

/** For a switch that is safer when it is on. */
export function onUnlessNo(text: string): Salvage<boolean> | undefined {
  return isNo(text) ? undefined : countsAs(true)();
}

/** The valid items of a list. A `*` is dropped: it would allow everything, and may be a piece of the invalid item. */
export function validItems<T>(item: Parser<T>, split = itemsOf): (text: string) => Salvage<T[]> {
  const tryItem = (text: string): T[] => {
    try {
      return text === "*" ? [] : [item(text)];
    } catch (error) {
      if (error instanceof InvalidValue) return [];
      throw error;
    }
  };
  return (text) => ({ value: split(text).flatMap(tryItem), effect: "Only the list's valid items count." });
}
