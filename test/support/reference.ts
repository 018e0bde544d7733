// The text of docs/reference.md, from the tables that drive parsing.
import { readFileSync } from "node:fs";
import { optionTable } from "../../shared/options/options.ts";
import {
  annotationTable,
  CADDY,
  NGINX,
  nameOf,
  OWN,
  SHARE_HOSTS,
  WAIVE,
} from "../../shared/translate/ingress/annotations/table.ts";
import { VARIABLES } from "../../shared/translate/ingress/annotations/templates.ts";

const code = (text: string) => `\`${text}\``;

function table(head: string[], rows: string[][]) {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

function defaultOf({ schema }) {
  const { data } = schema.safeParse(undefined);
  const text = typeof data === "string" ? data : JSON.stringify(data);
  return text && text !== "[]" && text !== "{}" ? code(text) : "";
}

function rowsUnder(prefix: string, ...supports: string[]) {
  const rows = [...annotationTable].filter(
    ([key, { support }]) => key.startsWith(prefix) && supports.includes(support),
  );
  return rows.map(([key, row]) => ({ ...row, name: code(nameOf(key)) + (row.guard ? " (guard)" : "") }));
}

function supported(prefix: string) {
  const rows = rowsUnder(prefix, "same", "differs").map(({ name, meaning, caveat, note }) => [
    name,
    meaning,
    [caveat, note].filter(Boolean).join(" "),
  ]);
  return table(["Annotation", "Meaning", "Where we differ"], rows);
}

function grouped(support: string, head: string) {
  const groups = Map.groupBy(rowsUnder(NGINX, support), ({ note }) => note);
  return table(
    ["Annotations", head],
    [...groups].map(([note, rows]) => [rows.map(({ name }) => name).join(", "), note]),
  );
}

export const LAST_RELEASE = readFileSync(new URL("ingress-nginx-annotations.txt", import.meta.url), "utf8")
  .split("\n")
  .filter((line) => line && !line.startsWith("#"));

/** How many of the annotations in ingress-nginx's last release have each kind of support. */
export function supportCounts() {
  const count = (...supports: string[]) =>
    LAST_RELEASE.filter((name) => supports.includes(annotationTable.get(NGINX + name)?.support)).length;
  return {
    honoured: count("same", "differs"),
    inert: count("inert"),
    unsupported: count("unsupported"),
  };
}

function countsTable() {
  const { honoured, inert, unsupported } = supportCounts();
  return table(
    [`Of the ${LAST_RELEASE.length} annotations in ingress-nginx's last release, 1.15.1`, "Count"],
    [
      ["Honoured, with any difference stated below", `${honoured}`],
      ["[Accepted, with nothing to do](#ingress-nginx-accepted-with-nothing-to-do)", `${inert}`],
      ["[Not supported](#ingress-nginx-not-supported)", `${unsupported}`],
    ],
  );
}

export function referencePage() {
  const options = Object.entries(optionTable).map(([name, row]) => [code(name), defaultOf(row), row.description]);
  const variables = [...VARIABLES.keys(), "http_NAME", "cookie_NAME", "arg_NAME"].map((name) => code(`$${name}`));
  return `<!-- Generated from the tables in shared/. To update it: npx vitest run annotations/reference --update -->
# Options and annotations

## Options

Set these under \`options\` in the chart's values, which become the ConfigMap \`forecaddie-options\`. An invalid value is an
error, and the last config stays. Keys count in any letter case. An unknown option is a Warning, or an error if it
resembles a safeguard. In the chart's values, quote names that look like numbers.

${table(["Option", "Default", "Meaning"], options)}

## Annotations

Both dialects work on any served Ingress. One that is unsupported, misspelt or invalid gives a Warning Event and is left
out. If it is marked as a guard, or looks like a misspelt one, the Ingress's routes answer 503 instead, until it is
fixed or waived. So do those of a [snippet](snippets.md) with any directive that cannot be carried over. Another
controller's annotation is never one.

Where leaving an invalid annotation out could let more in, its narrowest reading counts, and the Warning says which: of a
list, only the valid items.

${table(
  ["Our own", "Meaning"],
  [
    [code(WAIVE), "Annotations to do without, separated by commas: no Warning, and no closed routes."],
    [
      code(SHARE_HOSTS),
      "Namespaces that may use this Ingress's hosts too, separated by commas, or `*`. See [Hosts and namespaces](ownership.md).",
    ],
    ...rowsUnder(OWN, "same").map(({ name, meaning }) => [name.replace("`", `\`${OWN}`), meaning]),
    ["`forecaddie.io/dns`, and external-dns's", "See [DNS](dns.md)."],
  ],
)}

### caddyserver/ingress

Under ${code(CADDY)}.

${supported(CADDY)}

### ingress-nginx

${countsTable()}

The tables also list names that ingress-nginx has dropped, which are not counted.

Under ${code(NGINX)}. URLs and header values may use the [captures](routing.md#expressions-and-rewrites) \`$1\` to \`$9\`, and these variables: ${variables.join(", ")}.

${supported(NGINX)}

### ingress-nginx: accepted, with nothing to do

These raise no Warning.

${grouped("inert", "Why")}

### ingress-nginx: not supported

${grouped("unsupported", "Instead")}
`;
}
