// Parsers for the values of flags and arguments.
import { InvalidArgumentError } from "commander";
import * as z from "zod";
import { CLUSTER_NAME, CLUSTER_NAME_RULE } from "../../shared/protocol/events.ts";

type Parser<T> = (text: string) => T;

export function clusterName(name: string): string {
  if (!CLUSTER_NAME.test(name)) throw new InvalidArgumentError(`A cluster's name is ${CLUSTER_NAME_RULE}.`);
  return name;
}

export function parser<T>(schema: z.ZodType<T>, expected: string): Parser<T> {
  return (text) => {
    const { data, error } = schema.safeParse(text);
    if (error) throw new InvalidArgumentError(`It must be ${expected}.`);
    return data;
  };
}

export const matching = (shape: RegExp, expected: string): Parser<string> =>
  parser(z.string().trim().regex(shape), expected);

export const wholeNumberUpTo = (limit: number): Parser<number> =>
  parser(z.coerce.number().int().min(1).max(limit), `a whole number from 1 to ${limit}`);

/** For a flag that may be given several times. */
export function repeated<T>(parse: Parser<T>): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export const repeatable = repeated(String);

export const portNumber = parser(z.coerce.number().int().min(1).max(65_535), "a port, from 1 to 65535");

export const httpMethod = matching(/^[a-z]+$/i, "a method such as POST");

export function requestUrl(text: string): string {
  const url = URL.parse(/^\s*[a-z]+:\/\//i.test(text) ? text : `http://${text.trim()}`);
  if (!url || !/^https?:$/.test(url.protocol) || text.trim().startsWith("/")) {
    throw new InvalidArgumentError("It must be an http or https URL, with a host.");
  }
  // The URL's user name and password are dropped: they do not affect routing, and would reach the function's payload.
  return `${url.origin}${url.pathname}${url.search}`;
}

/** A header that is repeated counts as its values, joined by commas. */
export function addHeader(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, typed, value = ""] = /^\s*([-\w.]+)\s*:(.*)$/s.exec(text) ?? [];
  if (!typed) throw new InvalidArgumentError('It must be like "X-Canary: always".');
  const name = typed.toLowerCase();
  return { ...earlier, [name]: Object.hasOwn(earlier, name) ? `${earlier[name]},${value.trim()}` : value.trim() };
}
