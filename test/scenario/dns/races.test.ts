import { describe, expect, test } from "vitest";
import { manyPublished, mark, published, record } from "../../support/dns/builders.ts";
import { dnsWorld, messages, writesIn } from "../../support/dns/world.ts";

const CHANGE = "ChangeResourceRecordSets";
const QUICK = { leaseMs: 150 };

/** Each look and each write of an invocation that has one change to make. */
const POINTS = [
  "after look",
  "before taking the lease",
  "after taking the lease",
  "after the second look",
  "before noting the write",
  "after noting the write",
  `before ${CHANGE}`,
  `after ${CHANGE}`,
  "before giving the lease back",
  "after giving the lease back",
];

/** Names the points above, and passes over renewals of the lease. */
function pointNamer() {
  let looks = 0;
  let taken: unknown;
  let noted: unknown;
  return (point, input) => {
    if (point === "after look") return ++looks === 2 ? "after the second look" : point;
    if (!point.endsWith("PutItem")) return point;
    const [when] = point.split(" ");
    taken ??= input;
    if (input.Item.index.B !== taken.Item.index.B) noted ??= input;
    if (input.Item.leasedUntil.N === "0") return `${when} giving the lease back`;
    return input === taken ? `${when} taking the lease` : input === noted ? `${when} noting the write` : point;
  };
}

/** Starts an invocation and stops the whole of it, renewals included, at `from`. */
async function frozenAt(cluster, from) {
  const [reached, thawed, nameOf] = [Promise.withResolvers(), Promise.withResolvers(), pointNamer()];
  let isFrozen = false;
  let killedAt: string | undefined;
  const died = Promise.withResolvers();
  let isDead = false;
  const intercept = async (point, input) => {
    const name = nameOf(point, input);
    if (name === from) isFrozen = true;
    if (isFrozen) reached.resolve();
    if (isFrozen) await thawed.promise;
    if (name === killedAt) isDead = true;
    if (isDead) died.resolve();
    if (isDead) await new Promise(() => {});
  };
  const done = cluster.sync({ ...QUICK, intercept });
  await Promise.race([reached.promise, done.then(() => Promise.reject(new Error(`It never came to "${from}"`)))]);
  return {
    thaw(until?: string) {
      killedAt = until;
      thawed.resolve();
      return Promise.race([done, died.promise]);
    },
  };
}

const at = (last) => [published("app", [`192.0.2.${last}`])];
const EDITS = [
  ["an edit that is edited again", at(1), at(2), at(3)],
  ["an edit that is undone", at(1), at(2), at(1)],
  ["a creation that is undone", [], at(1), []],
  ["a deletion that is undone", at(1), [], at(1)],
];
const answersTo = (ingresses) => ingresses.map(({ status }) => `A ${status.loadBalancer.ingress[0].ip} (TTL 300)`);

describe.each(EDITS)("%s", (_, first, second, third) => {
  async function overtaken(point) {
    const world = await dnsWorld();
    await world.cluster.serve(...first);
    world.cluster.ingresses = second;
    const late = await frozenAt(world.cluster, point);
    world.cluster.ingresses = third;
    await world.cluster.sync(QUICK);
    return { ...world, late };
  }

  test.each(POINTS)("an invocation frozen %s is overtaken, and does not win when it resumes", async (point) => {
    const { zone, late } = await overtaken(point);
    expect(await zone.answers("app.example.com")).toEqual(answersTo(third));
    await late.thaw();
    expect(await zone.answers("app.example.com")).toEqual(answersTo(third));
    expect(await zone.records()).toHaveLength(2 * third.length);
  });

  test("a late write whose sender is then killed is undone by the next resync", async () => {
    const { cluster, zone, late } = await overtaken(`before ${CHANGE}`);
    await late.thaw(`after ${CHANGE}`);
    await cluster.sync(QUICK);
    expect(await zone.answers("app.example.com")).toEqual(answersTo(third));
  });

  test("a late write is undone even if the index was lost and rebuilt meanwhile", async () => {
    const { cluster, zone, late, loseIndex } = await overtaken(`before ${CHANGE}`);
    await loseIndex("east");
    await cluster.sync();
    await late.thaw();
    expect(await zone.answers("app.example.com")).toEqual(answersTo(third));
  });
});

test.each(POINTS)("one resync completes the work of an invocation that was killed %s", async (point) => {
  const { cluster, zone, callsOf } = await dnsWorld();
  await cluster.serve(published("old"), published("app"));
  cluster.ingresses = [published("app", ["lb.example.net"]), published("new")];
  await frozenAt(cluster, point);
  await cluster.sync(QUICK);
  expect(await zone.hosts()).toEqual(["app.example.com", "new.example.com"]);
  expect(await zone.answers("app.example.com")).toEqual(["CNAME lb.example.net (TTL 300)"]);
  expect(writesIn(await callsOf(cluster.sync))).toEqual([]);
});

test("once a superseded invocation has ended, resyncs are calm again", async () => {
  const { cluster, callsOf } = await dnsWorld();
  cluster.ingresses = at(1);
  const late = await frozenAt(cluster, `after ${CHANGE}`);
  await cluster.sync(QUICK);
  await late.thaw();
  expect(await callsOf(cluster.sync)).toEqual([]);
});

test("a burst of invocations shares one pass", async () => {
  const { cluster, callsOf } = await dnsWorld();
  cluster.ingresses = manyPublished(50);
  const calls = await callsOf(() => Promise.all(Array.from({ length: 8 }, () => cluster.sync({ leaseMs: 8000 }))));
  expect(calls.map(({ name }) => name)).toEqual(["GetHostedZone", "ListResourceRecordSets", CHANGE]);
});

test("a name that someone creates between the read and the write stays theirs", async () => {
  const { cluster, zone } = await dnsWorld();
  cluster.ingresses = [published("app"), published("other")];
  const late = await frozenAt(cluster, `before ${CHANGE}`);
  await zone.add(record("app.example.com", "A", "192.0.2.66"));
  expect(messages(await late.thaw())).toEqual([expect.stringContaining('"app.example.com" is taken')]);
  expect(await zone.answers("app.example.com")).toEqual(["A 192.0.2.66 (TTL 300)"]);
  expect(await zone.hosts()).toContain("other.example.com");
});

test("a name whose mark passes to another owner between the read and the write is not changed", async () => {
  const { cluster, zone } = await dnsWorld();
  await cluster.serve(...at(1));
  cluster.ingresses = at(2);
  const late = await frozenAt(cluster, `before ${CHANGE}`);
  await zone.remove("a-app.example.com");
  await zone.add(mark("a-app.example.com", "them"));
  expect(messages(await late.thaw())).toEqual([expect.stringContaining('belongs to the owner "them"')]);
  expect(await zone.answers("app.example.com")).toEqual(["A 192.0.2.1 (TTL 300)"]);
});
