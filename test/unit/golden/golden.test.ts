// After a change that is meant to alter them: npm test -- golden --update, and read the diff.
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { render } from "../../../shared/caddy/render.ts";
import { annotationTable } from "../../../shared/translate/ingress/annotations/table.ts";
import { modelOf } from "../../support/routes.ts";
import { cases } from "./cases.ts";

const WHOLE = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: 200, compact: 8 };

/** Leaves only the id of a part that an earlier host has too. */
function* withPartsOnce(hosts) {
  const seen = new Set();
  for (const [host, entry] of hosts) {
    const parts = Object.entries(entry.parts ?? {}).map(([id, part]) => [id, seen.has(id) ? "above" : part]);
    for (const [id] of parts) seen.add(id);
    yield [host, { ...entry, parts: entry.parts && Object.fromEntries(parts) }];
  }
}

test.for(cases)("$name gives the saved config and Warnings", async ({ name, objects, options: values }) => {
  const { model, options, problems } = modelOf(objects, values);
  const { document, hosts } = render(model, options);
  // Most cases have the same structure, so one saves it.
  const saved = hosts.size > 0 && !values && name !== cases[0].name ? undefined : document;
  const published = JSON.parse(JSON.stringify({ document: saved, hosts: Object.fromEntries(withPartsOnce(hosts)) }));
  const warnings = problems.map(
    ({ object, reason, message }) => `${object.namespace}/${object.name} ${reason}: ${message}\n`,
  );
  await expect(`${inspect(published, WHOLE).replaceAll("  ", " ")}\n`).toMatchFileSnapshot(
    `fixtures/${name}.config.txt`,
  );
  await expect(warnings.join("")).toMatchFileSnapshot(`fixtures/${name}.warnings.txt`);
});

test("the cases use every supported annotation", () => {
  const used = cases.flatMap(({ objects }) =>
    objects.flatMap(({ metadata }) => Object.keys(metadata.annotations ?? {})),
  );
  const supported = [...annotationTable].filter(([, { parse }]) => parse).map(([key]) => key);
  expect(supported.filter((key) => !used.includes(key))).toEqual([]);
});
