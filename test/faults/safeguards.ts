// Proof that the harness can fail: each entry takes one safeguard out of a copy of the sources.
import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../infra/aws/package.ts";
import { build } from "../../infra/tooling/build.mjs";
import { temporaryDirectory } from "../support/programs.ts";
import { FAULTS } from "./faults.ts";
import type { Plan } from "./plan.ts";

interface Safeguard {
  file: string;
  remove: string;
  put: string;
  /** Picks the seeds that should show the loss. */
  exposedBy(plan: Plan): boolean;
  /** What the harness should then report. A failure of another kind proves nothing. */
  finding: RegExp;
}

const ledBy = (fault: string) => (plan: Plan) => plan.lead === fault;

/** The plan removes the Service's address, for long enough that a function sees it. */
function losesAddress({ lead, steps }: Plan): boolean {
  return FAULTS[lead].aimsAt === "address forecaddie" && steps.some(({ state }) => !state["address forecaddie"]);
}

export const SAFEGUARDS: Record<string, Safeguard> = {
  "config-precondition": {
    file: "shared/kube/cluster.ts",
    remove: "return kube.replace(",
    put: "if (name === CONFIG_NAME) next.metadata.resourceVersion = undefined; return kube.replace(",
    exposedBy: ledBy("config writes overtaken"),
    finding: /In the published config, .* went back.*/,
  },
  "status-precondition": {
    file: "functions/sync-status/write.ts",
    remove: "resourceVersion: ingress.metadata.resourceVersion",
    put: "",
    exposedBy: ledBy("status writes overtaken"),
    finding: /The bystander's status went back.*/,
  },
  "no-change-no-write": {
    file: "functions/sync-status/plan.ts",
    remove: " && listed(current) !== listed(addresses)",
    put: "",
    exposedBy: () => true,
    finding: /further writes: PATCH \S+status/,
  },
  "whole-lists": {
    file: "shared/kube/client.ts",
    remove: 'acceptHeader(scope, "PartialObjectMetadataList"),\n      });',
    put: "{} }).catch((error) => { if (!next) throw error; return { items: [], metadata: {} }; });",
    exposedBy: ledBy("API server answering 410 between pages"),
    finding: /the bystander gave: .*/,
  },
  "relist-after-expiry": {
    file: "shared/kube/watch.ts",
    remove: "if (client.signal?.aborted) return;",
    put: "if (client.signal?.aborted || hasStatus(error, 410)) return;",
    exposedBy: ledBy("watches expired, with changes missed"),
    finding: /With no resync, the runs differ\n.*/,
  },
  resync: {
    file: "functions/resync/handler.ts",
    remove: "fleet.filter(({ name }) => !cluster || name === cluster);",
    put: "[];",
    exposedBy: ledBy("events all dropped"),
    finding: /After one resync, the runs differ\n.*/,
  },
  "status-outlives-address": {
    file: "functions/sync-status/plan.ts",
    remove: "addresses.length > 0 && listed(current)",
    put: "listed(current)",
    exposedBy: losesAddress,
    finding: /The bystander lost its status/,
  },
  "reload-after-restart": {
    file: "infra/sidecar/config/reloader.ts",
    remove: "const stamp = await this.#caddy.stamp();",
    put: "const stamp = (await this.#caddy.stamp()) ?? this.#stamp;",
    exposedBy: ledBy("Caddy killed"),
    finding: /zz-bystander\S+ "no answer.*/,
  },
  "repair-of-damage": {
    file: "functions/reconcile-config/plan.ts",
    remove: "const outdated = published?.digest !== digest || published.format !== format;",
    put: 'const outdated = current?.data?.["config.digest"] !== digest;',
    exposedBy: ledBy("config corrupted"),
    finding: /published config: "missing or damaged.*/,
  },
  "shards-before-manifest": {
    file: "functions/reconcile-config/write.ts",
    remove: "writeShards(cluster, revision?.shards ?? [])",
    put: "writeShards(cluster, revision?.shards ?? []).catch(() => {})",
    exposedBy: ledBy("invocations refused between shard writes"),
    finding: /The manifest \w+ was published without all of its shards/,
  },
  "rows-without-reload": {
    file: "infra/sidecar/config/installer.ts",
    remove: "server === fingerprint)",
    put: "server === fingerprint) && this.#pending.size === 0",
    exposedBy: ledBy("events doubled"),
    finding: /Caddy reloaded \d+ times.*/,
  },
  "rows-before-link": {
    file: "infra/sidecar/rows/tree.ts",
    remove: "await writeTable(",
    put: 'this.#link("../tables/" + id, this.#linkOf(host)); await writeTable(',
    exposedBy: ledBy("worker frozen between row writes"),
    finding: /a guarded path gave: .*/,
  },
};

export function withoutSafeguard(name: string): string {
  const { file, remove, put } = SAFEGUARDS[name];
  const parts = readFileSync(join(ROOT, file), "utf8").split(remove);
  if (parts.length !== 2) throw new Error(`${file} no longer holds this exactly once: ${remove}`);
  return parts.join(put);
}

/** Returns the folder of a copy of the project, in which `buildWithout` can do no harm. */
export function copyProject(): string {
  const copy = temporaryDirectory();
  const parts = ["functions", "shared", "infra", "test", "dist", "package.json", "package-lock.json", "serverless.yml"];
  // The files keep their exact times, so that only the bundles that hold a safeguard are built again.
  execFileSync("cp", ["--archive", ...parts, copy], { cwd: ROOT });
  symlinkSync(realpathSync(join(ROOT, "node_modules")), join(copy, "node_modules"));
  return copy;
}

/** Leaves bundles that lack this one safeguard, and the sources as they were. */
export async function buildWithout(name: string) {
  const path = join(ROOT, SAFEGUARDS[name].file);
  const original = readFileSync(path);
  writeFileSync(path, withoutSafeguard(name));
  await build().finally(() => writeFileSync(path, original));
}
