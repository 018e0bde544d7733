// Caddy edits a header by a list of replacements. These put marks into it, which no header from a backend can hold. So
// the user's texts are searched for and put in as plain text, and can come from the row.
import { groupsOf } from "../../model/expressions.ts";
import type { Filter, Replacement } from "../../model/filters.ts";
import { isCapture, startsWithCapture, type Template } from "../../model/template.ts";
import { expand } from "../routes/client.ts";
import { literal, quoteRegex } from "../routes/json.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";

/** With `rooted`, the new location is a path that a capture could turn into `//other.example`. */
type Edits = Filter<"editResponse"> & { rooted?: true };

/** Where the value to edit starts, and where a rooted location does. */
const [START, ROOT] = ["\x01", "\x02"];

/** Expressions for what comes before the value in a header, and for the value. */
type Place = [before: string, value: string];
const LOCATION: Place = ["", ".*"];
const REFRESH: Place = ["(?i:\\d+;\\s*url=)", ".*"];
const DOMAIN: Place = [".*?;\\s*(?i:domain)=", "[^;]*"];
const PATH: Place = [".*?;\\s*(?i:path)=", "[^;]*"];

export function split({ type, location, cookieDomain, cookiePath }: Edits, row: RowData): Edits {
  const move = (edit: Replacement | undefined): Replacement | undefined =>
    edit && "from" in edit ? { from: row.template(edit.from), to: row.template(edit.to) } : edit;
  const domain =
    cookieDomain && "from" in cookieDomain ? { ...cookieDomain, to: row.template(cookieDomain.to) } : cookieDomain;
  const rooted = (location && startsWithCapture(location.to)) || undefined;
  return { type, rooted, location: move(location), cookieDomain: domain, cookiePath: move(cookiePath) };
}

export function proxy({ location, rooted, cookieDomain, cookiePath }: Edits, plan: ProxyPlan): void {
  const relocating = (place: Place): object[] =>
    location && rooted
      ? [...replacing({ ...location, to: [ROOT, ...location.to] }, place), { search_regexp: `${ROOT}/*`, replace: "/" }]
      : replacing(location, place);
  const replace = {
    Location: relocating(LOCATION),
    Refresh: relocating(REFRESH),
    "Set-Cookie": [...replacingDomain(cookieDomain), ...replacing(cookiePath, PATH)],
  };
  plan.responseEdits = { replace };
}

function replacing(edit: Replacement | undefined, place: Place): object[] {
  if (!edit) return [];
  if ("pattern" in edit) return replacingMatch(edit.pattern, edit.to, place);
  return [
    { search_regexp: `^${place[0]}`, replace: `$0${START}` },
    { search: START + expand(edit.from), replace: expand(edit.to) },
    { search: START },
  ];
}

/** A domain is compared whole, in any letter case, and with or without its leading dot. */
function replacingDomain(edit: Replacement | undefined): object[] {
  if (!edit || "pattern" in edit) return replacing(edit, DOMAIN);
  const name = expand(edit.from, quoteRegex).replace(/^\\\./, "");
  return [
    { search_regexp: `^(${DOMAIN[0]})\\.?(?i:${name})(;|$)`, replace: `$1${START}$2` },
    { search: START, replace: expand(edit.to) },
  ];
}

/** The value is moved to a first line of its own, so that the pattern's `^`, `$` and `.*` keep to it. */
function replacingMatch(pattern: string, to: Template, [before, value]: Place): object[] {
  const groups = groupsOf(pattern);
  const group = (number: number): string => literal(`\${${number}}`);
  const text = (plain: string): string => literal(plain).replaceAll("$", "$$$$");
  const parts = to.map((part) =>
    !isCapture(part) ? expand([part], text) : part.capture <= groups ? group(part.capture) : "",
  );
  // Caddy takes the backslash from an escaped brace, so the pattern's own escaped braces are written in hex.
  const escaped = literal(pattern.replace(/\\./gs, (pair) => (/[{}]/.test(pair) ? quoteRegex(pair.slice(1)) : pair)));
  return [
    { search_regexp: `^(${before})(${value})(.*)$`, replace: "$2\n$1\n$3" },
    { search_regexp: `^.*?(?m:${escaped}).*(\\n.*\\n.*)$`, replace: parts.join("") + group(groups + 1) },
    { search_regexp: "^((?s:.*))\\n(.*)\\n(.*)$", replace: "$2$1$3" },
  ];
}
