import fc from "fast-check";
import { expect, test } from "vitest";
import { BULK, BurstPace, SINGLE } from "../../../infra/forwarder/pace.ts";

/** For changes that arrive at these times: when each send is made, and how long its oldest change has waited. */
function sendsFor(arrivals, windows = SINGLE) {
  const [pace, sends] = [new BurstPace(windows), []];
  let waiting = [];
  for (const now of [...arrivals, Number.POSITIVE_INFINITY]) {
    const due = waiting.length > 0 ? pace.dueAt(waiting[0]) : Number.NaN;
    if (due <= now) {
      sends.push({ at: due, waited: due - waiting[0] });
      pace.sent(waiting.length, due);
      waiting = [];
    }
    pace.arrived(now);
    waiting.push(now);
  }
  return sends;
}

const every = (ms, count, from = 0) => Array.from({ length: count }, (_, index) => from + index * ms);
const longestWait = (sends) => Math.max(...sends.map(({ waited }) => waited));

test("changes a second apart are each sent at once", () => {
  expect(sendsFor(every(1000, 20))).toEqual(every(1000, 20).map((at) => ({ at, waited: 0 })));
});

test("a steady trickle never waits longer than a second", () => {
  expect(longestWait(sendsFor(every(200, 1000)))).toBe(1000);
});

test("a long burst is sent ever more rarely", () => {
  const sends = sendsFor(every(10, 12_000), BULK);
  expect(sends.length).toBeLessThan(16);
  expect(longestWait(sends)).toBe(30_000);
});

test("a long burst of up to 25 changes a second waits no longer than 1.5 s", () => {
  expect(longestWait(sendsFor(every(42, 3000), BULK))).toBe(1500);
});

test("single changes are sent at once again soon after a long burst", () => {
  const sends = sendsFor([...every(10, 6000), ...every(1000, 60, 60_000)]);
  expect(longestWait(sends.filter(({ at }) => at > 80_000))).toBe(0);
});

test("outside the bulk lane, no change waits longer than a second", () => {
  const gaps = fc.array(fc.oneof(fc.nat(30), fc.nat(30), fc.nat(300), fc.nat(600)), {
    minLength: 500,
    maxLength: 3000,
  });
  const property = fc.property(gaps, (all) => {
    let now = 0;
    const arrivals = all.map((gap) => {
      now += gap;
      return now;
    });
    return longestWait(sendsFor(arrivals)) <= 1000;
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
