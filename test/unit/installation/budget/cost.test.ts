import { expect, test } from "vitest";
import { costOf } from "../../../../shared/installation/budget/cost.ts";
import { draftOf } from "../../../../shared/translate/ingress/parse.ts";
import { optionsOf, specific, withNginx } from "../../../support/routes.ts";

function stepsOf(path: string) {
  const ingress = withNginx("shop", { "rewrite-target": "/$1" }, { [path]: specific("web") });
  const names = Object.keys(costOf(draftOf({ ingress, nginx: false }, optionsOf())));
  return Number(names.find((name) => name.startsWith("expression:"))?.split(":")[2]);
}

test("a path that RE2 cannot compile has a cost, although its captures are used", () => {
  expect(stepsOf("/(?=admin)(.*")).toBeGreaterThan(0);
});

test("each branch of a look-ahead is charged with all that comes before it", () => {
  expect(stepsOf(`/${"[ab]".repeat(20)}(?!a|b|c|d|e|f|g|h|i|j)`)).toBeGreaterThan(10 * 20);
});
