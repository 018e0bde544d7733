// What serving requests takes.
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { cpuMs } from "../../support/processes.ts";
import { filesIn, memoryOf, sum } from "./machine.ts";
import { load } from "./traffic.ts";

const LOAD_SECONDS = 2;
const PROFILE_SECONDS = 10;

/** One short run, and the memory in use at its end. */
export async function throughput(subject, { dir, size }) {
  const [server] = Object.values(subject.programs());
  const before = cpuMs(server);
  const { requests, perSecond } = await load(subject, { dir, hosts: size, seconds: LOAD_SECONDS });
  const cpuMicroseconds = (1000 * (cpuMs(server) - before)) / requests;
  return { perSecond, cpuMicroseconds, ...memoryBy(subject, "resident") };
}

/** Each process's highest memory so far. */
export async function peakMemory(subject) {
  return memoryBy(subject, "peak");
}

function memoryBy(subject, field: "resident" | "peak") {
  const parts = Object.entries(subject.programs()).map(([name, pid]) => [name, memoryOf(pid)]);
  const mb = sum(parts, ([, part]) => part[field]);
  const files = subject.runDirectory && filesIn(subject.runDirectory);
  return {
    mb,
    withFilesMb: mb + (files?.mb ?? 0),
    ...Object.fromEntries(parts.map(([name, part]) => [`${name}Mb`, part[field]])),
    ...(files && { filesMb: files.mb, files: files.entries, repeatedMb: sum(parts, ([, part]) => part.repeated) }),
  };
}

/** Saves profiles of Caddy's CPU and heap under the same load, for `go tool pprof`. */
export async function profile(subject, { dir, size, output }) {
  const save = async (name: string, query: string) => {
    const file = join(output, `caddy-${size}-${name}.pprof`);
    const path = `/debug/pprof/${query}`;
    const [answer] = await once(get({ socketPath: subject.adminSocket, host: "127.0.0.1", path }), "response");
    if (answer.statusCode !== 200) throw new Error(`Caddy answers ${answer.statusCode} to ${path}`);
    await pipeline(answer, createWriteStream(file));
    return file;
  };
  const [cpu] = await Promise.all([
    save("cpu", `profile?seconds=${PROFILE_SECONDS}`),
    load(subject, { dir, hosts: size, seconds: PROFILE_SECONDS }),
  ]);
  return { cpu, heap: await save("heap", "heap?gc=1") };
}
