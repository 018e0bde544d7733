import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { HEARTBEAT_FILE, HUNG_TICKS, SUPERVISOR } from "../../../infra/sidecar/supervisor.ts";

/** Supervises a worker that beats once and then runs `script`. Returns the first `count` lines of both. */
async function supervise(script, count) {
  const run = mkdtempSync(join(tmpdir(), "forecaddie-supervisor-"));
  const worker = ["nice", "sh", "-c", `echo "1 ${HUNG_TICKS}" >${HEARTBEAT_FILE}; ${script}`];
  const supervisor = spawn("sh", ["-c", SUPERVISOR, "supervisor", run, ...worker], { cwd: run });
  onTestFinished(async () => {
    supervisor.kill();
    await once(supervisor, "exit");
    rmSync(run, { recursive: true });
  });
  const lines = [];
  for await (const line of createInterface(supervisor.stdout)) if (lines.push(line) === count) break;
  return lines;
}

test.runIf(process.platform === "linux")(
  "a worker that computes may be silent for longer than a frozen one, but not for ever",
  { timeout: 60_000 },
  async () => {
    // The supervisor fills this file at each tick.
    const spinForTicks = `for tick in $(seq ${3 * HUNG_TICKS}); do : >alive; until [ -s alive ]; do :; done; done`;
    const lines = await supervise(`${spinForTicks}; echo finished; while :; do :; done`, 2);
    expect(lines).toEqual(["finished", expect.stringContaining("The worker hangs")]);
  },
);
