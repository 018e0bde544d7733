import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { FEATURES } from "../../../../shared/translate/gateway/features.ts";

test("the docs count the claimed features, and give the reason for each of the others", () => {
  const docs = readFileSync("docs/conformance.md", "utf8");
  const extended = FEATURES.filter(({ level }) => level === "extended");
  const rows = extended.flatMap(({ name, lacking }) => (lacking ? `| \`${name}\` | ${lacking} |` : []));
  expect(docs.match(/^\| `\w+` \|.*$/gm)).toEqual(rows);
  expect(docs).toContain(`${extended.length - rows.length} of its ${extended.length} extended features`);
});
