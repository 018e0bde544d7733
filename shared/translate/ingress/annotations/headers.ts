// Parsers for annotations that list headers, or that name a ConfigMap of them.
import type { LocalName } from "../../../model/filters.ts";
import type { HeaderEdit } from "../../../model/headers.ts";
import type { Template } from "../../../model/template.ts";
import { HEADER_LIMITS } from "../../../options/header-edits.ts";
import { editableHeaderFault } from "../../../options/headers.ts";
import { type Salvage, validItems } from "./salvage.ts";
import { withKnownVariables } from "./templates.ts";
import { InvalidValue, invalid, itemsOf, localName, type Parser } from "./values.ts";

/** The ConfigMap's `edits` are filled in once it has been read: see config-maps.ts. */
export const headerMap: Parser<LocalName & { edits?: HeaderEdit[] }> = (text) => localName(text);

/** No message quotes the value, which may be a token. */
export function headerEdit(action: "set" | "add", name: string, text: string, parse: Parser<Template>): HeaderEdit {
  const fault = editableHeaderFault(name);
  if (fault) invalid(name, fault);
  const value = text.trim();
  if (/[^\P{Cc}\t]/u.test(value))
    throw new InvalidValue(`the value of ${name} has a line break or a control character`);
  return { action, name, value: value ? parse(value) : [] };
}

export function isWithinLimits(texts: string[]): boolean {
  return texts.length <= HEADER_LIMITS.count && texts.join("").length <= HEADER_LIMITS.characters;
}

export const OVER_LIMITS = `more than ${HEADER_LIMITS.count} headers or ${HEADER_LIMITS.characters} characters`;

function limited(texts: string[]): string[] {
  if (!isWithinLimits(texts)) throw new InvalidValue(`it has ${OVER_LIMITS}`);
  return texts;
}

/** Blank lines and comments are skipped. An indented line continues the one before it. */
function linesOf(text: string): string[] {
  const lines = text.split(/\r?\n/).filter((line) => !/^\s*(#|$)/.test(line));
  const starts = (line: string): boolean => /^(\S|\s+[-\w.]+:(\s|$))/.test(line);
  const marked = lines.map((line) => (starts(line) ? "\n" : " ") + line.trim());
  return marked.join("").split("\n").filter(Boolean);
}

function headerLine(action: "set" | "add"): Parser<HeaderEdit> {
  return (line) => {
    const colon = line.indexOf(":");
    if (colon < 0) throw new InvalidValue('a line is not of the form "Name: value"');
    return headerEdit(action, line.slice(0, colon).trim(), line.slice(colon + 1), withKnownVariables);
  };
}

/** A `Name: value` on each line. */
export function headerLines(action: "set" | "add"): Parser<HeaderEdit[]> {
  return (text) => limited(linesOf(text)).map(headerLine(action));
}

export function validLines(action: "set" | "add"): (text: string) => Salvage<HeaderEdit[]> {
  return validItems(headerLine(action), (text) => linesOf(text).slice(0, HEADER_LIMITS.count));
}

export const removal: Parser<HeaderEdit> = (name) => {
  const fault = editableHeaderFault(name, true);
  return fault ? invalid(name, fault) : { action: "remove", name };
};

export const removals: Parser<HeaderEdit[]> = (text) => limited(itemsOf(text)).map(removal);

/** Charts often leave a value empty, which for a list of headers cannot be a mistake that lets anyone in. */
export function isEmpty(text: string): boolean {
  return text === "";
}
