import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type ScalarTag,
  visit,
  type YAMLMap,
} from "yaml";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { FieldPath, Finding, Place } from "./finding.ts";
import type { Source } from "./sources.ts";

/** A value from a file, which still knows where its fields stand. */
export interface Located<T = unknown> {
  value: T;
  /** The field's place, or that of its nearest parent if the field is absent. */
  locate(path?: FieldPath): Place;
}

export const DEPTH_LIMIT = 200;
const ALIAS_LIMIT = 10_000;

/** kubectl reads YAML 1.1, where these words are booleans, and so cannot be an annotation's value. */
const oldBooleans: ScalarTag = {
  tag: "tag:yaml.org,2002:bool",
  default: true,
  test: /^(?:[yY]|[Yy]es|YES|[nN]|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
  resolve: (word) => /^(y|on)/i.test(word),
};

/** The documents of a YAML or JSON stream, without the empty ones. It never throws: faults are findings. */
export function parseDocuments({ file, text }: Source): { documents: Located[]; findings: Finding[] } {
  const lineCounter = new LineCounter();
  const placeAt = (offset: number): Place => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line: Math.max(line, 1), column: Math.max(col, 1) };
  };
  const hint = /^[^#\n]*\{\{/m.test(text) ? ". If this is a template, check the output of `helm template`" : "";
  const documents: Located[] = [];
  const findings: Finding[] = [];
  let offset = 0;
  const refuse = (error: unknown): void => {
    const cause = error instanceof RangeError ? `nested deeper than ${DEPTH_LIMIT} levels` : messageOf(error);
    const message = `Not valid YAML or JSON: ${cause}${hint}`;
    findings.push({ ...placeAt(offset), severity: "error", reason: "Syntax", message });
  };
  const read = (document: Document.Parsed): void => {
    const [error] = document.errors;
    offset = error?.pos[0] ?? offsetOf(document, []);
    if (error) throw error.code === "RESOURCE_EXHAUSTION" ? new RangeError() : error;
    for (const [key, at] of repeatedKeys(document)) {
      const message = `The key ${JSON.stringify(key)} is repeated, and only this last value counts`;
      findings.push({ ...placeAt(at), severity: "warning", reason: "RepeatedKey", message });
    }
    const value: unknown = document.toJS({ maxAliasCount: ALIAS_LIMIT });
    if (value !== null) documents.push({ value, locate: (path = []) => placeAt(offsetOf(document, path)) });
  };
  for (const document of parseAllDocuments(normalise(text), {
    lineCounter,
    customTags: (tags) => [...tags, oldBooleans],
    merge: true,
    // The library's own check takes quadratic time.
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: "error",
  })) {
    try {
      read(document);
    } catch (error) {
      refuse(error);
    }
  }
  return { documents, findings };
}

/** Keeps every line where it is. `cat` leaves byte-order marks inside a stream, and `jq` prints JSON values in a row. */
function normalise(text: string): string {
  const lines = text.replace(/\r\n?/g, "\n").replace(/^\uFEFF/gm, "");
  return /^\s*\{/.test(lines) ? lines.replace(/(\}\s*\n)\{/g, "$1--- {") : lines;
}

/** Also throws on the shapes that no Kubernetes object has, and that later steps could not walk. */
function repeatedKeys(document: Document.Parsed): [string, number][] {
  const repeated: [string, number][] = [];
  visit(document, {
    Alias(_, alias, parents): void {
      if (parents.some((parent) => isNode(parent) && !isAlias(parent) && parent.anchor === alias.source)) {
        throw new Error(`the alias *${alias.source} is inside its own anchor`);
      }
    },
    Collection(_, node, parents): void {
      if (parents.length > DEPTH_LIMIT) throw new RangeError();
      if (isMap(node)) for (const key of repeatsIn(node)) repeated.push(key);
    },
  });
  return repeated;
}

function* repeatsIn(map: YAMLMap): Generator<[string, number]> {
  const seen = new Set<string>();
  for (const { key } of map.items) {
    if (isMap(key) || isSeq(key)) throw new Error("a key is a map or a list");
    if (!isScalar(key) || typeof key.value === "symbol") continue;
    if (seen.has(String(key.value))) yield [String(key.value), key.range?.[0] ?? 0];
    seen.add(String(key.value));
  }
}

function offsetOf(document: Document.Parsed, path: FieldPath): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range[0] ?? document.range[0];
  for (const step of path) {
    const pair = isMap(node) && node.items.findLast(({ key }) => isScalar(key) && String(key.value) === String(step));
    const marker: unknown = pair ? pair.key : isSeq(node) && node.items[Number(step)];
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
    node = pair ? pair.value : marker;
  }
  return offset;
}
