// The Caddy routes that find a request's row in the files that names.ts describes.
//
// Caddy takes any error for a missing file, and a link can be swapped between two of its look-ups. So a miss in
// reading an entry never leads to another row: it starts the look-up again. Only a `stat` chooses between folders, and
// only inside a table that cannot change.
import { join } from "node:path";
import { dispatch } from "../../../shared/caddy/routes/dispatch.ts";
import {
  always,
  type CaddyRoute,
  equals,
  type Handler,
  type Matcher,
  matches,
  not,
  setEdited,
  setVars,
  subroute,
  UNAVAILABLE,
  when,
} from "../../../shared/caddy/routes/json.ts";
import { COLUMNS, captureMark, HOST, ROW_COLUMNS, selectRow } from "../../../shared/caddy/routes/row.ts";
import { withoutLookAhead } from "../../../shared/model/look-ahead.ts";
import { LONGEST_START, LOOKUP } from "../../../shared/protocol/hosts.ts";
import { PODS_LINK } from "../../../shared/protocol/pods.ts";
import { throughExpiringLink } from "../pods/expiring-links.ts";
import { allHold } from "./conditions.ts";
import { type HostChoice, portChoice, usualChoice } from "./host-choice.ts";
import * as names from "./names.ts";

const [FIND, FOLLOW] = [`${names.OWN_ROUTES}find`, `${names.OWN_ROUTES}follow`];
/** A look-up starts again at most this often. Then the answer is 503. */
const TRIES = 8;

const FOUND = "{http.matchers.file.relative}";
const variable = (name: string): string => `{http.vars.${name}}`;
const [ENTRY, FOLDER, KEY, UNREAD, SUBJECT] = ["entry", "folder", "key", "unread", "subject"].map(variable) as Five;
const [TABLE, QUESTION, ASK, LENGTH, EXPRESSION] = [1, 2, 3, 4, 5].map((n) => `{http.regexp.ask.${n}}`) as Five;
const PIECE = "{http.regexp.ask.6}";
const HEAD = variable(LOOKUP.headVariable);
/** The key of the path's first segment, if it needs no escaping and the path no resolving. Otherwise it is empty. */
const SHORTCUT = variable("shortcut");
type Five = [string, string, string, string, string];

export interface Lookup {
  routes: CaddyRoute[];
  namedRoutes: Record<string, CaddyRoute>;
}

/** `expressions` are by id. Only rows on a further port can have conditions. */
export function lookupRoutes(
  runDirectory: string,
  expressions: [id: string, expression: string][],
  isFurtherPort = false,
): Lookup {
  const files = new Files(runDirectory);
  const startOf = (host: string): string => `${names.hostFolder(host)}/${names.START}`;
  const choice = (isFurtherPort ? portChoice : usualChoice)((...hosts) => files.choose(...hosts.map(startOf)));
  const namedRoutes = {
    ...choice.namedRoutes,
    [FIND]: always(subroute(findHost(files, choice))),
    [FOLLOW]: always(subroute(followEntry(files, isFurtherPort ? portAnswers() : answers(expressions)))),
  };
  return { routes: [...readHost(), ...firstTry(files, choice)], namedRoutes };
}

class Files {
  readonly #runDirectory: string;

  constructor(runDirectory: string) {
    this.#runDirectory = runDirectory;
  }

