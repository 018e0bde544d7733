import { FIELD_NAME, isCredential, logPartOf, standsAlone, VARIABLE } from "../../../../shared/options/log-fields.ts";
import { entriesOf } from "../../../../shared/options/patterns.ts";
import { isOn } from "../flags.ts";
import type { Plan } from "../plan.ts";
import { unescaped } from "./block-lists.ts";
import type { KeyGroup } from "./group.ts";
import { type LogFormat, readLogFormat } from "./log-format.ts";

const FORMAT = "log-format-upstream";
const SKIP = "skip-access-log-urls";

/** ingress-nginx logs requests unless it is told not to. */
export const accessLog: KeyGroup = {
  keys: /^(disable-(http-|stream-)?access-log|log-format-.*|skip-access-log-urls)$/,
  plan(plan, data): void {
    const isOff = isOn(data["disable-access-log"]) || isOn(data["disable-http-access-log"]);
    plan.needless.push(...Object.keys(data).filter((key) => isOff || (key !== FORMAT && key !== SKIP)));
    if (isOff) return;
    plan.set("access logs", { accessLogs: true });
    if (data[SKIP]) plan.set(SKIP, { accessLogSkip: entriesOf(data[SKIP]).map(unescaped) });
    if (data[FORMAT]) planFields(plan, readLogFormat(data[FORMAT]));
  },
};

/** The ways in which a field can differ, in the order in which they are reported. */
const DIFFERENCES = {
  lost: "Caddy cannot write these, so they are left out",
  trimmed: "These hold only their number or time, without the text around it",
  number: "These are numbers, and not text",
  text: "These are text, and not numbers",
  bodyOnly: "These count the body alone, without the headers",
  redacted: "These are REDACTED, unless you set the option accessLogCredentials",
};
type Difference = keyof typeof DIFFERENCES;

function planFields(plan: Plan, { fields, isJson, isNested }: LogFormat): void {
  const chosen = new Map<string, string>();
  const differing: [Difference, string][] = [];
  const usedOnce = new Set<string>();
  // Of the two sizes only one can be written, and Caddy's is the body's.
  for (const field of fields.toSorted((a, b) => Number(a.text === "$bytes_sent") - Number(b.text === "$bytes_sent"))) {
    if (chosen.has(field.name)) continue;
    const { text, differences } = carry(field, usedOnce, isJson);
    if (text !== undefined) chosen.set(field.name, text);
    differing.push(...differences.map((kind): [Difference, string] => [kind, field.name]));
  }
  if (chosen.size > 0) plan.set(FORMAT, { accessLogFields: Object.fromEntries(chosen) });
  const notes = Object.entries(DIFFERENCES).flatMap(([kind, sentence]) => {
    const names = differing.filter(([found]) => found === kind).map(([, name]) => name);
    return names.length > 0 ? `${sentence}: ${names.join(", ")}.` : [];
  });
  if (!isJson) notes.unshift("Caddy writes only JSON, so each variable becomes a field. Adjust what parses the log.");
  if (isNested) notes.unshift("Objects are not nested: their fields' names are joined with dots.");
  if (notes.length > 0) plan.differs(FORMAT, notes.join(" "));
}

/** The field's value here, if it has one. `usedOnce` gathers the values that only one field can have. */
function carry(
  { name, text, isBare }: LogFormat["fields"][number],
  usedOnce: Set<string>,
  isJson: boolean,
): { text?: string; differences: Difference[] } {
  const variables = [...text.matchAll(VARIABLE)].map(([, braced, plain]) => braced ?? plain ?? "");
  const parts = variables.map(logPartOf);
  const [first] = parts;
  const alone = parts.some(standsAlone);
  const builtIn = first && "builtIn" in first ? first.builtIn : "";
  if (parts.includes(undefined) || !FIELD_NAME.test(name) || (alone && parts.length > 1) || usedOnce.has(builtIn))
    return { differences: ["lost"] };
  if (builtIn) usedOnce.add(builtIn);
  const value = alone ? `$${variables[0]}` : text;
  const isNumber = alone && builtIn !== "ts";
  const found: Partial<Record<Difference, boolean>> = {
    trimmed: alone && text.replace(/[{}]/g, "") !== value,
    number: isJson && isNumber && !isBare,
    text: isJson && !isNumber && isBare,
    bodyOnly: value === "$bytes_sent" || value === "$request_length",
    redacted: parts.some(isCredential),
  };
  return { text: value, differences: (Object.keys(found) as Difference[]).filter((kind) => found[kind]) };
}
