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

function field(pid: number, name: string): string | undefined {
  return attempt(() => new RegExp(`^${name}:\\s+(\\S+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}

export function parentOf(pid: number): number {
  return Number(field(pid, "PPid"));
}

export function residentMb(pid: number): number {
  return Number(field(pid, "VmRSS") ?? 0) / 1024;
}

/** Those of `pids` that still run. */
export function alive(pids: number[]) {
  return probe(() => pids.filter((pid) => !"XZ".includes(field(pid, "State") ?? "X")));
}

export function descendants(root: number): number[] {
  const byParent = Map.groupBy(readdirSync("/proc").map(Number).filter(Boolean), parentOf);
  const below = (pid) => (byParent.get(pid) ?? []).flatMap((child) => [child, ...below(child)]);
  return below(root);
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
