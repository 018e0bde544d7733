import { expressionFault } from "../../../model/expressions.ts";
import type { LocalName } from "../../../model/filters.ts";
import { isHostName, parseRange, plainHost } from "../../../options/addresses.ts";
import { canonicalHeader } from "../../../options/headers.ts";

/** Reads an annotation's text, trimmed and not empty, or throws `InvalidValue`. */
export type Parser<T> = (text: string) => T;

export class InvalidValue extends Error {}

/** The value may be right for the controller that it was written for. */
export class UnsupportedValue extends InvalidValue {}

export function invalid(text: string, expected: string): never {
  throw new InvalidValue(`${JSON.stringify(text.slice(0, 80))} is not ${expected}`);
}

export function matching(pattern: RegExp, expected: string): Parser<string> {
  return (text) => (pattern.test(text) ? text : invalid(text, expected));
}

export const boolean: Parser<boolean> = (text) => {
  if (/^(true|t|1|on)$/i.test(text)) return true;
  return /^(false|f|0|off)$/i.test(text) ? false : invalid(text, '"true" or "false"');
};

export function oneOf<const Word extends string>(...words: Word[]): Parser<Word> {
  return (text) =>
    words.find((word) => word.toLowerCase() === text.toLowerCase()) ?? invalid(text, `one of ${words.join(", ")}`);
}

export function integer(least: number, most: number): Parser<number> {
  return (text) =>
    /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most
      ? Number(text)
      : invalid(text, `a whole number from ${least} to ${most}`);
}

export function seconds(least: number): Parser<number> {
  return (text) => {
    const count = Number(/^(\d{1,9})s?$/.exec(text)?.[1]);
    return count >= least ? count : invalid(text, `a number of seconds from ${least} up`);
  };
}

export const bytes: Parser<number> = (text) => {
  const [, count, unit = ""] = /^(\d{1,15})([kmg]?)$/i.exec(text) ?? [];
  const size = Number(count) * 1024 ** ["", "k", "m", "g"].indexOf(unit.toLowerCase());
  return Number.isSafeInteger(size) ? size : invalid(text, "a size such as 512k, 8m or 1g");
};

/** Items are separated by commas or white space. */
export function itemsOf(text: string): string[] {
  return [...new Set(text.split(/[\s,]+/).filter(Boolean))];
}

export function listOf<T>(item: Parser<T>): Parser<T[]> {
  return (text) => {
    const items = itemsOf(text);
    return items.length > 0 ? items.map(item) : invalid(text, "a list");
  };
}

export const range: Parser<string> = (text) => parseRange(text) ?? invalid(text, "an IP address or a CIDR range");
export const ranges = listOf(range);

export const token = matching(/^[-\w.]{1,256}$/, "a name of letters, digits, dots, hyphens and underscores");

export const line = matching(/^\P{Cc}{1,4096}$/u, "one line of at most 4096 characters");

/** Returns the canonical form, such as `X-Request-Id`, which is how Caddy keys headers. */
export const headerName: Parser<string> = (text) => canonicalHeader(token(text));

export const hostName: Parser<string> = (text) =>
  isHostName(plainHost(text).replace(/^\*\./, "")) ? plainHost(text) : invalid(text, "a host name");

export const localName: Parser<LocalName> = (text) => {
  const [, namespace, name = ""] = /^(?:([a-z0-9][-a-z0-9]{0,62})\/)?([a-z0-9][-a-z0-9.]{0,252})$/.exec(text) ?? [];
  return name ? { namespace, name } : invalid(text, "a name, or a namespace and a name");
};

export const expression: Parser<string> = (text) => {
  const fault = expressionFault(text);
  return fault ? invalid(text, `a usable RE2 expression (${fault})`) : text;
};
