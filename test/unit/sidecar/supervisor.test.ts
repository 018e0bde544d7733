import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { HEARTBEAT_FILE, HUNG_TICKS, SUPERVISOR, TICK_MS } from "../../../infra/sidecar/supervisor.ts";
import { temporaryDirectory } from "../../support/programs.ts";

test("a worker that computes may be silent for longer than a frozen one, but not for ever", async () => {
  const run = temporaryDirectory();
  const worker = ["nice", "sh", "-c", `echo "1 ${HUNG_TICKS}" >${HEARTBEAT_FILE}; while :; do :; done`];
  const began = performance.now();
  const supervisor = spawn("sh", ["-c", SUPERVISOR, "supervisor", run, ...worker], { cwd: run });
  onTestFinished(async () => {
    supervisor.kill();
    await once(supervisor, "exit");
  });
  const [line] = await once(createInterface(supervisor.stdout), "line");
  expect(line).toContain("The worker hangs");
  // Only a lower bound, which a slow machine cannot break.
  expect(performance.now() - began).toBeGreaterThan(5 * HUNG_TICKS * TICK_MS);
});
