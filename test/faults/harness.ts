import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { snapshotEtcd } from "../support/etcd.ts";
import { eventually, until } from "../support/probe.ts";
import { FAULTS, merged } from "./faults.ts";
import { haveAddresses } from "./gateways.ts";
import { Handovers } from "./handovers.ts";
import type { State, Step } from "./history.ts";
import { describePlan, type Plan } from "./plan.ts";
import { repairsBy } from "./published.ts";
import { Random } from "./random.ts";
import { Witness } from "./witness.ts";
import { startFixtures, World } from "./world.ts";

/** Faults go on for this long after the last step, so that they also hit the work that this step causes. */
const AFTERMATH_MS = 500;
const POLL_MS = 100;
/** If no function has run for this long, nothing more will happen. A watch and the sidecar back off for 5 s at most. */
const STUCK_MS = 15_000;
/** The longest wait while functions keep running. */
const BUSY_MS = 90_000;

/** Plays a history on a stack with faults (`disturbed`), and compares it with a stack that had none (`calm`). */
export class Harness {
  #lastSeed: number | undefined;
  #givenOwners: object | undefined;

  static async start(): Promise<Harness> {
    const fixtures = await startFixtures();
    const [calm, disturbed] = await Promise.all([World.start(fixtures), World.start(fixtures, { proxy: true })]);
    await calm.cluster.process("forwarder").stop("SIGKILL");
    return new Harness(fixtures, calm, disturbed);
  }

  private constructor(fixtures, calm: World, disturbed: World) {
    this.fixtures = fixtures;
    this.calm = calm;
    this.disturbed = disturbed;
    this.handovers = new Handovers(disturbed.cluster);
  }

