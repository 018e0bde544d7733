import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { ControlPlane } from "../../infra/local/control-plane.ts";
import { bundlePath } from "../../infra/local/files.ts";
import { freePort, LOOPBACK } from "../../infra/local/ports.ts";
import { answers, ready, Supervised } from "../../infra/local/process.ts";
import { build } from "../../infra/tooling/build.mjs";
import { programPath } from "../../infra/tooling/programs.mjs";

export { freePort, programPath as tool };

/** Removed when the run ends. */
export function temporaryDirectory(): string {
  return mkdtempSync(join(tmpdir(), "t"));
}

/** A pod's run directory. As in a pod, it is in memory if it can be, where its many small files cost far less. */
export function memoryDirectory(): string {
  return mkdtempSync(join(process.env.FORECADDIE_TEST_MEMORY ?? tmpdir(), "t"));
}

/** Runs a program to its end. `env` adds to this process's, and `undefined` in it removes a variable. */
export async function run(command: string, args: string[] = [], { env = {}, input = "", cwd } = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

/** Returns the result of `run`, and throws its output unless it succeeded. */
export async function succeeds(running, what = "The program") {
  const result = await running;
  if (result.code !== 0) throw new Error(`${what} exited with ${result.code}:\n${result.stdout}\n${result.stderr}`);
  return result;
}

/** Starts a program that is restarted if it dies, and waits until `check` passes. */
export async function startProgram(name: string, command: string[], check, { env, dir = temporaryDirectory() } = {}) {
  const program = new Supervised({ name, command, env, logFile: join(dir, `${name}.log`) });
  program.start();
  await ready([program], check);
  return program;
}

/** An etcd and an API server whose data need not survive. They are not started yet. */
export function disposablePlane(name: string, dir = temporaryDirectory()) {
  return ControlPlane.create({ name, dir, port: () => freePort(), disposable: true });
}

let building: Promise<unknown> | undefined;

/** Brings dist/ up to date, once a worker. */
export function built(): Promise<unknown> {
  building ??= build();
  return building;
}

/** The built `forecaddie` command. */
export async function runCli(args: string[], options = {}) {
  await built();
  return run(process.execPath, [bundlePath("cli"), ...args], options);
}

export function clientConfigFor(endpoint: string) {
  return { endpoint, region: "us-east-1", credentials: { accessKeyId: "test", secretAccessKey: "test" } };
}

export async function startMoto(env = {}) {
  const [port, program] = [await freePort(), programPath("moto_server")];
  const endpoint = `http://${LOOPBACK}:${port}`;
  const command = [program, "--host", LOOPBACK, "--port", String(port)];
  const moto = await startProgram("moto", command, () => answers(`${endpoint}/moto-api/`), {
    env: { PATH: `${dirname(program)}:${process.env.PATH}`, AWS_EC2_METADATA_DISABLED: "true", ...env },
  });
  return { endpoint, clientConfig: clientConfigFor(endpoint), log: () => moto.log(), stop: () => moto.stop("SIGKILL") };
}
