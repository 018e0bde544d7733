import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, statfsSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";

export interface MemoryFolder {
  path: string;
  remove(): void;
}

const SHARED_MEMORY = "/dev/shm";
const TMPFS = 0x01021994;
/** A container often has only 64 MB there, which a large cluster's rows would fill. */
const LEAST_FREE_BYTES = 2 ** 30;

/** A folder in memory that only this user can enter, or undefined if the machine has no room for one. */
export function memoryFolder(): MemoryFolder | undefined {
  const path = tryToMake();
  if (!path) return undefined;
  // The shell's input ends when this process does, even by SIGKILL, so the folder never outlives it.
  const janitor = spawn("/bin/sh", ["-c", 'read -r _; rm -rf "$0"', path], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  janitor.on("error", () => {}).unref();
  (janitor.stdin as Socket).unref();
  return {
    path,
    remove(): void {
      rmSync(path, { recursive: true, force: true });
      janitor.kill();
    },
  };
}

function tryToMake(): string | undefined {
  try {
    const { type, bavail, bsize } = statfsSync(SHARED_MEMORY);
    if (type !== TMPFS || bavail * bsize < LEAST_FREE_BYTES) return undefined;
    return mkdtempSync(join(SHARED_MEMORY, "forecaddie-"));
  } catch {
    return undefined;
  }
}
