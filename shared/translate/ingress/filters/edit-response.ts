import type { Filter, Replacement } from "../../../model/filters.ts";
import type { Template } from "../../../model/template.ts";
import { same, type Values } from "../annotations/row.ts";
import { template } from "../annotations/templates.ts";
import { expression, invalid, line, matching, type Parser } from "../annotations/values.ts";

type Search = { from: Template } | { pattern: string };

const WORD = /"[^"]*"|'[^']*'|\S+/g;
const unquoted = (text: string): string => text.replace(/^(["'])(.*)\1$/, "$2");

/** An expression after `~`, or after `~*` to ignore case. Anything else is read by `plain`. */
function searchFor(plain: Parser<Template>, ignoresCase = false): Parser<Search> {
  return (text) => {
    const [, star, pattern] = /^~(\*?)(.+)$/.exec(line(unquoted(text))) ?? [];
    if (!pattern) return { from: plain(unquoted(text)) };
    return { pattern: expression(`${star || ignoresCase ? "(?i)" : ""}${pattern}`) };
  };
}

/** `off`, or what to look for and what to put in its place. */
function replacement(search: Parser<Search>): Parser<Replacement | undefined> {
  return (text) => {
    if (text === "off") return undefined;
    const [from = "", to, ...more] = text.match(WORD) ?? [];
    return to && more.length === 0 ? { ...search(from), to: target(to) } : invalid(text, '"off" or two words');
  };
}

const target: Parser<Template> = (text) => (unquoted(text) ? template(unquoted(text)) : []);
const start = searchFor(template);
const domainName = matching(/^[^$\s]{1,1024}$/, "a domain with no variable");
const domain = searchFor((text) => [domainName(text)], true);

export const rows = {
  nginx: {
    "proxy-redirect-from": same(
      (text) => (text === "off" || text === "default" ? "off" : start(text)),
      "Text at the start of the backend's `Location` or `Refresh` to replace. After `~` or `~*` it is an RE2 expression, and the whole URL is replaced.",
    ),
    "proxy-redirect-to": same(
      (text) => (text === "off" ? text : target(text)),
      "What replaces it. With an expression, the captures are that expression's.",
      { needs: "proxy-redirect-from" },
    ),
    "proxy-cookie-domain": same(
      replacement(domain),
      "A `Domain` in the backend's cookies, or an expression, and what replaces it.",
    ),
    "proxy-cookie-path": same(
      replacement(start),
      "The start of a `Path` in the backend's cookies, or an expression, and what replaces it.",
    ),
  },
};

export function lower({ nginx }: Values<typeof rows>): Filter<"editResponse"> | undefined {
  const { "proxy-redirect-from": search = "off", "proxy-redirect-to": to = "off" } = nginx;
  const edits = {
    location: search === "off" || to === "off" ? undefined : { ...search, to },
    cookieDomain: nginx["proxy-cookie-domain"],
    cookiePath: nginx["proxy-cookie-path"],
  };
  return Object.values(edits).some(Boolean) ? { type: "editResponse", ...edits } : undefined;
}
