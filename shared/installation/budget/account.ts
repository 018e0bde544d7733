import { compareText } from "../../kube/objects.ts";
import { MEASURES, type Measure } from "../../options/budget.ts";
import { Pairs } from "./inheritance.ts";
import type { Tally } from "./ledger.ts";

/** How much of each measure a namespace uses. */
export type Usage = Record<Measure | "closedRows" | "waiting" | "unclosed", number>;

const NAMES = [...MEASURES, "closedRows", "waiting", "unclosed"];

/** A namespace's tally, and what it amounts to. A change takes time in proportion to its own counters. */
export class Account {
  readonly usage = Object.fromEntries(NAMES.map((name) => [name, 0])) as Usage;
  readonly #counts = new Map<string, number>();
  readonly #pairs = new Pairs(this.usage);

  get tally(): Tally {
    return Object.fromEntries([...this.#counts].sort(([a], [b]) => compareText(a, b)));
  }

  add(tally: Tally, sign: 1 | -1 = 1): void {
    for (const name in tally) {
      const before = this.#counts.get(name) ?? 0;
      const after = Math.max(0, before + sign * (tally[name] ?? 0));
      if (after > 0) this.#counts.set(name, after);
      else this.#counts.delete(name);
      this.#charge(name, after - before, Math.sign(after) - Math.sign(before));
    }
  }

  /** What the usage would be if an Ingress's cost went from `before` to `after`. */
  usageWith(before: Tally, after: Tally): Usage {
    this.replace(before, after);
    const usage = { ...this.usage };
    this.replace(after, before);
    return usage;
  }

  replace(before: Tally, after: Tally): void {
    this.add(after);
    this.add(before, -1);
  }

  /** `appeared` is 1 for a counter's first user, -1 after its last, and otherwise 0. See cost.ts for the names. */
  #charge(name: string, change: number, appeared: number): void {
    const { usage } = this;
    const [kind, id, size] = name.split(":");
    if (kind === "profile") usage.profiles += appeared;
    else if (kind === "ranges") usage.addressRanges += appeared * Number(size);
    else if (kind === "expression") {
      usage.expressions += appeared;
      usage.expressionSteps += appeared * Number(size);
    } else if (kind === "lends" || kind === "takes") {
      usage.repeatedRows += change * (this.#counts.get(`${kind === "lends" ? "takes" : "lends"}:${id}`) ?? 0);
    } else if (kind === "server" || kind === "heir") {
      if (appeared) this.#pairs.change(kind, id ?? "", name.slice(`${kind}:${id}:`.length), appeared);
    } else if (name in usage) usage[name as keyof Usage] += change;
  }
}
