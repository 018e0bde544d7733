import { expect, test } from "vitest";
import { annotationTable, NGINX } from "../../../../../shared/translate/ingress/annotations/table.ts";
import { LAST_RELEASE, referencePage, supportCounts } from "../../../../support/reference.ts";

test("docs/reference.md is current; run this file with --update to regenerate it", async () => {
  await expect(referencePage()).toMatchFileSnapshot("../../../../../docs/reference.md");
});

test("each annotation of ingress-nginx's last release is in exactly one of the three counts", () => {
  expect(LAST_RELEASE.filter((name) => !annotationTable.has(NGINX + name))).toEqual([]);
  const { honoured, inert, unsupported } = supportCounts();
  expect([honoured + inert + unsupported, new Set(LAST_RELEASE).size]).toEqual([138, 138]);
});
