import * as z from "zod";
import { editableHeaderFault, requestRemovalFault } from "./headers.ts";
import { list, structured, text } from "./row.ts";

/** For the headers of one annotation, ConfigMap or option. */
export const HEADER_LIMITS = { count: 100, characters: 16_384 };

function headerName(faultOf: (name: string) => string | undefined): z.ZodType<string, string> {
  return z
    .string()
    .trim()
    .check(({ value, issues }) => {
      const fault = faultOf(value);
      if (fault) issues.push({ code: "custom", input: value, message: `${JSON.stringify(value)} is not ${fault}` });
    });
}

/** A long value, such as a Content-Security-Policy, may be typed over several lines. */
const value = z
  .string()
  .nullable()
  .transform((typed) =>
    (typed ?? "")
      .trim()
      .split(/\s*\n\s*/)
      .join(" "),
  )
  .refine((line) => line.length <= HEADER_LIMITS.characters, `a value is over ${HEADER_LIMITS.characters} characters`)
  .refine((line) => !/[^\P{Cc}\t]/u.test(line), "a value has a control character");

/** One header's name and value. */
export const headerEntry = z.tuple([headerName(editableHeaderFault), value]);

const values = z
  .record(z.string(), z.unknown())
  .transform((byName) => Object.entries(byName))
  .pipe(z.array(headerEntry).max(HEADER_LIMITS.count))
  .transform((entries) => Object.fromEntries(entries));

const names = z.array(headerName((name) => editableHeaderFault(name, true))).max(HEADER_LIMITS.count);
const edits = z.strictObject({ set: values.optional(), add: values.optional(), remove: names.optional() });
const requestEdits = edits.extend({ remove: names.pipe(z.array(headerName(requestRemovalFault))).optional() });

export type HeaderOption = z.infer<typeof edits>;

const NAMESPACE = "[a-z0-9][-a-z0-9]{0,62}";
const NAME = "[a-z0-9][-a-z0-9.]{0,252}";
const configMap = z.string().regex(new RegExp(`^${NAMESPACE}/${NAME}$`), "not namespace/name");

export const headerOptions = {
  responseHeaders: structured(
    edits.default({}),
    "Changes every answer, our own redirects, refusals and 404 included: `{set: {X-Frame-Options: DENY}, add: {…}, remove: [Server]}`. See [Headers](headers.md).",
  ),
  responseHeadersFrom: text(
    configMap.optional(),
    "A ConfigMap, as `namespace/name`, with further response headers to set.",
  ),
  requestHeaders: structured(
    requestEdits.default({}),
    "Changes every request that a backend gets, with `set`, `add` and `remove`.",
  ),
  requestHeadersFrom: text(
    configMap.optional(),
    "A ConfigMap, as `namespace/name`, with further request headers to set.",
  ),
  hideHeaders: list(names.default([]), "Headers to drop from every backend's answer. Ours of the same name stay."),
};
