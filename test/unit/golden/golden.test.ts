// After a change that is meant to alter them: npm test -- golden --update, and read the diff.
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { render } from "../../../shared/caddy/render.ts";
import { annotationTable } from "../../../shared/translate/ingress/annotations/table.ts";
import { modelOf } from "../../support/routes.ts";
import { cases } from "./cases.ts";

const WHOLE = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: 200, compact: 8 };

test.for(cases)("$name gives the saved config and Warnings", async ({ name, objects, options: values }) => {
  const { model, options, problems } = modelOf(objects, values);
  const published = JSON.parse(JSON.stringify(render(model, options).document));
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
