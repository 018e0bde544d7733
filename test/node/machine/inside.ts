// Runs programs in the node that create.sh has made.
import { chownSync, globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { run, succeeds } from "../../support/programs.ts";

const { NODE_DIR = "", NODE_INIT, NODE_OWNER, NODE_CGROUPS = "" } = process.env;
if (!NODE_INIT) throw new Error("These tests need a node: run them with `npm run test:node`");

/** As init.sh sets them up. */
export const NODE_ADDRESS = "10.243.0.1";
export const SERVICE_RANGE = "10.96.0.0/16";
export const LOAD_BALANCER_NETWORK = "10.245";

/** Both have the same path inside the node and outside. */
export const TOOLS = join(NODE_DIR, "tools");
export const WORK = join(NODE_DIR, "work");

const PATH = [
  join(NODE_DIR, "bin"),
  ...[TOOLS, "/"].flatMap((root) => ["usr/bin", "usr/sbin", "bin", "sbin"].map((folder) => join(root, folder))),
];
const JOIN_CGROUPS = `for cgroup in ${NODE_CGROUPS}; do echo $$ >$cgroup/cgroup.procs; done; exec "$@"`;

/** The command that runs `command` as the node's root. */
export function inNode(command: string[]): string[] {
  const enter = ["nsenter", "--all", `--target=${NODE_INIT}`, `--wdns=${WORK}`];
  const env = ["env", "--ignore-environment", `PATH=${PATH.join(":")}`, `HOME=${WORK}`];
  return ["sh", "-ec", JOIN_CGROUPS, "sh", ...enter, ...env, ...command];
}

/** Returns what the program printed, and throws if it failed. */
export async function succeed([program, ...args]: string[], options = {}): Promise<string> {
  return (await succeeds(run(program, args, options), [program, ...args].slice(-12).join(" "))).stdout;
}

/** Writes a file that the node can read, and returns its path. */
export function writeNodeFile(name: string, content: string | object): string {
  const path = join(WORK, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  chownSync(path, Number(NODE_OWNER), Number(NODE_OWNER));
  return path;
}

/** Signals every process of a container, and tells whether it had any. */
export function signalContainer(id: string, signal: NodeJS.Signals): boolean {
  return processesOf(id)
    .map((pid) => tryKill(pid, signal))
    .includes(true);
}

/** The command line of each of a container's processes. */
export function commandsOf(id: string): string[] {
  return processesOf(id).map((pid) => readIfThere(`/proc/${pid}/cmdline`).replaceAll("\0", " ").trim());
}

function processesOf(id: string): number[] {
  const root = NODE_CGROUPS.split(" ").find((cgroup) => cgroup.includes("/memory/"));
  const procs = readIfThere(`${root}/kubepods/**/${id.replace("containerd://", "")}/cgroup.procs`);
  return procs.split("\n").filter(Boolean).map(Number);
}

/** A container or a process may have ended meanwhile. */
function readIfThere(pattern: string): string {
  try {
    return readFileSync(globSync(pattern)[0], "utf8");
  } catch {
    return "";
  }
}

/** A process may end at any time, as all do when their container's first one is killed. */
function tryKill(pid: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}
