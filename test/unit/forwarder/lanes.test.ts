import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Lanes } from "../../../infra/forwarder/lanes.ts";
import { FOLD_MS } from "../../../infra/forwarder/pace.ts";

// Fake timers do not reach the promises of node:timers, which `pause` uses.
vi.mock("../../../shared/runtime/backoff.ts", async (original) => ({
  ...(await original<object>()),
  pause: (ms) => new Promise((resolve) => setTimeout(resolve, Math.ceil(ms))),
}));
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const CALL_MS = 10;

/** Lanes on a simulated clock, and the events that they have sent. */
function start() {
  const [events, arrivals, stop] = [[], new Map(), new AbortController()];
  onTestFinished(() => stop.abort());
  const send = async (_type, details) => {
    for (const { kind, objects } of details) {
      const names = objects.map(({ name }) => name);
      events.push({ kind, names, waited: performance.now() - Math.min(...names.map((name) => arrivals.get(name))) });
    }
    await new Promise((resolve) => setTimeout(resolve, CALL_MS));
    return [];
  };
  const lanes = new Lanes({ send }, stop.signal);
  const change = (name, { kind = "Ingress", namespace = "bulk", isNew = true, isIdle = false } = {}) => {
    arrivals.set(name, performance.now());
    const objects = [{ namespace, name, resourceVersion: "1" }];
    const detail = { version: 1, apiVersion: "v1", kind, statusOnly: false, ownNamespace: false, objects } as const;
    lanes.add({ detail, isNew, isIdle });
  };
  const every = async (ms, count, step) => {
    for (let n = 0; n < count; n++) {
      step(n);
      await vi.advanceTimersByTimeAsync(ms);
    }
    await vi.advanceTimersByTimeAsync(FOLD_MS);
  };
  return { events, change, every, eventOf: (name) => events.find(({ names }) => names.includes(name)) };
}

test.for([
  [1, 5],
  [1, 30],
  [5, 20],
  [20, 20],
  [50, 20],
  [1000, 20],
])("1,000 Ingresses in %i namespaces, %i ms apart, take few events and wait little", async ([namespaces, ms]) => {
  const { events, change, every } = start();
  await every(ms, 1000, (n) => change(`n${n}`, { namespace: `team-${n % namespaces}` }));
  expect(events.flatMap(({ names }) => names)).toHaveLength(1000);
  expect(events.length).toBeLessThanOrEqual(28);
  expect(Math.max(...events.map(({ waited }) => waited))).toBeLessThan(1600);
});

test.for([
  ["another namespace's new Ingress", { namespace: "shop" }],
  ["an edit in the same namespace", { isNew: false }],
  ["another kind", { kind: "Service" }],
] as const)("during a burst, %s goes at once and alone", async ([, traits]) => {
  const { change, every, eventOf } = start();
  await every(20, 2000, (n) => {
    change(`n${n}`);
    if (n >= 100 && n % 10 === 0 && n < 140) change(`quick${n}`, traits);
    if (n === 1500) change("late", traits);
  });
  for (const name of ["quick100", "quick110", "quick130", "late"]) {
    expect(eventOf(name)).toMatchObject({ names: [name], waited: 0 });
  }
});

test("one object that changes 50 times a second delays nobody else", async () => {
  const { events, change, every, eventOf } = start();
  await every(20, 1000, (n) => {
    change("hot", { isNew: false });
    if (n === 500) change("web", { namespace: "shop", isNew: false });
  });
  expect(eventOf("web")).toMatchObject({ names: ["web"], waited: 0 });
  expect(events.length).toBeLessThan(25);
});

test("a writer that waits for each change before it makes the next is hardly ever held up", async () => {
  const { events, change, eventOf } = start();
  for (let n = 0; n < 100; n++) {
    change(`n${n}`);
    do await vi.advanceTimersByTimeAsync(50);
    while (!eventOf(`n${n}`));
  }
  const held = events.filter(({ waited }) => waited > CALL_MS);
  expect(held.length).toBeLessThanOrEqual(4);
  expect(Math.max(...held.map(({ waited }) => waited))).toBeLessThanOrEqual(250);
});

test("idle changes are folded into two events a minute, and none is lost", async () => {
  const { events, change, every } = start();
  await every(200, 300, (n) => change(`n${n}`, { isIdle: true }));
  expect(events).toHaveLength(3);
  expect(events.flatMap(({ names }) => names)).toHaveLength(300);
});
