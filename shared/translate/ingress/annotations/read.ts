import { compareText } from "../../../kube/objects.ts";
import type { Finding } from "../../../model/verdict.ts";
import { LIMITS } from "../limits.ts";
import type { AnnotationRow, Sibling } from "./row.ts";
import { misspellingOf } from "./spelling.ts";
import { annotationTable, NGINX, nameOf, WAIVE } from "./table.ts";
import { InvalidValue, UnsupportedValue } from "./values.ts";

export interface ReadAnnotations {
  /** The valid values, by whole key. */
  values: Map<string, unknown>;
  findings: Map<string, Finding>;
}

type Reading = Pick<Finding, "outcome" | "message" | "guard" | "meant" | "isIdle"> & { value?: unknown };

/** Parses each annotation by its row, and finds the misspelt ones. Other tools' annotations are left alone. */
export function readAnnotations(annotations: Record<string, string>, waivedEverywhere: string[]): ReadAnnotations {
  const waivers = new Set([...waivedEverywhere, ...(annotations[WAIVE] ?? "").split(/[\s,]+/)]);
  const values = new Map<string, unknown>();
  const findings = new Map<string, Finding>();
  let room: number = LIMITS.annotationCharacters;
  for (const key of Object.keys(annotations).sort(compareText)) {
    const row = annotationTable.get(key);
    const text = (annotations[key] ?? "").trim();
    const sibling: Sibling = (name) => annotations[key.slice(0, key.indexOf("/") + 1) + name]?.trim() ?? "";
    const reading = row ? readValue(row, text, room, sibling) : readUnknown(key, annotations);
    if (!reading) continue;
    const { value, ...found } = reading;
    if (value !== undefined) {
      values.set(key, value);
      room -= text.length;
    }
    findings.set(key, { annotation: key, ...found, waived: waivers.has(key) || waivers.has(nameOf(key)) });
  }
  return { values, findings };
}

function readValue(row: AnnotationRow, text: string, room: number, sibling: Sibling): Reading {
  const { support, note = "", guard = false, parse } = row;
  if (support === "inert") return { outcome: support, message: note, guard };
  if (text.length > room) {
    const message = `It takes the Ingress's annotations past the limit of ${LIMITS.annotationCharacters} characters.`;
    return { outcome: "invalid", message, guard };
  }
  // Charts often leave a value empty. An empty guard is more likely a mistake than meant to let everyone in.
  if (text === "" && guard && parse && !row.idle?.(text)) return { outcome: "invalid", message: "It is empty.", guard };
  if (text === "" || row.idle?.(text))
    return { outcome: "inert", message: "This value asks for nothing.", guard: false };
  if (!parse) return { outcome: support, message: note, guard };
  try {
    const value = parse(text);
    if (row.when?.(value, sibling) === false) return { outcome: "same", message: "", guard, value };
    return { outcome: support, message: note, guard, value };
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    const outcome = error instanceof UnsupportedValue ? "unsupported" : "invalid";
    return { outcome, message: `${error.message.replace(/^./, (first) => first.toUpperCase())}.`, guard };
  }
}

function readUnknown(key: string, annotations: Record<string, string>): Reading | undefined {
  const misspelling = misspellingOf(key);
  if (!misspelling) return undefined;
  const { nearest, near, guard, foreign } = misspelling;
  if (foreign && /^(none|false|off|)$/i.test(annotations[key]?.trim() ?? "")) return undefined;
  // Charts often set one annotation under several controllers' prefixes. If ours is among them, ignore the others.
  if (nameOf(key) === nameOf(nearest) && nearest in annotations) return undefined;
  if (key.startsWith(NGINX) && !near && !guard) {
    const message = `ingress-nginx ignores it too. The nearest known one is "${nearest}".`;
    return { outcome: "unknown", message, guard, isIdle: true };
  }
  const message = `${foreign ? "It is another controller's. " : ""}The nearest known one is "${nearest}".`;
  return { outcome: "unknown", message, guard, meant: near && !foreign ? nearest : undefined };
}
