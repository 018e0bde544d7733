import { stripVTControlCharacters, styleText } from "node:util";
import { stringify } from "yaml";

type Style = Parameters<typeof styleText>[0];

/** `styleText` leaves the text plain unless the stream is a terminal, and honours NO_COLOR and FORCE_COLOR. */
function painter(style: Style, stream: NodeJS.WriteStream = process.stdout): (text: string) => string {
  return (text) => styleText(style, stripVTControlCharacters(text), { stream });
}

export const bold = painter("bold");
export const dim = painter("dim");
export const green = painter("green");
export const red = painter("red");
export const yellow = painter("yellow");
/** Red, for standard error. */
export const alarming = painter("red", process.stderr);

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

export function printLines(lines: string[]): void {
  process.stdout.write(`${escapeControls(lines.join("\n"), process.stdout)}\n`);
}

/** Notes and progress go to standard error, so that they never mix with a result. */
export function note(text: string): void {
  process.stderr.write(`${escapeControls(text, process.stderr)}\n`);
}

/** Prints only on a terminal, so that scripts and CI logs do not get it. */
export function progress(text: string): void {
  if (process.stderr.isTTY) note(dim(text));
}

/** Escapes control characters other than colours, so that text from manifests and logs cannot control the terminal. */
function escapeControls(text: string, stream: NodeJS.WriteStream): string {
  const coloured = styleText("bold", "x", { stream }) !== "x";
  const escaped = (it: string): string => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}${it.slice(1)}`;
  return text.replace(/[^\P{Cc}\n\t](\[\d+m)?/gu, (control, colour) =>
    coloured && colour && control.startsWith("\u001b") ? control : escaped(control),
  );
}

/** CloudFormation and Helm read YAML 1.1, where a bare date or `no` is not text. CloudFormation takes no aliases. */
export function toYaml(value: object): string {
  return stringify(value, { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 }).trimEnd();
}

/** Aligns rows in columns. */
export function table(rows: string[][]): string[] {
  const width = (cell = ""): number => stripVTControlCharacters(cell).length;
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.slice(0, -1).entries())
      widths[column] = Math.max(widths[column] ?? 0, width(cell));
  }
  const padded = (cell: string, column: number): string =>
    cell + " ".repeat(Math.max(0, (widths[column] ?? 0) - width(cell)));
  return rows.map((row) => row.map(padded).join("  ").trimEnd());
}

export function indent(lines: string[], depth = 1): string[] {
  return lines.flatMap((line) => line.split("\n")).map((line) => line && "  ".repeat(depth) + line);
}

/** Puts each label beside the first of its lines, and leaves out a label that has no lines. */
export function sections(parts: Record<string, string[]>): string[] {
  const rows = Object.entries(parts).flatMap(([label, lines]) =>
    lines.flatMap((line) => line.split("\n")).map((line, index) => [index === 0 ? dim(label) : "", line]),
  );
  return indent(table(rows));
}

/** Joins the non-empty blocks, with an empty line between them. */
export function blocks(parts: string[][]): string[] {
  return parts.filter((lines) => lines.length > 0).flatMap((lines, index) => (index === 0 ? lines : ["", ...lines]));
}