  /**
   * Finds the first pattern that has a file. The last gets no `stat`, which a row's rename could make fail. If none has
   * one, later releases of Caddy match all the same, with the last pattern as the file's name.
   */
  first(...patterns: string[]): Matcher {
    const try_files = patterns.map(throughExpiringLink);
    return { file: { root: this.#runDirectory, try_files, try_policy: "first_exist_fallback" } };
  }

  /** Sets `FOLDER` to the first of these that exists. This needs no file descriptor, so it cannot run out of those. */
  choose(...folders: string[]): CaddyRoute[] {
    const file = { root: join(this.#runDirectory, names.ROUTES_LINK), try_files: folders.map((one) => `/${one}/`) };
    return [always(setVars({ folder: "/nowhere/" })), when({ file }, setVars({ folder: FOUND }))];
  }

  /** Sets `ENTRY` to the path of the file in `FOLDER`. */
  read(): CaddyRoute[] {
    const pattern = `/${names.ROUTES_LINK}${FOLDER}*`;
    return [
      always(setVars({ entry: "" })),
      when(this.first(`/${PODS_LINK}${pattern}`, pattern), setVars({ entry: FOUND })),
    ];
  }
}

/** Sets a variable to a text after these replacements. A replacement is a pair, or an edit in Caddy's form. */
function edit(name: string, text: string, edits: ([string, string] | object)[]): Handler[] {
  const all = edits.map((one) => (Array.isArray(one) ? { search: one[0], replace: one[1] } : one));
  return setEdited(name, text, all);
}

/** Sets `HOST`, and sets the variable `own` to it if it is safe to look up. */
function readHost(): CaddyRoute[] {
  const given = "{http.request.host}";
  const isSafe = (host: string): Matcher => matches(host, `^${names.HOST_NAME}$`);
  return [
    always(setVars({ host: given, own: given, shortcut: "" })),
    when(
      not(isSafe(HOST)),
      ...edit("host", given, [...names.TO_LOWER_CASE, { search_regexp: "\\.$" }]),
      setVars({ own: "" }),
      subroute([when(isSafe(HOST), setVars({ own: HOST }))]),
    ),
  ];
}

/** Most requests find a whole row, with its pods, at the answer for their first segment or at their table's start. */
function firstTry(files: Files, { own }: HostChoice): CaddyRoute[] {
  const plain = `[^/${names.ESCAPED.map((one) => `\\x${Buffer.from(one).toString("hex")}`).join("")}]*`;
  const segment = { path_regexp: { name: "segment", pattern: `^/(${plain})(?:/|$)` }, ...equals(HEAD, "") };
  const table = `/${PODS_LINK}/${names.ROUTES_LINK}/${names.hostFolder(own)}`;
  const isWholeRow = matches(FOUND, `^(?:/[^/]*){5}/${names.ROW_MARK}${COLUMNS}$`, "row");
  const isQuestion = matches(FOUND, `^(?:/[^/]*){4}/${names.START}/${names.QUESTION_MARK},(\\w+),`, "start");
  // The start has named the table, which cannot change. So now a missing answer means that the segment has none.
  const question = `tables/{http.regexp.start.1}/${names.FIRST_SEGMENT}`;
  const otherSegments = [
    ...files.choose(`${question}=${SHORTCUT}`, question),
    when(files.first(`/${PODS_LINK}/${names.ROUTES_LINK}${FOLDER}*`)),
  ];
  const stepByStep = [
    always(CUT, setVars({ entry: FOUND, tries: "", pieces: "" })),
    ...readPath(),
    when(matches(ENTRY, `^(?:/[^/]*){4}/${names.FIRST_SEGMENT}=`), ...startReading("{http.regexp.path.1}")),
    always({ handler: "invoke", name: FOLLOW }),
  ];
  const goOn = [
    when({ ...isQuestion, ...not(equals(SHORTCUT, "")) }, subroute(otherSegments)),
    when(not(isWholeRow), subroute(stepByStep)),
  ];
  return [
    when(segment, setVars({ shortcut: `${names.SLASH}{http.regexp.segment.1}` })),
    when(files.first(`${table}/${names.FIRST_SEGMENT}=${SHORTCUT}/*`, `${table}/${names.START}/*`)),
    when(not(isWholeRow), subroute(goOn)),
  ];
}

/** Makes the decoded, clean path the subject of the questions. */
function readPath(): CaddyRoute[] {
  const path = "{http.regexp.path.0}";
  const split = { path_regexp: { name: "path", pattern: "(?s)^(?:/[^/]*)?(.*)$" } };
  return [when(split, setVars({ subject: path }), ...startReading(path))];
}

function startReading(text: string): Handler[] {
  return [...edit("unread", text, names.PATH_TO_KEY), setVars({ unread: UNREAD + names.END })];
}

/** Reads the start of the table for the request's host, or else for its wildcard, or else for any host. */
function findHost(files: Files, { prepare, choose }: HostChoice): CaddyRoute[] {
  return [
    when(equals(variable("tries"), "x".repeat(TRIES)), ...(UNAVAILABLE.handle ?? [])),
    always(setVars({ tries: `${variable("tries")}x`, pieces: "" })),
    ...prepare,
    ...readPath(),
    ...choose,
    ...files.read(),
    // One change can add a host and take its guard out of the wildcard. So the wildcard's table counts only if the host
    // is still missing between two readings of that table. Its start names it, and no name is used twice.
    always(setVars({ first: ENTRY })),
    ...choose,
    ...files.read(),
    when(not(equals(ENTRY, variable("first"))), setVars({ entry: "" })),
    always({ handler: "invoke", name: FOLLOW }),
  ];
}

/** Acts on `ENTRY`. It invokes a route only as its last step, since Caddy runs what follows an `invoke` as well. */
function followEntry(files: Files, byQuestion: Record<string, CaddyRoute[]>): CaddyRoute[] {
  const isQuestion = matches(
    ENTRY,
    `(?s)^.*/${names.QUESTION_MARK},(\\w+),(\\w+),(\\w+),(\\d*),(\\w*),([^/]*)$`,
    "ask",
  );
  const step = [
    always(setVars({ key: "", left: UNREAD, next: FOLLOW })),
    ...Object.entries(byQuestion).map(([ask, routes]) => when(equals(ASK, ask), subroute(routes))),
    ...files.choose(`tables/${TABLE}/${QUESTION}=${KEY}`, `tables/${TABLE}/${QUESTION}`),
    when(matches(FOLDER, "="), setVars({ unread: variable("left") })),
    ...files.read(),
  ];
  return [
    always(setVars({ next: FIND })),
    when(matches(ENTRY, `(?s)^.*/${names.ROW_MARK}([^/]*)$`, "entry"), subroute(readRow())),
    when(isQuestion, subroute(step)),
    ...[FOLLOW, FIND].map((name) => when(equals(variable("next"), name), { handler: "invoke", name })),
  ];
}

/** Defines two placeholders: the first `LENGTH` characters of the variable `cut`, and the others. */
const CUT: Handler = {
  handler: "map",
  source: `${LENGTH} ${variable("cut")}`,
  destinations: ["{sidecar.taken}", "{sidecar.left}"],
  mappings: Array.from({ length: LONGEST_START + 1 }, (_, length) => ({
    input_regexp: `(?s)^${length} (.{${length}})(.*)$`,
    outputs: ["$1", "$2"],
  })),
  defaults: ["", ""],
};

/** For each kind of question, the routes that set `KEY`, and set `left` to what is unread after it. See decisions.ts. */
function answers(expressions: [string, string][]): Record<string, CaddyRoute[]> {
  const segment = matches(UNREAD, "(?s)^(\\|[^|$]*|\\$)(.*)$", "cut");
  const text = always(setVars({ cut: UNREAD }), setVars({ key: "{sidecar.taken}", left: "{sidecar.left}" }));
  const tests = expressions.map(([id, expression]): [string, object[]] => [
    id,
    [always(setVars({ key: "no" })), when(matcherOf(expression), setVars({ key: "yes" }))],
  ]);
  const head = "{http.regexp.head.1}";
  return {
    segment: [when(segment, setVars({ key: "{http.regexp.cut.1}", left: "{http.regexp.cut.2}" }))],
    text: [text],
    anyCase: [text, always(...edit("key", KEY, names.FOLD_CASE))],
    expression: [
      always(setVars({ cut: SUBJECT })),
      ...dispatch(EXPRESSION, tests),
      // An expression that Caddy has not loaded must not count as one that does not match.
      when(equals(KEY, ""), ...(UNAVAILABLE.handle ?? [])),
    ],
    piece: [always(setVars({ pieces: variable("pieces") + PIECE }))],
    odd: [when(not(equals(HEAD, "")), setVars({ key: "yes" }))],
    head: [when(matches(HEAD, "(?s)^=(.*)$", "head"), setVars({ subject: head }), ...startReading(head))],
    path: readPath(),
    // No folder follows this question, so the look-up starts again.
    resolve: [always({ handler: "invoke", name: LOOKUP.resolveRoute }, setVars({ [LOOKUP.headVariable]: "" }))],
  };
}

/** A further port's rows have conditions, and neither expressions nor boundaries. */
function portAnswers(): Record<string, CaddyRoute[]> {
  const { anyCase, expression, odd, head, resolve, ...common } = answers([]);
  const holds = [
    always(setVars({ conditions: variable("pieces") + PIECE }), setVars({ pieces: "" })),
    when(allHold("conditions"), setVars({ key: "yes" })),
  ];
  return { ...common, holds };
}

/** Tests what follows the path's literal start, and sets the captures. */
function matcherOf(expression: string): Matcher {
  const { pattern, exclusions } = withoutLookAhead(expression);
  const starts = (plain: string, name: string): Matcher => matches("{sidecar.left}", `^(?is:${plain})`, name);
  return { ...starts(pattern, "capture"), ...(exclusions.length > 0 && not(starts(exclusions.join("|"), "excluded"))) };
}

/** Puts the row together, with its slashes and the path's captures, and sets its columns. */
function readRow(): CaddyRoute[] {
  const captures = Array.from({ length: 9 }, (_, n) => [captureMark(n + 1), `{http.regexp.capture.${n + 1}}`]);
  const text = `${variable("pieces")}{http.regexp.entry.1}`;
  const withoutPods = { search_regexp: `^((?:[^ ]* ){${ROW_COLUMNS.indexOf("pods")}})[^ ]*`, replace: "$1" };
  return [
    always(...edit("row", text, [[names.SLASH_IN_ROW, "/"], ...captures]), setVars({ next: "" })),
    // The pods that a row lists are current only for as long as the pods' link leads to it.
    when(not(matches(ENTRY, `^/${PODS_LINK}`)), ...edit("row", variable("row"), [withoutPods])),
    when(selectRow("main")),
  ];
}
