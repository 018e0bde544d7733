/**
 * How rows lie on the pod's memory-backed volume. tree.ts writes them, and the routes in lookup.ts read them.
 *
 *     routes/hosts/HOST.d         a link to the host's table, which is swapped to change the host
 *     routes/hosts/HOST:PORT.d    the same, for a host on a further port
 *     routes/tables/ID/start/     the first entry for every request
 *     routes/tables/ID/N=KEY/     the entry that follows question N, if its answer is KEY
 *     routes/tables/ID/N/         the entry that follows it otherwise
 *
 * Caddy can cheaply read only a file's name. So each of those folders holds one empty file, whose name is the entry: a
 * row, or a further question about the request. A table never changes, except for the pods that its rows list.
 */

export const ROUTES_LINK = "routes";
export const START = "start";
/** The name of a table's question about the path's first segment. Most requests go straight to its answer. */
export const FIRST_SEGMENT = "r";

export const ROW_MARK = "=";
export const QUESTION_MARK = "q";
/** Stands for a slash in a row. */
export const SLASH_IN_ROW = "\x01";

/** No host starts with this. It replaces a wildcard's star, and alone it names the table for requests with no other. */
export const ANY_LABEL = "+";
/** The hosts that can have a table. A request's host is never looked up unless it is like this. */
export const HOST_NAME = "[a-z0-9_](?:[-a-z0-9_.]*[a-z0-9_])?";

/** A name, a wildcard, or "" for any host. */
export const ENTRY_HOST = new RegExp(`^(?=.{0,253}$)(?:(?:\\*\\.)?${HOST_NAME})?$`);
/** Names an empty table, for the requests on a further port that no other table takes. */
export const NO_HOST = "+none";

/** The look-up's named routes start with this, and a published config may not invoke them. */
export const OWN_ROUTES = "sidecar-";

/** `name` may be a placeholder. With the suffix, an empty name leads nowhere. */
export function hostFolder(name: string): string {
  return `hosts/${name}.d`;
}

/** In a key, these stand for a slash and for the end of the path. */
export const [SLASH, END] = ["|", "$"];
/** What a key cannot hold as it is, since it would act as a glob, end the name, or pass for one of the marks above. */
export const ESCAPED = ["%", SLASH, END, "*", "?", "[", "\\", "\0"];

/** The replacements that turn a path into the text from which keys are cut. The sidecar and Caddy both apply them. */
export const PATH_TO_KEY: [search: string, replace: string][] = [
  ...ESCAPED.map((character): [string, string] => [character, `%${Buffer.from(character).toString("hex")}`]),
  ["/", SLASH],
];

export const TO_LOWER_CASE = [..."abcdefghijklmnopqrstuvwxyz"].map((to): [string, string] => [to.toUpperCase(), to]);
/** RE2 also takes the Kelvin sign and the long s for letters of ASCII, when it ignores case. */
export const FOLD_CASE: [string, string][] = [...TO_LOWER_CASE, ["\u212a", "k"], ["\u017f", "s"]];

export function replaceEach(text: string, replacements: [string, string][]): string {
  return replacements.reduce((result, [search, replace]) => result.split(search).join(replace), text);
}
