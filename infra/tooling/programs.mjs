// Finds the programs of catalog.mjs, and installs those that are missing.
import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, join, resolve } from "node:path";
import { PROGRAMS } from "./catalog.mjs";
import { installConda, installDebian, installGo } from "./installers.mjs";

/** @typedef {import("./catalog.mjs").Program} Program */

const CACHE =
  process.env.FORECADDIE_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "forecaddie");

/** This variable passes the paths found to child processes, so that they need not check each version again. */
const FOUND = "FORECADDIE_PROGRAMS";

/** @type {(name: string) => Program} */
const programNamed = (name) => PROGRAMS[name] ?? { needs: "any version" };

/**
 * The full path of a suitable program.
 * @param {string} name
 * @returns {string}
 */
export function programPath(name) {
  const path = find(name);
  if (!path) throw new Error(`${name} (${programNamed(name).needs}) is not installed. \`npm test\` installs it.`);
  return path;
}

/**
 * Makes `path` the program of that name, for this process and its children.
 * @param {string} name
 * @param {string} path
 * @returns {void}
 */
export function useProgram(name, path) {
  process.env[FOUND] = JSON.stringify({ ...found(), [name]: path });
}

/** @type {() => Record<string, string>} */
const found = () => JSON.parse(process.env[FOUND] ?? "{}");

/**
 * Installs those of `names` that are missing, and uses the network only then.
 * @param {string[]} names
 * @returns {void}
 */
export function ensurePrograms(names) {
  const missing = names.filter((name) => !find(name));
  const conda = ["micromamba", "mamba", "conda"].flatMap(onPath)[0];
  const apt = onPath("apt-get")[0];
  const uninstallable = missing.filter(
    (name) => !programNamed(name).goPackage && !(programNamed(name).conda ? conda : apt),
  );
  if (uninstallable.length > 0) {
    throw new Error(
      `These programs are missing or too old: ${uninstallable.map((name) => `${name} (${programNamed(name).needs})`).join(", ")}.\n` +
        "Put them on PATH, or install micromamba, mamba or conda, which will then fetch those that conda-forge has.",
    );
  }
  for (const [index, name] of missing.entries()) {
    if (find(name)) continue;
    const program = programNamed(name);
    const prefix = prefixOf(program);
    const source = program.conda
      ? `${program.conda.join(" ")} from conda-forge`
      : (program.goPackage ?? `${program.debian?.join(" ")} from Debian`);
    console.error(`[${index + 1}/${missing.length}] Installing ${source} into ${prefix}`);
    rmSync(prefix, { recursive: true, force: true });
    mkdirSync(CACHE, { recursive: true });
    if (program.conda) installConda(conda ?? "", prefix, program.conda);
    else if (program.goPackage) {
      ensurePrograms(["go"]);
      (program.goInstaller ?? installGo)(programPath("go"), prefix, program.goPackage);
    } else installDebian(prefix, program.debian ?? [name]);
    writeFileSync(join(prefix, ".complete"), "");
    programPath(name);
  }
}

/** @type {(name: string) => string | undefined} */
function find(name) {
  const known = found()[name];
  if (known) return known;
  const program = programNamed(name);
  const prefix = prefixOf(program);
  const cached = existsSync(join(prefix, ".complete")) ? ["bin", "sbin", "usr/bin", "usr/sbin", "share"] : [];
  const path = [
    ...(name === "node" ? [process.execPath] : []),
    ...(program.cacheOnly ? [] : onPath(name)),
    ...cached.map((folder) => join(prefix, folder, program.file ?? name)).filter(isExecutable),
  ].find((candidate) => isSuitable(candidate, program));
  if (path) useProgram(name, path);
  return path;
}

/** @type {(program: Program) => string} */
function prefixOf({ conda, debian, goPackage }) {
  if (goPackage) return join(CACHE, `go-${basename(goPackage)}`);
  return join(CACHE, conda?.[0]?.replace("=", "-") ?? `debian-${debian?.[0]}`);
}

/** @type {(name: string) => string[]} */
function onPath(name) {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin", "/sbin"].filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).filter(isExecutable);
}

/** @type {(path: string) => boolean} */
function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** @type {(path: string, program: Program) => boolean} */
function isSuitable(path, { versionArguments, suitable }) {
  if (!suitable) return true;
  const { stdout, stderr } = spawnSync(path, versionArguments, {
    encoding: "utf8",
    timeout: 60_000,
    env: { ...process.env, KUBECONFIG: "/dev/null" },
  });
  return suitable.test(`${stdout}${stderr}`);
}
