import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { federatedHost, NLB, published } from "../../support/dns/builders.ts";
import { dnsWorld, messages } from "../../support/dns/world.ts";

const QUICK = { leaseMs: 120 };
const names = fc.subarray(["a", "b"]);
/** The number of the call at which an invocation freezes or dies, if it gets that far. */
const call = fc.option(fc.nat(24), { nil: -1, freq: 2 });
const turn = fc.record({
  owner: fc.constantFrom("east", "west", "federation"),
  names,
  usesHostname: fc.boolean(),
  invocations: fc.array(fc.record({ freezeAt: call, freezeMs: fc.nat(400), dieAt: call }), { maxLength: 2 }),
  pauseMs: fc.nat(80),
});

/** Resolves when the invocation ends or dies. It may fail, as one that loses every race does. */
function disturbed(invoke, { freezeAt, freezeMs, dieAt }) {
  const died = Promise.withResolvers();
  let [calls, stopped] = [0, Promise.resolve()];
  const intercept = () => {
    if (calls === freezeAt) stopped = stopped.then(() => sleep(freezeMs));
    if (calls++ === dieAt) stopped = stopped.then(() => new Promise(() => died.resolve()));
    return stopped;
  };
  return Promise.race([died.promise, invoke({ ...QUICK, intercept }).catch(() => {})]);
}

const histories = fc.sample(fc.array(turn, { minLength: 25, maxLength: 25 }), { seed: 53, numRuns: 4 });

test.each(histories.map((history, n) => [n, history]))(
  "two clusters and federation contend for two names under faults, and resyncs leave a listing nothing to mend (%i)",
  async (_, history) => {
    const world = await dnsWorld();
    const clusters = { east: world.cluster, west: world.addCluster("west") };
    let federated = [];
    const invoke = {
      federation: (how) => world.federate(() => federated, how),
      east: clusters.east.sync,
      west: clusters.west.sync,
    };
    const passOfEach = (how) => Array.fromAsync(Object.values(invoke), (pass) => pass(how));
    await passOfEach(QUICK);

    const running = [];
    for (const { owner, names, usesHostname, invocations, pauseMs } of history) {
      if (owner === "federation") {
        const targets = { east: "192.0.2.1", ...(usesHostname && { west: NLB }) };
        federated = names.map((name) => federatedHost(`${name}.example.com`, targets));
      } else {
        const address = usesHostname ? `${owner}.example.net` : { east: "192.0.2.1", west: "192.0.2.2" }[owner];
        clusters[owner].ingresses = names.map((name) => published(name, [address]));
      }
      running.push(...invocations.map((faults) => disturbed(invoke[owner], faults)));
      await sleep(pauseMs);
    }
    await Promise.all(running);

    // One owner's repair may free a name for another that has already had its turn.
    await passOfEach(QUICK);
    const resynced = await passOfEach(QUICK);
    const listed = await passOfEach({ cause: "manual" });
    expect(listed.flatMap(({ changes }) => changes)).toEqual([]);
    expect(listed.map(messages)).toEqual(resynced.map(messages));
  },
);
