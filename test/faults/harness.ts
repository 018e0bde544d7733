import { setTimeout as sleep } from "node:timers/promises";
import { snapshotEtcd } from "../support/etcd.ts";
import { eventually } from "../support/probe.ts";
import { FAULTS, merged } from "./faults.ts";
import type { Step } from "./history.ts";
import { describePlan, type Plan } from "./plan.ts";
import { Random } from "./random.ts";
import { Witness } from "./witness.ts";
import { startScenery, World } from "./world.ts";

/** Faults outlast the last step by this much, so that they meet the work that it causes. */
const AFTERMATH_MS = 500;
/** Watches and retries back off for up to 10 s each, unscaled. */
const PATIENCE = { timeout: 45_000, interval: 200 };

/** Plays each history on two stacks, one of them disturbed, and compares them. */
export class Harness {
  static async start(): Promise<Harness> {
    const scenery = await startScenery();
    const [calm, disturbed] = await Promise.all([World.start(scenery), World.start(scenery, { proxy: true })]);
    return new Harness(scenery, calm, disturbed);
  }

  private constructor(scenery, calm: World, disturbed: World) {
    this.scenery = scenery;
    this.calm = calm;
    this.disturbed = disturbed;
  }

  /** Throws, with the history, if a guarantee does not hold. After that, the stacks are not fit for another plan. */
  async run(plan: Plan) {
    try {
      await this.#run(plan);
    } catch (error) {
      const replay = `Replay it with: npm run faults -- --seed ${plan.seed}`;
      throw new Error([`Seed ${plan.seed}: ${error.message}`, describePlan(plan), replay].join("\n"), { cause: error });
    }
  }

  async stop() {
    await Promise.all([this.calm.stack.stop(), this.disturbed.stack.stop(), this.scenery.stop()]);
  }

  async #run(plan: Plan) {
    const { calm, disturbed } = this;
    const faults = plan.faults.map(({ name }) => FAULTS[name]);
    await Promise.all([calm, disturbed].map((world) => world.cloud.forget().then(() => world.moveTo(plan.initial))));
    await this.#agree("Before any fault");

    const witness = new Witness(disturbed);
    const problems = [];
    try {
      await Promise.all([this.#playCalmly(plan), this.#playDisturbed(plan, witness)]);
      if (faults.every(({ lossless }) => lossless)) await this.#agree("With no event lost");
      await this.#recover();
      await disturbed.cloud.resync();
      await this.#agree("After one resync");
      await this.#staysQuiet(witness);
    } catch (error) {
      problems.push(error.message);
    }
    problems.push(...(await witness.breaches(faults.some(({ tampers }) => tampers) ? 1 : 0)));
    for (const { caller, action } of await disturbed.cloud.denials())
      problems.push(`IAM denied ${action} to ${caller}`);
    if (problems.length > 0) throw new Error(problems.join("\n"));
  }

  async #playCalmly({ steps }: Plan) {
    for (const step of steps) await this.calm.moveTo(step.state, recreatedBy(step));
  }

  async #playDisturbed({ seed, steps, faults, resyncs }: Plan, witness: Witness) {
    const { disturbed } = this;
    const { cluster, cloud } = disturbed;
    const target = {
      cluster,
      random: new Random(-seed),
      caddyDies: () => witness.caddyDies(),
      disown: (digest) => witness.disown(digest),
    };
    const active = new Map();
    const turnTo = async (index: number) => {
      const [ending, beginning] = ["until", "from"].map((edge) => faults.filter((fault) => fault[edge] === index));
      for (const { name } of ending) {
        const end = active.get(name);
        active.delete(name);
        await end?.();
      }
      for (const { name } of beginning) active.set(name, await FAULTS[name].begin?.(target));
      if (ending.length + beginning.length === 0) return;
      await cloud.setFaults({ seed, ...merged([...active.keys()].map((name) => FAULTS[name].cloud ?? {})) });
    };
    let restore = async () => {};
    for (const [index, step] of steps.entries()) {
      await turnTo(index);
      if (resyncs.includes(index)) await cloud.fireSchedule();
      if (recreatedBy(step)) witness.expect({ ...step.state, [step.key]: undefined });
      witness.expect(step.state);
      if (step.action === "snapshot") restore = await snapshotEtcd(cluster);
      if (step.action === "restore") {
        await restore();
        disturbed.state = step.state;
      }
      await disturbed.moveTo(step.state, recreatedBy(step));
      await sleep(step.pauseMs);
    }
    await sleep(AFTERMATH_MS);
    await turnTo(steps.length);
  }

  /** What the faults set off runs out first. Retries that still wait are dropped, so that they mend nothing. */
  async #recover() {
    const { cloud } = this.disturbed;
    await eventually(
      async () => {
        await cloud.discardRetries();
        if ((await cloud.pending()) > 0) throw new Error("Invocations never come to an end");
      },
      { timeout: 120_000 },
    );
  }

  async #agree(when: string) {
    const worlds = [this.calm, this.disturbed];
    await eventually(async () => {
      for (const { cloud } of worlds)
        if ((await cloud.quietMs()) < 300) throw new Error(`${when}, functions keep running`);
      const [calm, disturbed] = await Promise.all(worlds.map((world) => world.observe()));
      const differing = Object.keys({ ...calm, ...disturbed }).filter((key) => calm[key] !== disturbed[key]);
      const lines = differing.map(
        (key) => `  ${key}: ${JSON.stringify(disturbed[key])}; calm: ${JSON.stringify(calm[key])}`,
      );
      if (lines.length > 0) throw new Error([`${when}, the runs differ`, ...lines].join("\n"));
    }, PATIENCE);
    // Both could be equally behind.
    await Promise.all(worlds.map(({ cluster }) => cluster.settled())).catch((error) => {
      throw new Error(`${when}: ${error.message}`);
    });
  }

  async #staysQuiet(witness: Witness) {
    const { cluster, cloud } = this.disturbed;
    const [since, loads] = [Date.now(), witness.loads().length];
    await cloud.resync();
    // The sidecar's own Warnings and report may still be catching up: their retries wait for seconds.
    const writes = [
      ...cluster.proxy.requests
        .filter(({ at, caller, method }) => at >= since && caller !== "sidecar" && method !== "GET")
        .map(({ method, path }) => `${method} ${path}`),
      ...(await cloud.calls())
        .filter(({ at, action }) => at >= since && action === "route53:ChangeResourceRecordSets")
        .map(({ action }) => action),
      ...witness
        .loads()
        .slice(loads)
        .map((digest) => `a reload of ${digest}`),
    ];
    if (writes.length > 0) throw new Error(`After the runs agreed, there were further writes: ${writes.join(", ")}`);
  }
}

function recreatedBy({ action, key }: Step): string | undefined {
  return action === "recreate" ? key : undefined;
}
