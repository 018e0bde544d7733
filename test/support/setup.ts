// Runs once, before any worker starts.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryFolder } from "../../infra/local/memory-folder.ts";
import { build } from "../../infra/tooling/build.mjs";

export default async function setup() {
  if (process.env.FORECADDIE_ISOLATED) await build();
  const root = mkdtempSync(join(tmpdir(), "fc"));
  process.env.TMPDIR = root;
  // The command line must not find a stack that the developer is running.
  process.env.XDG_STATE_HOME = root;
  process.env.NODE_COMPILE_CACHE = join(root, "compiled");
  const memory = memoryFolder();
  if (memory) process.env.FORECADDIE_TEST_MEMORY = memory.path;
  return () => {
    memory?.remove();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  };
}
