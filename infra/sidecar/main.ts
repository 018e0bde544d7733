// The sidecar's entry point. It checks the flags, and then turns this process into the supervisor, which runs the worker.
import { mkdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../shared/kube/errors.ts";
import { log } from "../../shared/runtime/log.ts";
import { parseFlags } from "./flags.ts";
import { SUPERVISOR } from "./supervisor.ts";

/** The worker mostly waits. Without the optimising compilers it takes 9 MB less, and no more CPU time. */
const WORKER_NODE_FLAGS = [
  "--no-opt",
  "--no-maglev",
  "--max-semi-space-size=1",
  "--optimize-for-size",
  "--v8-pool-size=1",
];

try {
  const args = process.argv.slice(2);
  const { runDirectory } = parseFlags(args).layout;
  mkdirSync(runDirectory, { recursive: true });
  const bundle = fileURLToPath(new URL("sidecar-worker.mjs", import.meta.url));
  const worker = [process.execPath, ...WORKER_NODE_FLAGS, bundle, ...args];
  if (!process.execve) throw new Error("The sidecar needs Node 24, on a system with /bin/sh");
  process.execve("/bin/sh", ["sh", "-c", SUPERVISOR, "supervisor", runDirectory, ...worker], process.env);
} catch (error) {
  log("ERROR", messageOf(error));
  process.exit(2);
}
