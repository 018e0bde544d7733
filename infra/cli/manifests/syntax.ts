import { closest } from "fastest-levenshtein";
import * as z from "zod";
import type { FieldPath } from "./finding.ts";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?";
const ANNOTATION_BYTES = 256 * 1024;

const matcher = (pattern: string, limit: number): ((text: string) => boolean) => {
  const expression = new RegExp(`^(${pattern})$`);
  return (text) => text.length <= limit && expression.test(text);
};

export const isSubdomain = matcher(`${LABEL}(\\.${LABEL})*`, 253);
export const isHost = matcher(`(\\*\\.)?${LABEL}(\\.${LABEL})*`, 253);
const isWord = matcher(WORD, 63);

function isQualifiedName(text: string): boolean {
  const [name = "", prefix, ...more] = text.split("/").reverse();
  return isWord(name) && more.length === 0 && (prefix === undefined || isSubdomain(prefix));
}

/** A string that passes `test`. The error message quotes the string, followed by `rule`. */
export function textThat(test: (text: string) => boolean, rule: string): z.ZodString {
  return z.string().refine(test, { error: ({ input }) => `${JSON.stringify(String(input).slice(0, 100))} ${rule}` });
}

/** An optional field in which "" counts as absent, as it does in most fields of the Kubernetes API. */
export function omissible<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return z.preprocess((value) => (value === "" ? undefined : value), schema.optional());
}

/** An object that refuses unknown fields, as `kubectl apply` does. `others` lists fields that are allowed unchecked. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape, others = ""): z.ZodObject<Shape, z.core.$strict> {
  const unchecked = others.split(" ").filter(Boolean);
  const known = [...Object.keys(shape), ...unchecked];
  const unknown = (key: string): string =>
    `unknown field ${JSON.stringify(key.slice(0, 100))} (the nearest is "${closest(key.slice(0, 100), known)}")`;
  return z.strictObject(
    { ...Object.fromEntries(unchecked.map((name) => [name, z.unknown().optional()])), ...shape } as Shape,
    { error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(unknown).join(", ") : undefined) },
  );
}

export const upTo = <T extends z.ZodType>(most: number, item: T): z.ZodArray<T> =>
  z.array(item).max(most, `must have at most ${most} items`);
export const text = (most: number): z.ZodString => z.string().min(1, "must not be empty").max(most);

type Faults<T> = (value: T) => Iterable<[FieldPath, string]>;

/** Adds the rules that span several fields. */
export function withRules<T extends z.ZodType>(schema: T, faultsOf: Faults<z.output<T>>): T {
  return schema.superRefine((value, context) => {
    for (const [path, message] of faultsOf(value)) context.addIssue({ code: "custom", path: [...path], message });
  });
}

/** A list in which no two items may have the same key. Items with no key are exempt. */
export function distinct<T extends z.ZodType>(
  list: z.ZodArray<T>,
  keyOf: (item: z.output<T>) => string | undefined,
): z.ZodArray<T> {
  return withRules(list, function* (items) {
    const keys = items.map(keyOf);
    for (const [index, key] of keys.entries()) if (key && keys.indexOf(key) < index) yield [[index], `repeats ${key}`];
  });
}

export const subdomain = textThat(isSubdomain, "must be lower-case letters, digits, inner hyphens and dots, up to 253");
export const label = textThat(matcher(LABEL, 63), "must be lower-case letters, digits and inner hyphens, up to 63");
export const serviceName = textThat(
  matcher(`(?=[a-z])${LABEL}`, 63),
  "must start with a letter, and be lower-case letters, digits and inner hyphens, up to 63",
);
export const portName = textThat(
  matcher(`(?=.*[a-z])(?!.*--)${LABEL}`, 15),
  "must be up to 15 lower-case letters, digits and single inner hyphens, with at least one letter",
);
export const portNumber = z.int().min(1, "must be from 1 to 65535").max(65535, "must be from 1 to 65535");

const KEY_RULE = "must be a name of up to 63 letters, digits, -, _ and ., after an optional DNS prefix and /";

export const labels = z.record(
  textThat(isQualifiedName, KEY_RULE),
  textThat((text) => text === "" || isWord(text), "must be up to 63 letters, digits and inner -, _ and ."),
);

const annotations = z
  .record(
    textThat((key) => isQualifiedName(key.toLowerCase()), KEY_RULE),
    z.string(),
  )
  .refine(
    (all) => Buffer.byteLength(Object.entries(all).flat().join("")) <= ANNOTATION_BYTES,
    "must be at most 256 KiB in all",
  );

export function metadata(name: z.ZodString): z.ZodType<{ uid?: string; annotations?: Record<string, string> }> {
  return fields(
    {
      name,
      namespace: omissible(label),
      labels: labels.optional(),
      annotations: annotations.optional(),
      creationTimestamp: z.iso.datetime({ offset: true, error: "must be an RFC 3339 time" }).optional(),
      uid: z.string().optional(),
    },
    "generateName selfLink resourceVersion generation deletionTimestamp deletionGracePeriodSeconds ownerReferences finalizers managedFields",
  );
}
