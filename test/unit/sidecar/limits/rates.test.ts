import fc from "fast-check";
import { expect, test } from "vitest";
import { Rates } from "../../../../infra/sidecar/limits/rates.ts";

const ask = (client: string, limits, namespace = "shop", ingress = "web") => ({
  namespace,
  ingress,
  client,
  limits: { perSecond: 0, perMinute: 0, burstFactor: 1, concurrent: 0, exempt: [], ...limits },
});
const admitted = (rates: Rates, question, now: number, count = 100) =>
  Array.from({ length: count }).filter(() => rates.admit(question, now)).length;

/** `limit_req … nodelay` as nginx's documentation describes it, with unlimited memory. Amounts are in 1/60,000 requests. */
function reference() {
  const states = new Map();
  const excessOf = (key: string, perMinute: number, now: number) => {
    const state = states.get(key);
    return state ? Math.max(0, state.excess - perMinute * (now - state.last) + 60_000) : 0;
  };
  const zonesOf = ({ namespace, client, limits: { perSecond, perMinute, burstFactor } }, now: number) =>
    [
      { key: `${namespace} ${client} s`, rate: perSecond * 60, burst: perSecond * burstFactor },
      { key: `${namespace} ${client} m`, rate: perMinute, burst: perMinute * burstFactor },
    ]
      .filter(({ rate }) => rate > 0)
      .map((zone) => ({ ...zone, excess: excessOf(zone.key, zone.rate, now) }));
  return {
    allows: (question, now: number) => zonesOf(question, now).every(({ excess, burst }) => excess <= burst * 60_000),
    count(question, now: number) {
      for (const { key, excess } of zonesOf(question, now)) states.set(key, { excess, last: now });
    },
  };
}

const histories = (clients: number) =>
  fc.record({
    limits: fc.record({ perSecond: fc.nat(3), perMinute: fc.nat(20), burstFactor: fc.integer({ min: 1, max: 2 }) }),
    steps: fc.array(
      fc.record({
        afterMs: fc.oneof({ arbitrary: fc.constant(0), weight: 8 }, fc.nat(400), fc.constantFrom(1000, 6000)),
        client: fc.nat(clients).map(String),
        namespace: fc.constantFrom("a", "a", "b"),
        swept: fc.nat(3),
      }),
      { minLength: 100, maxLength: 300 },
    ),
  });

/** Calls `compare` with each request's verdict, and with that of a reference that counted the same earlier requests. */
function replay(rates: Rates, { limits, steps }, compare) {
  const model = reference();
  let now = 0;
  for (const { afterMs, client, namespace, swept } of steps) {
    now += afterMs;
    rates.sweep(now, swept);
    const question = ask(client, limits, namespace);
    const verdict = rates.admit(question, now);
    compare(verdict, model.allows(question, now));
    if (verdict) model.count(question, now);
  }
  for (const _ of [1, 2]) rates.sweep(now + 3_600_000, Infinity);
}

test("every verdict is a leaky bucket's, and all memory is given back", () => {
  const property = fc.property(histories(2), (history) => {
    const rates = new Rates(100);
    replay(rates, history, (verdict, allowed) => expect(verdict).toBe(allowed));
    expect(rates.free).toBe(100);
  });
  fc.assert(property, { seed: 18, numRuns: 60 });
});

test("with too little room, no request gets in that a bucket of its own would refuse", () => {
  const property = fc.property(histories(6), fc.nat(12), (history, capacity) => {
    const rates = new Rates(capacity);
    replay(rates, history, (verdict, allowed) => expect(verdict && !allowed).toBe(false));
    expect(rates.free).toBe(capacity);
  });
  fc.assert(property, { seed: 18, numRuns: 60 });
});

test("a flood of addresses takes a bounded share, and resets nobody's count", () => {
  const rates = new Rates(1000);
  const slow = { perMinute: 1 };
  const [flooder, neighbour] = [ask("flooder", slow), ask("client", slow, "blog")];
  expect([flooder, neighbour].map((question) => admitted(rates, question, 0))).toEqual([2, 2]);
  for (let n = 0; n < 20_000; n++) rates.admit(ask(`2001:db8::${n}`, slow, "shop", n < 5000 ? "web" : `${n % 500}`), 1);
  expect(rates.free).toBeGreaterThan(250);
  expect([flooder, neighbour].map((question) => admitted(rates, question, 2))).toEqual([0, 0]);
  expect(admitted(rates, ask("late flooder", slow), 2)).toBeLessThanOrEqual(2);
  const newcomers = Array.from({ length: 100 }, (_, n) => admitted(rates, ask(`192.0.2.${n}`, slow, "blog"), 2, 5));
  expect(new Set(newcomers)).toEqual(new Set([2]));
});

test("a changed rate keeps what a client has used, and drains it at the new rate", () => {
  const rates = new Rates();
  expect(admitted(rates, ask("ann", { perMinute: 1, burstFactor: 5 }), 0)).toBe(6);
  const faster = ask("ann", { perMinute: 60 });
  expect(admitted(rates, faster, 0)).toBe(55);
  expect(admitted(rates, faster, 3000)).toBe(3);
});
