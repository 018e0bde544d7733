// Changes to the headers of a request or an answer. Each is a line of a value: `set NAME TEXT`, `add NAME TEXT` or
// `remove NAME `.
import { type HeaderChanges, MOST_RESPONSE_CHANGES } from "../../model/listener-routes.ts";
import { canonicalHeader, editableHeaderFault } from "../../options/headers.ts";
import { FINAL_STATUSES } from "../routes/interim.ts";
import {
  always,
  type CaddyRoute,
  equals,
  matches,
  not,
  requestHeaders,
  setVars,
  subroute,
  when,
} from "../routes/json.ts";
import { noteRemovals } from "./forwarding.ts";
import { oneLine, textOf, withValue } from "./values.ts";

export function linesOf(all: HeaderChanges[]): string[] {
  const line = (action: string, name: string, value = ""): string[] =>
    editableHeaderFault(name) ? [] : [`${action} ${canonicalHeader(name)} ${oneLine(value)}\n`];
  return all.flatMap(({ remove = [], set = [], add = [] }) => [
    ...remove.flatMap((name) => line("remove", name)),
    ...set.flatMap(({ name, value }) => line("set", name, value)),
    ...add.flatMap(({ name, value }) => line("add", name, value)),
  ]);
}

/** Its groups are the name to remove, to set or to add, the text, and the further lines. */
const FIRST_LINE = "(?s)^(?:remove (\\S+)|set (\\S+)|add (\\S+)) ([^\\n]*)\\n(.*)$";

/** The operations for the line that the matcher of this name has read. Two get the empty name, which is then deleted. */
function operationsOf(matcher: string): object {
  const group = (number: number): string => `{http.regexp.${matcher}.${number}}`;
  return { add: { [group(3)]: [group(4)] }, set: { [group(2)]: [group(4)] }, delete: [group(1), ""] };
}

const NEXT_CHANGE = "change_request";

export const REQUEST_NAMED_ROUTES: Record<string, CaddyRoute> = {
  [NEXT_CHANGE]: when(
    matches(textOf("request_edits"), FIRST_LINE, "change"),
    requestHeaders(operationsOf("change")),
    setVars({ request_edits: "{http.regexp.change.5}" }),
    { handler: "invoke", name: NEXT_CHANGE },
  ),
};

export function requestRoute(): CaddyRoute {
  return withValue("request_edits", [always({ handler: "invoke", name: NEXT_CHANGE }), ...noteRemovals()]);
}

/** Most routes have few changes, so the later ones are skipped in groups of this size. */
const GROUP = 8;

/**
 * An answer is changed later, when all the lines have been read. So each line needs placeholders and a handler of its
 * own. Those handlers run in reverse, and the value has its lines in reverse too. `afterwards` run before them all.
 */
export function answerRoute(afterwards: CaddyRoute[]): CaddyRoute {
  const unread = (index: number): string =>
    index === 0 ? textOf("answer_edits") : `{http.regexp.answer${index - 1}.5}`;
  const change = (index: number): CaddyRoute => {
    const response = { ...operationsOf(`answer${index}`), require: { status_code: FINAL_STATUSES } };
    return when(matches(unread(index), FIRST_LINE, `answer${index}`), { handler: "headers", response });
  };
  const groups = Array.from({ length: MOST_RESPONSE_CHANGES / GROUP }, (_, group) => {
    const own = Array.from({ length: GROUP }, (_, index) => change(group * GROUP + index));
    return when(not(equals(unread(group * GROUP), "")), subroute(own));
  });
  return withValue("answer_edits", [...groups, ...afterwards]);
}
