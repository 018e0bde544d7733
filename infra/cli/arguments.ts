// Parsers for the values of flags and arguments.
import { InvalidArgumentError } from "commander";
import * as z from "zod";
import { DIGEST_START } from "../../shared/protocol/config-request.ts";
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

export const digestStart = parser(
  z.string().trim().toLowerCase().regex(DIGEST_START),
  "a config's digest, or at least its first six digits",
);

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A time in the past, such as `90s`, `1h30m` or `2030-01-31T09:00Z`, as milliseconds since 1970. */
export function pastTime(typed: string): number {
  const text = typed.trim();
  if (/^(\d{1,6}\s*[smhd]\s*)+$/i.test(text)) {
    const parts = text.toLowerCase().matchAll(/(\d+)\s*([smhd])/g);
    const length = parts.reduce((sum, [, n, unit]) => sum + Number(n) * UNIT_MS[unit as keyof typeof UNIT_MS], 0);
    return Math.max(0, Date.now() - length);
  }
  const [, day, clock = "00:00", zone = "Z"] =
    /^(\S{10})(?:[T ]([\d:.]+)\s*(Z|[+-][\d:]+)?)?$/.exec(text.toUpperCase()) ?? [];
  // Date.parse takes the 31st of any month.
  const time = z.iso.date().safeParse(day).success ? Date.parse(`${day}T${clock}${zone}`) : Number.NaN;
  if (time >= 0) return time;
  throw new InvalidArgumentError("It must be an age such as 15m, 2h or 1d, or a time such as 2030-01-31T09:00Z.");
}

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
