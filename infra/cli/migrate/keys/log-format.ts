// Finds the fields in one of nginx's log formats.
import { isMap, isScalar, parseDocument } from "yaml";
import { VARIABLE } from "../../../../shared/options/log-fields.ts";

export interface LogFormat {
  isJson: boolean;
  /** `isBare` if JSON has the value without quotes, as a number. */
  fields: { name: string; text: string; isBare: boolean }[];
  /** The format has objects in objects. Their fields' names are joined with dots. */
  isNested: boolean;
}

export function readLogFormat(format: string): LogFormat {
  // ingress-nginx puts the format between single quotes, so some people write it as several quoted pieces.
  const text = format.replace(/'\s+'/g, "").trim();
  return readJson(text) ?? { isJson: false, isNested: false, fields: readText(text) };
}

/** As YAML, a format parses even with variables outside quotes, or with a comma too many. */
function readJson(text: string): LogFormat | undefined {
  if (!text.startsWith("{")) return undefined;
  const bracesQuoted = text.replace(/("(?:\\.|[^"\\])*")|\$\{(\w+)\}/g, (_, quoted, name) => quoted ?? `$${name}`);
  const { contents, errors } = parseDocument(bracesQuoted.replace(/\s*\n\s*/g, " "), {
    schema: "failsafe",
    uniqueKeys: false,
  });
  if (errors.length > 0 || !isMap(contents)) return undefined;
  const format: LogFormat = { isJson: true, isNested: false, fields: [] };
  const visit = (node: unknown, path: string[]): void => {
    format.isNested ||= path.length > 1;
    if (isMap(node)) for (const { key, value } of node.items) visit(value, [...path, String(key)]);
    else {
      const isBare = isScalar(node) && node.type === "PLAIN";
      format.fields.push({ name: path.join("."), text: isScalar(node) ? String(node.value) : String(node), isBare });
    }
  };
  visit(contents, []);
  return format;
}

/** Each variable becomes a field. It has the variable's name, or the one before it in `name=$variable`. */
function readText(text: string): LogFormat["fields"] {
  return [...text.matchAll(VARIABLE)].map(({ 1: braced, 2: plain, index }) => {
    const variable = braced ?? plain ?? "";
    const label = /(?:^|\s)([-\w.]+)="?$/.exec(text.slice(0, index))?.[1];
    return { name: label ?? variable, text: `$${variable}`, isBare: false };
  });
}
