// Writes one host's rows as a table: see names.ts.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { formatRow, NO_COLUMNS, parseRow } from "../../../shared/caddy/routes/row.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { type Decision, decisionsFor, type Question } from "./decisions.ts";
import { FIRST_SEGMENT, QUESTION_MARK, ROW_MARK, SLASH_IN_ROW, START } from "./names.ts";

const NAME_BYTES = 255;
/** A piece of a long row leaves this much of a name for the question that carries it. */
const PIECE_BYTES = NAME_BYTES - 48;
/** Entries written before the event loop gets a turn. */
const BATCH = 100;

const NO_ROUTE = formatRow({ main: NO_COLUMNS, values: [] });

/** The file of a row that can list its backend's pods. */
export class RowFile {
  readonly #folder: string;
  readonly #text: string;
  #pods: string | undefined;

  constructor(folder: string, text: string, pods: string | undefined) {
    this.#folder = folder;
    this.#text = text;
    this.#pods = pods;
    writeEntry(folder, this.#name);
  }

  /** A rename is atomic, so a request finds either the old pods or the new ones. */
  list(pods: string | undefined): void {
    const before = this.#name;
    this.#pods = pods;
    if (this.#name !== before) renameSync(`${this.#folder}/${before}`, `${this.#folder}/${this.#name}`);
  }

  /** If the pods do not fit, Caddy looks them up apart. */
  get #name(): string {
    const row = parseRow(this.#text);
    const listing = rowName(formatRow({ ...row, main: { ...row.main, pods: this.#pods ?? "" } }));
    return fits(listing) ? listing : rowName(this.#text);
  }
}

/** Makes the file for a row that carries the state of `backend`. */
export type ListPods = (backend: string, make: (pods: string | undefined) => RowFile) => void;

/** With `isWide`, other hosts fall through to the table. Its start is then always a question, which names the table. */
export async function writeTable(
  directory: string,
  entry: HostEntry,
  isWide: boolean,
  listPods: ListPods,
): Promise<void> {
  const { start, root } = decisionsFor(entry.rows ?? [], entry.boundaries ?? [], NO_ROUTE);
  const table = basename(directory);
  const questions = new Map<Question, string>();
  const due: [folder: string, Decision][] = [
    [START, isWide && typeof start === "string" ? { ask: "path", otherwise: start } : start],
  ];
  let count = 0;

  /** A text that is too long for one name is written in pieces, each of which leads to the next. Returns the last. */
  const writePieces = (first: string, text: string, room: number): [folder: string, rest: string] => {
    let [folder, rest] = [first, text.replaceAll("/", SLASH_IN_ROW)];
    while (Buffer.byteLength(rest) > room) {
      const { read } = new TextEncoder().encodeInto(rest, new Uint8Array(PIECE_BYTES));
      writeEntry(folder, [QUESTION_MARK, table, count, "piece", "", "", rest.slice(0, read)].join());
      [folder, rest] = [`${directory}/${count++}`, rest.slice(read)];
    }
    return [folder, rest];
  };

  const writeQuestion = (first: string, question: Question): void => {
    const { ask, length = "", expression = "", text = "", cases = [], otherwise } = question;
    if (!questions.has(question)) {
      const name = question === root && ask === "segment" ? FIRST_SEGMENT : String(count++);
      questions.set(question, name);
      for (const [key, decision] of cases) due.push([`${name}=${key}`, decision]);
      if (otherwise !== undefined) due.push([name, otherwise]);
    }
    const [folder, rest] = writePieces(first, text, PIECE_BYTES);
    writeEntry(folder, [QUESTION_MARK, table, questions.get(question), ask, length, expression, rest].join());
  };

  const writeRow = (first: string, text: string): void => {
    const { backend } = parseRow(text).main;
    if (backend && fits(rowName(text))) {
      listPods(backend, (pods) => new RowFile(first, text, pods));
      return;
    }
    const [folder, rest] = writePieces(first, text, NAME_BYTES - ROW_MARK.length);
    writeEntry(folder, ROW_MARK + rest);
  };

  mkdirSync(directory);
  for (const [index, [name, decision]] of due.entries()) {
    if (typeof decision === "string") writeRow(`${directory}/${name}`, decision);
    else writeQuestion(`${directory}/${name}`, decision);
    if (index % BATCH === BATCH - 1) await nextTurn();
  }
}

function rowName(text: string): string {
  return ROW_MARK + text.replaceAll("/", SLASH_IN_ROW);
}

function fits(name: string): boolean {
  return Buffer.byteLength(name) <= NAME_BYTES;
}

function writeEntry(folder: string, name: string): void {
  mkdirSync(folder);
  writeFileSync(`${folder}/${name}`, "");
}
