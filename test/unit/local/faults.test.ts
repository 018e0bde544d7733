import { expect, test } from "vitest";
import { FAULTS } from "../../faults/faults.ts";
import { stepBack } from "../../faults/order.ts";
import { describePlan, planFor } from "../../faults/plan.ts";
import { SAFEGUARDS, withoutSafeguard } from "../../faults/safeguards.ts";

const plans = Array.from({ length: 200 }, (_, index) => planFor(index + 1));

test("a seed always gives the same plan, and no two give the same", () => {
  expect(planFor(7)).toEqual(plans[6]);
  expect(new Set(plans.map(describePlan)).size).toBe(plans.length);
});

test("the first 200 seeds hold every fault and every kind of step", () => {
  const faults = new Set(plans.flatMap((plan) => plan.faults.map(({ name }) => name)));
  expect(faults).toEqual(new Set(Object.keys(FAULTS)));
  const actions = new Set(plans.flatMap((plan) => plan.steps.map(({ action }) => action)));
  expect(actions).toEqual(new Set(["create", "edit", "revert", "delete", "recreate", "snapshot", "restore"]));
});

test.for([
  ["abc", "abc", 0, false],
  ["abc", "ac", 0, false],
  ["abac", "abac", 0, false],
  ["abc", "acb", 0, true],
  ["abc", "acbc", 1, false],
  ["abc", "acbbc", 1, true],
])("with the history %s, seeing %s with %i tolerated is a step back: %s", ([history, seen, tolerated, found]) => {
  const timeline = [...history].map((value) => [value]);
  const sightings = [...seen].map((value) => ({ value, known: timeline.length }));
  expect(stepBack(timeline, sightings, tolerated) !== undefined).toBe(found);
});

test("a later return to a value does not excuse an earlier one", () => {
  const sightings = [..."aba"].map((value) => ({ value, known: 2 }));
  expect(stepBack([["a"], ["b"], ["a"]], sightings, 0)).toEqual([{ value: "a", known: 2 }]);
});

test.for(Object.keys(SAFEGUARDS))("the safeguard %s is still where its removal expects it", (name) => {
  expect(withoutSafeguard(name)).toContain(SAFEGUARDS[name].put);
});
