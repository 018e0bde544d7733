// Checks a host's entry in a published config, before anything of it becomes a file's name.
import { type Columns, formatRow, parseRow, ROW_COLUMNS } from "../../../shared/caddy/routes/row.ts";
import { type HostEntry, ID_DIGITS, LONGEST_START, type Parts, type PathTest } from "../../../shared/protocol/hosts.ts";
import { QUEUE } from "../../../shared/protocol/limits.ts";
import { notAllowed } from "../config/allowed-modules.ts";
import { HOST_NAME } from "./names.ts";

const FIELDS = ["rows", "boundaries", "parts", "backends", "secretUses", "limiterQueues", "certificate", "clientAuth"];
const TEST_FIELDS = ["type", "path", "expression"];
const LONGEST_PATH = 16_384;
const LONGEST_ROW = 65_536;

const HOST = new RegExp(`^(?=.{0,253}$)(?:(?:\\*\\.)?${HOST_NAME})?$`);
const ID = new RegExp(`^[\\da-f]{${ID_DIGITS}}$`);
const NAME = /^[-\w.]{0,253}$/;
const ADDRESS = /^(?:[\w.-]{1,300}|\[[\da-f:.]+\]):\d{1,5}$/i;

const COLUMN_FORMS: Record<keyof Columns, (text: string) => boolean> = {
  profile: (text) => ID.test(text),
  insecure: (text) => ["", "http"].includes(text),
  address: (text) => !text || ADDRESS.test(text),
  namespace: (text) => NAME.test(text),
  ingress: (text) => NAME.test(text),
  service: (text) => NAME.test(text),
  reserved: (text) => ["", "paths"].includes(text),
  via: (text) => ["", "direct", "named", "missing"].includes(text),
  h2c: (text) => ["", "h2c"].includes(text),
  backend: (text) => !text || ID.test(text),
  pods: (text) => !text,
};

/** Throws if the entry has anything unknown, such as a newer release's guard. `common` are the structure's parts. */
export function checkEntry(host: string, entry: HostEntry, common: Parts): void {
  const refuse = (what: string): never => {
    throw notAllowed(`for host ${JSON.stringify(host.slice(0, 100))} ${what}`);
  };
  const checkFields = (object: object, known: string[]): void => {
    const stray = Object.keys(object).find((field) => !known.includes(field));
    if (stray !== undefined) refuse(`the field "${stray}"`);
  };
  const hasPart = (id: string, kind: string): boolean => ID.test(id) && kind in (entry.parts?.[id] ?? common[id] ?? {});
  const checkTest = ({ type, path, expression }: PathTest): void => {
    if (typeof path !== "string" || path.length > LONGEST_PATH || !path.isWellFormed())
      refuse("a path that is no text");
    const isAnyCase = type === "anyCase" && path.length <= LONGEST_START && /^[-a-z\d_/~:@=,]*$/.test(path);
    if (!isAnyCase && (expression !== undefined || !["exact", "prefix", "text"].includes(type)))
      refuse(`a test of the type ${JSON.stringify(type)} for the path ${JSON.stringify(path)}`);
    if (expression !== undefined && !hasPart(expression, "expression")) refuse("an expression that is not published");
  };
  const checkColumns = (columns: Columns): void => {
    const invalid = ROW_COLUMNS.find((name) => !COLUMN_FORMS[name](columns[name]));
    if (invalid) refuse(`a row with an invalid "${invalid}"`);
    if (columns.backend && !entry.backends?.[columns.backend]) refuse("a backend that is not published");
  };
  const checkText = (text: string): void => {
    const row = parseRow(text);
    if (text.length > LONGEST_ROW || formatRow(row) !== text) refuse("a row that does not have a row's form");
    for (const columns of [row.main, row.second, row.error]) if (columns) checkColumns(columns);
    if (!hasPart(row.main.profile, "profile")) refuse("a profile that is not published");
    // biome-ignore lint/suspicious/noControlCharactersInRegex: a capture's mark starts with one.
    const isText = (value: string): boolean => value.isWellFormed() && /^(?:\x02\/\/[1-9]|\P{Cc}*)$/u.test(value);
    if (!row.values.every(isText)) refuse("a row with a control character");
  };

  checkFields(entry, FIELDS);
  if (entry.rows && !HOST.test(host)) refuse("rows, although that is no host's name");
  for (const row of entry.rows ?? []) {
    checkFields(row, [...TEST_FIELDS, "text"]);
    checkTest(row);
    checkText(row.text);
  }
  for (const test of entry.boundaries ?? []) {
    checkFields(test, TEST_FIELDS);
    checkTest(test);
  }
  for (const [key, { namespace, service, port, portName, address }] of Object.entries(entry.backends ?? {})) {
    const names = [namespace, service, portName].every((name) => typeof name === "string" && NAME.test(name));
    if (!ID.test(key) || !names || !Number.isInteger(port) || !ADDRESS.test(address)) refuse(`the backend "${key}"`);
  }
  for (const { use, secret, ingress } of entry.secretUses ?? []) {
    if (!["basic-auth", "backend-tls"].includes(use) || !secret?.name || !ingress?.name) refuse("a use of a Secret");
  }
  if (!(entry.limiterQueues ?? []).every(isQueue)) refuse("a queue of the limiter that has no valid name");
}

function isQueue(name: unknown): boolean {
  return typeof name === "string" && QUEUE.test(name);
}
