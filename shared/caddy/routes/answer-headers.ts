// Edits of every answer's headers: the installation's, and a route's own, which come after them.
import { templateInputs } from "./client.ts";
import { type Edit, expandLate, noteUri, type OptionsWithHeaders, operationsOf, usableEdits } from "./header-edits.ts";
import { FINAL_STATUSES } from "./interim.ts";
import { always, type CaddyRoute, equals, type Handler, PASS_ERROR_ON, subroute, when } from "./json.ts";

/**
 * Deferred edits run in reverse, so the server's would run last, and undo a route's. A route that has edits therefore
 * makes the installation's itself, and marks the answer with this header.
 */
const EDITED = "X-Forecaddie-Edited";

/** For every request, before anything can answer it. */
export function installationAnswerRoutes({ headers }: OptionsWithHeaders): CaddyRoute[] {
  const edits = usableEdits(headers?.response ?? []);
  if (edits.length === 0) return [];
  const unmark = editAnswers([{ action: "remove", name: EDITED }], "unmark");
  return [...templateInputs(edits), ...noteUri(edits), unmark, editAnswers(edits, "server", EDITED)];
}

export function routeAnswerRoutes(own: Edit[], { headers }: OptionsWithHeaders): CaddyRoute[] {
  const inherited = usableEdits(headers?.response ?? []);
  const mark: Edit[] = inherited.length > 0 ? [{ action: "set", name: EDITED, value: ["1"] }] : [];
  const edits = [...inherited, ...own, ...mark];
  return [...noteUri(edits), editAnswers(edits, "route")];
}

/**
 * Edits what any later route answers, unless that has the header `unless`. Each edit is made as the final status is
 * written, so that no interim answer can lose it. Caddy writes an error's status past such edits, so errors are caught,
 * edited and raised again.
 */
function editAnswers(edits: Edit[], id: string, unless?: string): CaddyRoute {
  const rendered = edits.map((edit, index) => ({ ...edit, ...operationsOf(edit, `${id}.${index}`, expandLate) }));
  const headers = unless && { [unless]: null };
  const deferred = rendered.map(({ operations, statuses = FINAL_STATUSES }): Handler => {
    return { handler: "headers", response: { ...operations, require: { status_code: statuses, headers } } };
  });
  const atOnce = rendered.map(({ operations, statuses }) => {
    const handler = { handler: "headers", response: operations };
    return statuses ? when(equals("{http.error.status_code}", ...statuses.map(String)), handler) : always(handler);
  });
  const onError = unless ? [when(equals(`{http.response.header.${unless}}`, ""), subroute(atOnce))] : atOnce;
  const before = rendered.flatMap((edit) => edit.before);
  return always(subroute([always(...before, ...deferred.reverse())], [...onError, always(PASS_ERROR_ON)]));
}
