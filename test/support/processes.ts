// What /proc says of processes, any of which may end while it is being read.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { probe } from "./probe.ts";

function attempt(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const procFile = (path: string): string => attempt(() => readFileSync(`/proc/${path}`, "utf8")) ?? "";

function field(pid: number, name: string): string | undefined {
  return new RegExp(`^${name}:\\s+(\\S+)`, "m").exec(procFile(`${pid}/status`))?.[1];
}

export function programFileOf(pid: number): string | undefined {
  return attempt(() => readlinkSync(`/proc/${pid}/exe`));
}

export function parentOf(pid: number): number {
  return Number(field(pid, "PPid"));
}

/** `size` is a field of the process's status, such as `VmHWM` for the peak. */
export function residentMb(pid: number, size = "VmRSS"): number {
  return Number(field(pid, size) ?? 0) / 1024;
}

export function cpuMs(pid: number): number {
  const [user = 0, system = 0] = procFile(`${pid}/stat`).split(" ").slice(13, 15).map(Number);
  return (user + system) * 10;
}

/** Those of `pids` that still run. */
export function alive(pids: number[]) {
  return probe(() => pids.filter((pid) => !"XZ".includes(field(pid, "State") ?? "X")));
}

function childrenOf(pid: number): number[] {
  const threads = attempt(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  return threads.flatMap((thread) => procFile(`${pid}/task/${thread}/children`).split(" ").filter(Boolean)).map(Number);
}

/** The children that run for long: a shell's short commands, and its copies that are about to start one, are left out. */
export function programsOf(pid: number): number[] {
  return childrenOf(pid).filter((child) => !["", "sh", "sleep", "rm", "date"].includes(field(child, "Name") ?? ""));
}

export function descendants(pid: number): number[] {
  return childrenOf(pid).flatMap((child) => [child, ...descendants(child)]);
}

/** In the kernel's hexadecimal, where an IPv4 loopback address ends in 7F. */
export function listeningAddresses(pids: number[]): string[] {
  const files = pids.flatMap(
    (pid) => attempt(() => readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`)) ?? [],
  );
  const sockets = new Set(files.map((file) => attempt(() => readlinkSync(file))));
  return ["tcp", "tcp6", "udp", "udp6"]
    .flatMap((table) => readFileSync(`/proc/net/${table}`, "utf8").trim().split("\n").slice(1))
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => ["0A", "07"].includes(row[3]) && sockets.has(`socket:[${row[9]}]`))
    .map((row) => row[1]);
}
