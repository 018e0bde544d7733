import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { programPath } from "../../../infra/tooling/programs.mjs";
import { makeCgroups, removeCgroups } from "./cgroups.ts";
import { obstacle } from "./obstacle.ts";
import { installTools, NODE_PROGRAMS } from "./tools.ts";

/** Tells `.ci/run` that nothing ran. */
const CANNOT_RUN = 77;
/** Root inside the node is this user outside, who owns nothing else. */
const OWNER = 1_000_000;

/** Makes a node, runs `command` in its network, and removes every trace of it. Sets this process's exit code. */
export async function runBesideNode(command: string[], input: "ignore" | "inherit" = "ignore"): Promise<void> {
  const cause = obstacle();
  if (cause) {
    console.error(`The real-node suite DID NOT RUN: ${cause}.`);
    process.exit(CANNOT_RUN);
  }

  const tools = installTools();
  const dir = mkdtempSync(join(tmpdir(), "forecaddie-node-"));
  chmodSync(dir, 0o755);
  try {
    const env = {
      ...process.env,
      FORECADDIE_ISOLATED: "1",
      TMPDIR: dir,
      NODE_DIR: dir,
      NODE_OWNER: String(OWNER),
      NODE_TOOLS: tools,
      NODE_PROGRAMS: NODE_PROGRAMS.map(programPath).join(" "),
      NODE_CGROUPS: makeCgroups(OWNER).join(" "),
    };
    // When the first process of these namespaces ends, the kernel ends all others, and their mounts go with them.
    const contained = ["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--mount-proc", "--fork", "--kill-child"];
    const [program, ...args] = [...contained, "test/node/machine/create.sh", ...command];
    const child = spawn(program, args, { env, stdio: [input, "inherit", "inherit"] });
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill("SIGKILL"));
    process.exitCode = (await once(child, "exit"))[0] === 0 ? 0 : 1;
  } finally {
    await removeCgroups();
    if (readFileSync("/proc/self/mountinfo", "utf8").includes(dir)) {
      console.error(`A mount under ${dir} is left`);
      process.exitCode = 1;
    } else rmSync(dir, { recursive: true, maxRetries: 5 });
  }
}
