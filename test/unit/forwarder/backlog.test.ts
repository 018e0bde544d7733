import fc from "fast-check";
import { expect, test } from "vitest";
import { Backlog, EVENT_LIMIT_BYTES, PENDING_LIMIT } from "../../../infra/forwarder/backlog.ts";

const change = (name, resourceVersion = "1", kind = "Ingress") => ({
  version: 1,
  apiVersion: "v1",
  kind,
  statusOnly: false,
  ownNamespace: false,
  objects: [{ namespace: "default", name, resourceVersion }],
});

test("whatever sends fail, the last version of every object is the last one sent", () => {
  const step = fc.oneof(fc.constantFrom("a", "b", "c"), fc.constantFrom("take", "fail", "accept"));
  const property = fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
    const backlog = new Backlog();
    const [latest, accepted] = [{}, {}];
    const flying = [];
    const actions = {
      take: () => flying.length === 0 && flying.push(...backlog.take()),
      fail: () => flying.splice(0).map((unsent) => backlog.add(unsent, true)),
      accept: () => {
        for (const sent of flying.splice(0).flatMap((it) => it.objects)) accepted[sent.name] = sent.resourceVersion;
      },
    };
    for (const [index, step] of [...steps, "fail", "take", "accept"].entries()) {
      if (actions[step]) actions[step]();
      else {
        latest[step] = String(index);
        backlog.add(change(step, latest[step]));
      }
    }
    expect(accepted).toEqual(latest);
  });
  fc.assert(property, { seed: 3 });
});

test("a large burst is split into events that are each billed as one", () => {
  const backlog = new Backlog();
  for (let n = 0; n < 1000; n++) backlog.add(change(`${n}`.padEnd(253, "x")));
  const events = backlog.take();
  expect(events.flatMap((it) => it.objects)).toHaveLength(1000);
  expect(events).toHaveLength(6);
  for (const event of events) expect(JSON.stringify(event).length).toBeLessThan(EVENT_LIMIT_BYTES + 200);
});

test("past its limit the backlog forgets one kind's names and says so", () => {
  const backlog = new Backlog();
  backlog.add(change("web", "1", "Service"));
  for (let n = 0; n < 2 * PENDING_LIMIT; n++) backlog.add(change(`churn-${n}`));
  expect(backlog.size).toBe(1);
  for (const unsent of backlog.take()) backlog.add(unsent, true);
  expect(backlog.take()).toEqual([change("web", "1", "Service"), { ...change(""), overflow: true, objects: [] }]);
});

test("over 1,000 Ingresses become one event, and as many objects of another kind keep their names", () => {
  const backlog = new Backlog();
  for (const kind of ["Ingress", "Widget"]) for (let n = 0; n <= 1000; n++) backlog.add(change(`${n}`, "1", kind));
  const { Ingress, Widget } = Object.groupBy(backlog.take(), ({ kind }) => kind);
  expect(Ingress).toEqual([{ ...change(""), overflow: true, objects: [] }]);
  expect(Widget.flatMap((it) => it.objects)).toHaveLength(1001);
});

test("they keep their names too if one was deleted", () => {
  const backlog = new Backlog();
  for (let n = 0; n < 1000; n++) backlog.add(change(`${n}`));
  backlog.add({ ...change(""), objects: [{ namespace: "default", name: "gone", deleted: true }] });
  expect(backlog.take().flatMap((it) => it.objects)).toHaveLength(1001);
});