  /**
   * Returns the milliseconds from the end of the faults until the runs agreed. Throws, with the history, if a guarantee
   * does not hold.
   */
  async run(plan: Plan): Promise<number> {
    const seeds = [plan.seed];
    try {
      // No resync helps here. So a failure can mean that the previous seed left a watch dead, and both are replayed.
      await this.#begin(plan).catch((error) => {
        if (this.#lastSeed) seeds.unshift(this.#lastSeed);
        throw error;
      });
      this.#lastSeed = plan.seed;
      return await this.#compare(plan);
    } catch (error) {
      const replay = `Replay it with: npm run faults -- --jobs 1 --seed ${seeds.join(" ")}`;
      throw new Error([`Seed ${plan.seed}: ${error.message}`, describePlan(plan), replay].join("\n"), { cause: error });
    }
  }

  async stop() {
    this.handovers.stop();
    await Promise.all([this.calm.stack.stop(), this.disturbed.stack.stop(), this.fixtures.stop()]);
  }

  async #begin({ initial }: Plan) {
    await this.disturbed.cloud.forget();
    await Promise.all([this.#reachCalmly(initial), this.disturbed.moveTo(initial)]);
    await this.#agree("Before any fault");
  }

  async #compare(plan: Plan): Promise<number> {
    const { disturbed } = this;
    const faults = plan.faults.map(({ name }) => FAULTS[name]);
    const witness = new Witness(disturbed);
    const problems = [];
    let recoveryMs = 0;
    try {
      await Promise.all([this.#reachCalmly(plan.steps.at(-1).state), this.#playDisturbed(plan, witness)]);
      const ended = Date.now();
      const withoutResync = faults.every(({ lossless }) => lossless) ? await this.#agree("With no resync") : undefined;
      await this.#drainInvocations();
      await disturbed.cloud.fireSchedule();
      const resynced = await this.#agree("After one resync", { retries: false });
      recoveryMs = (withoutResync ?? resynced) - ended;
      await this.#staysQuiet(witness);
    } catch (error) {
      problems.push(error.message);
    }
    problems.push(...(await witness.breaches(faults.some(({ tampers }) => tampers) ? 1 : 0)));
    for (const { caller, action } of await disturbed.cloud.denials())
      problems.push(`IAM denied ${action} to ${caller}`);
    if (problems.length > 0) throw new Error(problems.join("\n"));
    return recoveryMs;
  }

  /**
   * The calm stack gets no events: each function is invoked by hand, on the final state. If both stacks used events, a bug
   * in handling them would affect both alike, and the comparison would miss it.
   */
  async #reachCalmly(state: State) {
    await this.calm.cloud.forget();
    await this.calm.moveTo(state);
    this.#givenOwners = undefined;
    await this.#runCalmly();
  }

  async #runCalmly() {
    const { cluster } = this.calm;
    await cluster.invoke("reconcile-config");
    await cluster.loaded();
    // The first run makes Gateways' Services. The second finds their addresses.
    await cluster.invoke("sync-status");
    await until(() => haveAddresses(cluster), "A Gateway's Service has no address");
    for (const name of ["sync-status", "sync-dns"]) await cluster.invoke(name);
  }

  /** A host's owner depends on the order of events, so the calm stack is given the disturbed one's record of owners. */
  async #shareOwners() {
    const [calm, disturbed] = await Promise.all([this.calm.owners(), this.disturbed.owners()]);
    if (!disturbed || [calm, this.#givenOwners].some((known) => isDeepStrictEqual(known, disturbed))) return;
    this.#givenOwners = disturbed;
    await this.calm.setOwners(disturbed);
    await this.#runCalmly();
  }

  async #playDisturbed({ seed, steps, faults, resyncs }: Plan, witness: Witness) {
    const { disturbed } = this;
    const { cluster, cloud } = disturbed;
    const target = {
      cluster,
      random: new Random(-seed),
      caddyDies: () => witness.caddyDies(),
      disown: (digest) => witness.disown(digest),
      damage: () => witness.damage(),
      tryGuards: () => witness.tryGuards(),
    };
    const active = new Map();
    const tellCloud = () =>
      cloud.setFaults({ seed, ...merged([...active.keys()].map((name) => FAULTS[name].cloud ?? {})) });
    const switchFaultsAt = async (index: number) => {
      const [ending, beginning] = ["until", "from"].map((edge) => faults.filter((fault) => fault[edge] === index));
      for (const { name } of ending) {
        const end = active.get(name);
        active.delete(name);
        await end?.();
      }
      if (ending.length > 0) await tellCloud();
      // Before a fault that comes after the last step, let invocations end. They would repair its damage by luck.
      if (index === steps.length && beginning.length > 0) await this.#drainInvocations();
      for (const { name } of beginning) active.set(name, await FAULTS[name].begin?.(target));
      if (beginning.length > 0) await tellCloud();
    };
    let [restore, rewind] = [async () => {}, () => {}];
    for (const [index, step] of steps.entries()) {
      await switchFaultsAt(index);
      if (resyncs.includes(index)) await cloud.fireSchedule();
      if (step.action === "restore") {
        rewind();
        // Shards that are newer than the snapshot go, also those of a manifest that is being written or checked.
        witness.damage();
      }
      if (recreatedBy(step)) witness.expect({ ...step.state, [step.key]: undefined });
      witness.expect(step.state);
      if (step.action === "snapshot") [restore, rewind] = [await snapshotEtcd(cluster), witness.snapshot()];
      if (step.action === "restore") {
        await restore();
        disturbed.state = step.state;
      }
      await disturbed.moveTo(step.state, recreatedBy(step));
      await sleep(step.pauseMs);
    }
    await sleep(AFTERMATH_MS);
    await switchFaultsAt(steps.length);
  }

  /** Waits for running invocations. Pending retries are dropped, so that any repair is the resync's own. */
  async #drainInvocations() {
    const { cloud } = this.disturbed;
    await eventually(
      async () => {
        await cloud.discardRetries();
        if ((await cloud.pending()) > 0) throw new Error("Invocations never come to an end");
      },
      { timeout: BUSY_MS },
    );
  }

  /**
   * Waits until the stacks agree, and returns that time. They are compared only when the forwarder has sent every
   * change and no function is running. `retries: false` drops Lambda's retries, which on AWS would come a minute later.
   */
  async #agree(when: string, { retries = true } = {}): Promise<number> {
    const { cloud, cluster } = this.disturbed;
    for (const started = Date.now(); ; await sleep(POLL_MS)) {
      if (!retries) await cloud.discardRetries();
      const busy = await cloud.requireIdle().catch((error) => ({ "the stack": error.message }));
      const now = Date.now();
      const differences = busy ?? (await this.#differences());
      const found = Object.keys(differences);
      if (!busy && found.length > 0 && (await this.handovers.explain(found))) {
        for (const name of ["sync-status", "sync-dns"]) await cluster.invoke(name);
        continue;
      }
      if (found.length === 0) {
        // Requests do not exercise all of the config, so its digest is checked too.
        await cluster.settled().catch(async (error) => {
          throw new Error([`${when}: ${error.message}`, ...(await repairsBy(cluster).catch(() => []))].join("\n"));
        });
        this.handovers.forget();
        return now;
      }
      if (now - started > ((await cloud.quietMs()) > STUCK_MS ? STUCK_MS : BUSY_MS))
        throw new Error(
          [`${when}, the runs differ`, ...found.map((key) => `  ${key}: ${differences[key]}`)].join("\n"),
        );
    }
  }

  /** By what was observed. */
  async #differences(): Promise<Record<string, string>> {
    await this.#shareOwners();
    const [calm, disturbed] = await Promise.all([this.calm.observe(), this.disturbed.observe()]);
    const keys = Object.keys({ ...calm, ...disturbed }).filter((key) => calm[key] !== disturbed[key]);
    const describe = (key: string) => `${JSON.stringify(disturbed[key])}; calm: ${JSON.stringify(calm[key])}`;
    return Object.fromEntries(keys.map((key) => [key, describe(key)]));
  }

  async #staysQuiet(witness: Witness) {
    const { cluster, cloud } = this.disturbed;
    const [since, reloads] = [Date.now(), witness.reloads()];
    await cloud.resync();
    // The sidecar's own Warnings and report may still be catching up: their retries wait for seconds.
    const writes = [
      ...cluster.proxy.requests
        .filter(({ at, caller, method }) => at >= since && caller !== "sidecar" && method !== "GET")
        // An earlier change's shards come due for collection with time, whatever the state.
        .filter(({ method, path }) => !(method === "DELETE" && path.includes("/forecaddie-shard-")))
        .map(({ method, path }) => `${method} ${path}`),
      ...(await cloud.calls())
        .filter(({ at, action }) => at >= since && action === "route53:ChangeResourceRecordSets")
        .map(({ action }) => action),
      ...(witness.reloads() > reloads ? ["a reload"] : []),
    ];
    if (writes.length > 0) throw new Error(`After the runs agreed, there were further writes: ${writes.join(", ")}`);
  }
}

function recreatedBy({ action, key }: Step): string | undefined {
  return action === "recreate" ? key : undefined;
}
