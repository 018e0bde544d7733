// Proof that the harness can fail: each entry takes one safeguard out of a copy of the sources.
import { cpSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../infra/local/files.ts";
import { temporaryDirectory } from "../support/programs.ts";

interface Safeguard {
  file: string;
  remove: string;
  put: string;
  /** Seeds with none of these faults are passed over, to save time. */
  exposedBy: RegExp;
}

export const SAFEGUARDS: Record<string, Safeguard> = {};

export function withoutSafeguard(name: string): string {
  const { file, remove, put } = SAFEGUARDS[name];
  const parts = readFileSync(join(ROOT, file), "utf8").split(remove);
  if (parts.length !== 2) throw new Error(`${file} no longer holds this exactly once: ${remove}`);
  return parts.join(put);
}

/** Returns the folder of a copy of the project. */
export function copyWithout(name: string): string {
  const copy = temporaryDirectory();
  for (const part of ["functions", "shared", "infra", "test", "package.json", "serverless.yml"]) {
    cpSync(join(ROOT, part), join(copy, part), { recursive: true });
  }
  symlinkSync(realpathSync(join(ROOT, "node_modules")), join(copy, "node_modules"));
  writeFileSync(join(copy, SAFEGUARDS[name].file), withoutSafeguard(name));
  return copy;
}
