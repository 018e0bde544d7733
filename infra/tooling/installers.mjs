// Installs a program into a folder of its own, from conda-forge, Debian or its Go source. None of this needs root.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** @type {(conda: string, prefix: string, packages: string[]) => void} */
export function installConda(conda, prefix, packages) {
  const channel = ["--override-channels", "--channel", "conda-forge"];
  install(conda, ["create", "--yes", "--prefix", prefix, ...channel, ...packages]);
  const launcher = join(prefix, "bin", "cfn-lint");
  if (existsSync(launcher)) {
    // conda-forge's cfn-lint launcher imports a module that the package does not have, so it is replaced.
    rmSync(launcher);
    const script = `#!/bin/sh\nexec "\${0%/*}/python" -W ignore -c 'from cfnlint.runner import main; main()' "$@"\n`;
    writeFileSync(launcher, script, { mode: 0o755 });
  }
}

/**
 * Only unpacks the packages, so no daemon starts. It fetches its own package lists, since the system's may be stale.
 * @param {string} prefix
 * @param {string[]} names
 * @returns {void}
 */
export function installDebian(prefix, names) {
  const work = join(prefix, "apt");
  mkdirSync(join(work, "partial"), { recursive: true });
  const settings = [`Dir::State::Lists=${work}`, `Dir::Cache=${work}`, "APT::Sandbox::User=root"];
  const options = settings.flatMap((setting) => ["-o", setting]);
  install("apt-get", [...options, "update"], work);
  const downloadOnly = ["--yes", "--download-only", "--no-install-recommends", "-o", "Debug::NoLocking=1"];
  // `install` fetches the dependencies that the system lacks. `download` fetches the packages even if it has them.
  install("apt-get", [...options, "-o", `Dir::Cache::archives=${work}`, "install", ...downloadOnly, ...names], work);
  install("apt-get", [...options, "download", ...names], work);
  for (const file of readdirSync(work)) if (file.endsWith(".deb")) install("dpkg", ["-x", file, prefix], work);
  rmSync(work, { recursive: true });
}

/** @type {(go: string, prefix: string, goPackage: string) => void} */
export function installGo(go, prefix, goPackage) {
  install("env", [`GOBIN=${join(prefix, "bin")}`, "CGO_ENABLED=0", go, "install", goPackage], dirname(prefix));
}

/**
 * Builds Gateway API's conformance suite and the backend that it deploys. `go install` takes neither a test nor a
 * module that replaces a dependency, so they are built from an empty module that requires the suite's.
 * @type {typeof installGo}
 */
export function installConformance(go, prefix, goPackage) {
  const [suite = "", version] = goPackage.split("@");
  mkdirSync(prefix);
  const requires = [suite, dirname(suite)].map((name) => `require ${name} ${version}\n`);
  // Without a `go` line, Go would fetch the go.mod of every release that any dependency has ever required.
  writeFileSync(join(prefix, "go.mod"), `module conformance\ngo 1.26.0\n${requires.join("")}`);
  const build = (/** @type {string[]} */ ...args) => install("env", ["CGO_ENABLED=0", go, ...args], prefix);
  build("test", "-mod=mod", "-c", "-o", "bin/gateway-conformance", suite);
  build("build", "-mod=mod", "-o", "bin/echo-basic", `${suite}/echo-basic`);
}

/**
 * Copies the CRDs of the standard channel out of Gateway API's module.
 * @type {typeof installGo}
 */
export function installGatewayCrds(go, prefix, goPackage) {
  const download = ["mod", "download", goPackage];
  install(go, download, dirname(prefix));
  const { stdout } = spawnSync(go, download.toSpliced(2, 0, "-json"), { cwd: dirname(prefix), encoding: "utf8" });
  const [from, to] = [join(JSON.parse(stdout).Dir, "config/crd/standard"), join(prefix, "share", "gateway-api-crds")];
  // Go's folders are read-only, and a copy of one could not be removed.
  mkdirSync(to, { recursive: true });
  for (const file of readdirSync(from)) cpSync(join(from, file), join(to, file));
}

/** @type {(command: string, args: string[], cwd?: string) => void} */
function install(command, args, cwd) {
  const { status } = spawnSync(command, args, { cwd, stdio: ["ignore", 2, 2] });
  if (status !== 0) throw new Error(`\`${command} ${args.join(" ")}\` failed. Run again to retry.`);
}
