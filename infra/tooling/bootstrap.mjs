// Runs `npm start`, `npm test` and so on: installs and builds what is missing, then runs the task on Node 24.
// Plain JavaScript with no dependencies, because it starts on Node 20 in a fresh clone.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, lstatSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "./build.mjs";
import { STACK_PROGRAMS } from "./catalog.mjs";
import { ensurePrograms, programPath, useProgram } from "./programs.mjs";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const ISOLATE = join(ROOT, "test", "support", "isolate");
const SCENARIO_PROGRAMS = [...STACK_PROGRAMS, "ip", "openssl"];

const CHECKS = {
  lint: ["biome", "check", "--error-on-warnings", "."],
  types: ["tsc", "-p", "."],
  "the page's types": ["tsc", "-p", "infra/cli/dashboard/page"],
  imports: ["depcruise", "functions", "shared", "infra"],
};

/** @type {Record<string, {programs: string[], perform(args: string[]): Promise<number>}>} */
const TASKS = {
  start: {
    programs: STACK_PROGRAMS,
    // npm runs scripts in the package's folder, but a relative --dir must start from the user's folder.
    perform: (args) => run(["node", join(ROOT, "dist", "cli.mjs"), "local", ...args], process.env.INIT_CWD),
  },
  test: {
    programs: [...SCENARIO_PROGRAMS, "moto_server", "cfn-lint", "pebble", "nginx-with-modules", "promtool"],
    perform: (args) => test(args.length > 0 ? {} : CHECKS, args),
  },
  fleet: {
    programs: [...SCENARIO_PROGRAMS, "moto_server", "cfn-lint", "pebble", "prometheus"],
    perform: (args) => test({}, ["--config=test/scenario/vitest.fleet.config.ts", ...args]),
  },
  dashboard: {
    programs: [...SCENARIO_PROGRAMS, "chromium"],
    perform: (args) => test({}, ["--config=test/dashboard/vitest.config.ts", ...args]),
  },
  quick: { programs: SCENARIO_PROGRAMS, perform: (args) => test(CHECKS, ["test/unit", ...args]) },
  caddy: {
    programs: [
      ...SCENARIO_PROGRAMS,
      "newest-pebble",
      "nginx-with-modules",
      "newest-caddy",
      "oldest-caddy",
      "unsafe-caddy",
    ],
    perform: (args) => {
      useProgram("caddy", programPath("newest-caddy"));
      return test({}, ["--config=test/caddy/vitest.config.ts", ...args]);
    },
  },
  node: {
    programs: [...SCENARIO_PROGRAMS, "pebble", "newest-caddy", "oldest-caddy"],
    perform: (args) => run(["node", "test/node/main.ts", ...args]),
  },
  conformance: {
    programs: [...SCENARIO_PROGRAMS, "newest-caddy", "oldest-caddy", "gateway-api-crds", "gateway-conformance"],
    perform: (args) => run(["node", "test/conformance/main.ts", ...args]),
  },
  faults: { programs: SCENARIO_PROGRAMS, perform: (args) => run([ISOLATE, "node", "test/faults/main.ts", ...args]) },
  bench: {
    programs: [...SCENARIO_PROGRAMS, "traefik", "wrk", "nginx", "gateway-api-crds"],
    perform: (args) => run([ISOLATE, "node", "test/bench/main.ts", ...args]),
  },
};

let interrupted = false;

/**
 * Runs a command to its end, passing signals on, and returns its exit code.
 * @param {string[]} command
 * @param {string} [cwd]
 * @returns {Promise<number>}
 */
async function run([program = "", ...args], cwd = ROOT) {
  if (interrupted) return 1;
  const child = spawn(program, args, { cwd, stdio: "inherit" });
  const passOn = (/** @type {NodeJS.Signals} */ signal) => {
    interrupted = true;
    child.kill(signal);
  };
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  for (const signal of signals) process.on(signal, passOn);
  const [code] = await once(child, "exit");
  for (const signal of signals) process.off(signal, passOn);
  return code ?? 1;
}

/** @type {(checks: Record<string, string[]>, vitestArgs: string[]) => Promise<number>} */
async function test(checks, vitestArgs) {
  const broken = [];
  for (const [name, command] of Object.entries(checks)) {
    console.error(`Checking ${name}`);
    if ((await run(command)) !== 0) broken.push(name);
  }
  const folder = mkdtempSync(join(tmpdir(), "forecaddie-"));
  const file = join(folder, "results.json");
  const reporters = ["--reporter=default", "--reporter=json", `--outputFile=${file}`];
  const code = await run([ISOLATE, "vitest", "run", ...reporters, ...vitestArgs]);
  const { numPassedTests = 0, numFailedTests = 0 } = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  rmSync(folder, { recursive: true });
  // A file that cannot be loaded fails the run without failing a test.
  const failed = broken.length + Math.max(numFailedTests, code === 0 ? 0 : 1);
  if (broken.length > 0) console.log(`Failed checks: ${broken.join(", ")}`);
  console.log(`${numPassedTests} passed, ${failed} failed`);
  return failed === 0 ? 0 : 1;
}

/**
 * Whether node_modules holds what package-lock.json lists. A symlink is shared, so it is left alone.
 * @returns {boolean}
 */
function packagesAreCurrent() {
  const modules = join(ROOT, "node_modules");
  if (lstatSync(modules, { throwIfNoEntry: false })?.isSymbolicLink()) return true;
  /** @type {(file: string) => Record<string, {version: string, optional?: boolean}>} */
  const packagesIn = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")).packages : {});
  const installed = packagesIn(join(modules, ".package-lock.json"));
  return Object.entries(packagesIn(join(ROOT, "package-lock.json"))).every(
    ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
  );
}

/** @type {(argv: string[]) => Promise<number>} */
async function main([name = "", ...args]) {
  const task = TASKS[name];
  if (!task) throw new Error(`Usage: bootstrap.mjs ${Object.keys(TASKS).join("|")} [ARGUMENT...]`);
  ensurePrograms(task.programs);
  const [nodeFolder, ...folders] = task.programs.map((program) => dirname(programPath(program)));
  const path = [nodeFolder, join(ROOT, "node_modules", ".bin"), process.env.PATH, ...new Set(folders)];
  process.env.PATH = path.join(delimiter);
  if (!packagesAreCurrent()) {
    console.error("Installing npm packages");
    if ((await run(["npm", "ci", "--include=dev", "--no-audit", "--no-fund"])) !== 0)
      throw new Error("`npm ci` failed.");
  }
  if ((await build()).length > 0) console.error("Built the functions and programs into dist/");
  return task.perform(args);
}

process.exitCode = await main(process.argv.slice(2)).catch((error) => {
  console.error(`error: ${error.message}`);
  return 1;
});
