import fc from "fast-check";
import { expect, test } from "vitest";
import { allocatePorts, portKeyOf, REST_MS } from "../../../../shared/translate/gateway/ports.ts";
import { optionsOf } from "../../../support/routes.ts";

const wish = (text: string) => {
  const [namespace, name, port = 80] = text.split(/[/:]/);
  return { gateway: { namespace, name }, port: Number(port), payer: namespace };
};

function allocate(wishes, { record = { ports: {} }, targeted = new Map(), at = 0, ...values } = {}) {
  const result = allocatePorts(wishes.map(wish), { record, targeted, now: new Date(at) }, optionsOf(values));
  const keys = wishes.map((text) => portKeyOf(wish(text)));
  return { ...result, got: keys.map((key) => result.refusals.get(key)?.refused ?? result.record.ports[key].podPort) };
}

test("a port keeps its number, and no number passes to another before it has rested", () => {
  const wishes = fc.shuffledSubarray(["a/x:80", "a/x:443", "a/y:80", "b/x:80", "b/z:80", "b/z:81"]);
  const steps = fc.array(fc.tuple(wishes, fc.constantFrom(1000, REST_MS / 2, REST_MS)), { minLength: 10 });
  const property = fc.property(steps, (history) => {
    let [record, at, before] = [{ ports: {} }, 0, new Map()];
    const lastUse = new Map();
    for (const [wanted, pause] of history) {
      at += pause;
      for (const [key, podPort] of before) lastUse.set(podPort, { key, at });
      const result = allocate(wanted, { record, at, gatewayPorts: "20000-20003" });
      const now = new Map(wanted.map((key, index) => [key, result.got[index]]).filter(([, it]) => it !== "port"));
      expect(new Set(now.values()).size).toBe(now.size);
      for (const key of wanted.filter((it) => before.has(it))) expect(now.get(key)).toBe(before.get(key));
      for (const [key, podPort] of now) {
        const last = lastUse.get(podPort);
        if (last && last.key !== key) expect(at - last.at).toBeGreaterThanOrEqual(REST_MS);
      }
      expect(allocate(wanted, { record: result.record, at, gatewayPorts: "20000-20003" }).record).toEqual(
        result.record,
      );
      [record, before] = [result.record, now];
    }
  });
  fc.assert(property, { seed: 20, numRuns: 30 });
});

test("the Services overrule a record that is lost or out of date", () => {
  const targeted = new Map([
    [20000, "b/gone:80"],
    [20001, "b/x:80"],
  ]);
  expect(allocate(["a/x", "b/x"], { targeted }).got).toEqual([20002, 20001]);
  const record = { ports: { "a/x:80": { podPort: 20001 } } };
  expect(allocate(["a/x", "b/x"], { targeted, record }).got).toEqual([20002, 20001]);
});

test("a namespace gets only so many load balancers, and a Gateway that has one keeps it", () => {
  const first = allocate(["a/x", "a/y", "b/x"], { gatewayLoadBalancers: 1 });
  expect(first.got).toEqual([20000, "gateway", 20001]);
  const { record } = first;
  expect(allocate(["a/older", "a/x:8080"], { record, gatewayLoadBalancers: 1 }).got).toEqual(["gateway", 20002]);
  expect(allocate(["a/x"], { record, gatewayLoadBalancers: 0 }).got).toEqual([20000]);
  expect(allocate(["a/y"], { record, gatewayLoadBalancers: 1 }).got).toEqual([20002]);
  expect(allocate(["a/x"], { gatewayLoadBalancers: 0, gatewayService: { type: "ClusterIP" } }).got).toEqual([20000]);
});

test("creating and deleting Gateways does not use up other namespaces' numbers", () => {
  const budget = { ports: 2 };
  const { record } = allocate([], { budget, record: allocate(["a/x", "a/y"], { budget }).record });
  expect(allocate(["a/z", "b/x", "a/x"], { budget, record }).got).toEqual(["port", 20002, 20000]);
  expect(allocate(["a/z"], { budget, record, at: REST_MS }).got).toEqual([20002]);
});
