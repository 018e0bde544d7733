import fc from "fast-check";
import { expect, test } from "vitest";
import { Records } from "../../../../infra/sidecar/acme/records.ts";
import { backOff } from "../../../../infra/sidecar/issuer/back-off.ts";
import { orderEndTime, orderTime } from "../../../../infra/sidecar/issuer/schedule.ts";
import { Shares } from "../../../../infra/sidecar/issuer/shares.ts";

const [HOUR, DAY, NOW] = [3600_000, 86_400_000, Date.UTC(2030, 0)];
const directory = "https://ca.test/dir";
const wanted = { ordered: "ahead" };

test("however its validations fail, a host stays within five an hour, and soon within one a day", () => {
  const luck = fc.record({
    hasAlternative: fc.boolean(),
    seesItHere: fc.boolean(),
    random: fc.double({ min: 0, max: 1, noNaN: true }),
  });
  const property = fc.property(
    fc.array(luck, { minLength: 40, maxLength: 40 }),
    fc.integer({ min: -1, max: 30 }),
    (tries, days) => {
      const [times, notAfter] = [[], NOW + days * DAY];
      let [now, failure, pointedHere] = [NOW, undefined, false];
      for (const { hasAlternative, seesItHere, random } of tries) {
        times.push(now);
        const counts = backOff(failure, { refused: true, hasAlternative, notAfter }, now, random);
        failure = { ...counts, directory, at: now, challenge: "http-01", pointedHere };
        // Only a host that is now seen to point here is tried before its time.
        now = seesItHere ? orderTime({ wanted, order: { failure } }, directory) : failure.retryAt;
        pointedHere = seesItHere;
      }
      for (const [index, time] of times.slice(5).entries()) expect(time - times[index]).toBeGreaterThan(HOUR);
      if (days < 0) expect(failure.retryAt - failure.at).toBeGreaterThanOrEqual(DAY);
    },
  );
  fc.assert(property, { seed: 19, numRuns: 300 });
});

test("the CA's own pause is never cut short, and an interruption counts as no refusal", () => {
  expect(backOff(undefined, { refused: false, retryAfterMs: 2 * DAY }, NOW, 0)).toEqual({
    refusals: 0,
    interruptions: 1,
    retryAt: NOW + 2 * DAY,
  });
  expect(backOff({ refusals: 3, interruptions: 0 }, { refused: false }, NOW, 0)).toEqual({
    refusals: 3,
    interruptions: 1,
    retryAt: NOW + 2000,
  });
});

/** Orders each host that the shares allow, as an issuer that restarts before each would. Returns those that it did. */
function orderAll(requests, limits, records = new Records(), now = NOW) {
  const all = { directory, orderLimit: 300, onDemandLimit: 20, ...limits };
  return requests.filter(([host, namespace]) => {
    if (new Shares(records, new Map(), all, now).whyNot(host, namespace)) return false;
    return records.certificates.set(host, { host, directory, orders: [{ at: now, namespace, directory }] });
  });
}

test("no order of arrival passes a limit, and one namespace always leaves a fifth", () => {
  const namespaces = fc.array(fc.constantFrom("a", "a", "a", "b", "c"), { maxLength: 60, size: "max" });
  const property = fc.property(namespaces, fc.integer({ min: 2, max: 40 }), (asking, orderLimit) => {
    const requests = asking.map((namespace, index) => [`h${index}.test`, namespace]);
    const ordered = orderAll(requests, { orderLimit });
    expect(ordered.length).toBeLessThanOrEqual(orderLimit);
    for (const own of Map.groupBy(ordered, ([, namespace]) => namespace).values())
      expect(own.length).toBeLessThanOrEqual(Math.min(orderLimit - 1, Math.ceil(orderLimit * 0.8)));
    const [, second] = new Set(asking);
    if (second) expect(ordered.some(([, namespace]) => namespace === second)).toBe(true);
  });
  fc.assert(property, { seed: 19, numRuns: 200 });
});

test("a registered domain has a limit of its own, which frees up after a week", () => {
  const records = new Records();
  const under = (domain: string, namespace: string) =>
    Array.from({ length: 60 }, (_, n) => [`${namespace}${n}.${domain}`, namespace]);
  const count = (requests, now = NOW) => orderAll(requests, { domainLimit: 50 }, records, now).length;
  expect([
    count(under("a.example.co.uk", "a")),
    count(under("b.example.co.uk", "b")),
    count(under("other.co.uk", "a")),
  ]).toEqual([40, 8, 40]);
  expect([
    count(under("c.example.co.uk", "a"), NOW + 6 * DAY),
    count(under("c.example.co.uk", "a"), NOW + 7 * DAY),
  ]).toEqual([0, 40]);
});

test("an order's record goes once its certificate is stored, and outlasts its host by a week", () => {
  const order = { updatedAt: NOW, open: { directory } };
  expect(orderEndTime({ wanted, order, certificate: { directory, renewAt: NOW + 1 } }, directory, NOW)).toBe(0);
  expect(orderEndTime({ wanted, order, certificate: { directory, renewAt: NOW } }, directory, NOW)).toBe(Infinity);
  expect(orderEndTime({ order }, directory, NOW)).toBe(NOW + 7 * DAY);
});
