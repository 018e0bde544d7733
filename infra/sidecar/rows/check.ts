// Checks a host's entry in a published config, before anything of it becomes a file's name.
import { type Columns, formatRow, parseRow, ROW_COLUMNS } from "../../../shared/caddy/routes/row.ts";
import {
  type HostEntry,
  ID_DIGITS,
  LONGEST_START,
  type Parts,
  type PathTest,
  type Row,
  type RowCondition,
  SHARE_DIGITS,
} from "../../../shared/protocol/hosts.ts";
import { QUEUE } from "../../../shared/protocol/limits.ts";
import { parseScopedKey } from "../../../shared/protocol/ports.ts";
import { notAllowed } from "../config/allowed-modules.ts";
import { portFault } from "../ports/check.ts";
import { ENTRY_HOST } from "./names.ts";

const FIELDS = [
  "rows",
  "boundaries",
  "parts",
  "backends",
  "secretUses",
  "limiterQueues",
  "certificate",
  "clientAuth",
  "port",
];
const TEST_FIELDS = ["type", "path", "expression"];
const LONGEST_PATH = 16_384;
const LONGEST_ROW = 65_536;

const ID = new RegExp(`^[\\da-f]{${ID_DIGITS}}$`);
const SHARE = new RegExp(`^[\\da-f]{${SHARE_DIGITS}}$`);
const NAME = /^[-\w.]{0,253}$/;
const ADDRESS = /^(?:[\w.-]{1,300}|\[[\da-f:.]+\]):\d{1,5}$/i;

const COLUMN_FORMS: Record<keyof Columns, (text: string) => boolean> = {
  profile: (text) => ID.test(text),
  insecure: (text) => ["", "http"].includes(text),
  address: (text) => !text || ADDRESS.test(text),
  namespace: (text) => NAME.test(text),
  ingress: (text) => NAME.test(text.replace(/^\w{1,63}:/, "")),
  service: (text) => NAME.test(text),
  reserved: (text) => ["", "paths"].includes(text),
  via: (text) => ["", "direct", "named", "missing"].includes(text),
  h2c: (text) => ["", "h2c"].includes(text),
  backend: (text) => !text || ID.test(text),
  pods: (text) => !text,
};

/** Throws if the entry has anything unknown, such as a newer release's guard. `common` are the structure's parts. */
export function checkEntry(host: string, entry: HostEntry, common: Parts): void {
  const { host: name, podPort } = parseScopedKey(host);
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
    if (!hasPart(row.main.profile, podPort ? "portProfile" : "profile")) refuse("a profile that is not published");
    // biome-ignore lint/suspicious/noControlCharactersInRegex: a capture's mark starts with one.
    const isText = (value: string): boolean => value.isWellFormed() && /^(?:\x02\/\/[1-9]|\P{Cc}*)$/u.test(value);
    if (!row.values.every(isText)) refuse("a row with a control character");
  };
  const checkRow = (row: Row): void => {
    const { conditions, shares = [] } = row;
    checkFields(row, podPort ? ["type", "path", "text", "conditions", "shares"] : [...TEST_FIELDS, "text"]);
    checkTest(row);
    for (const { text } of [row, ...shares]) checkText(text);
    if (conditions && !(conditions.length > 0 && conditions.every(isCondition))) refuse("an unknown condition");
    if (shares.some(({ from }) => !SHARE.test(from))) refuse("a share that has no valid start");
  };

  checkFields(entry, FIELDS);
  if (entry.rows && !ENTRY_HOST.test(name)) refuse("rows, although that is no host's name");
  for (const row of entry.rows ?? []) checkRow(row);
  for (const test of entry.boundaries ?? []) {
    checkFields(test, TEST_FIELDS);
    checkTest(test);
  }
  const fault = referenceFault(entry) ?? (entry.port && portFault(host, entry.port));
  if (fault) refuse(fault);
}

/** What is not allowed among the Services, Secrets and queues that the entry names, if anything. */
function referenceFault({ backends = {}, secretUses = [], limiterQueues = [] }: HostEntry): string | undefined {
  for (const [key, { namespace, service, port, portName, address }] of Object.entries(backends)) {
    const names = [namespace, service, portName].every((name) => typeof name === "string" && NAME.test(name));
    if (!ID.test(key) || !names || !Number.isInteger(port) || !ADDRESS.test(address)) return `the backend "${key}"`;
  }
  for (const { use, secret, ingress } of secretUses) {
    if (!["basic-auth", "backend-tls"].includes(use) || !secret?.name || !ingress?.name) return "a use of a Secret";
  }
  return limiterQueues.every(isQueue) ? undefined : "a queue of the limiter that has no valid name";
}

function isQueue(name: unknown): boolean {
  return typeof name === "string" && QUEUE.test(name);
}

function isCondition({ in: part, name, ...comparison }: RowCondition): boolean {
  const isText = (text: unknown): boolean =>
    typeof text === "string" && text.length <= LONGEST_ROW && text.isWellFormed() && !/\p{Cc}/u.test(text);
  const isKnown =
    ["method", "header", "query", "path"].includes(part) && /^(equals|pattern)$/.test(Object.keys(comparison).join());
  return isKnown && [name, ...Object.values(comparison)].every(isText);
}
