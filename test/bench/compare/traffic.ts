import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import net from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { programPath } from "../../../infra/tooling/programs.mjs";
import { request } from "../../support/http.ts";
import { hostOf, PATHS } from "./workload.ts";

const POLL_MS = 3;
const NO_ANSWER = { status: 0, body: "" };

/** One request to application `n` on a connection of its own. A bare socket takes least from what is being timed. */
export async function ask({ http }, n: number) {
  const socket = net.connect(http, "127.0.0.1");
  socket.write(`GET /api/x HTTP/1.0\r\nHost: ${hostOf(n)}\r\n\r\n`);
  const answer = await text(socket).catch(() => "");
  return answer ? { status: Number(answer.split(" ")[1]), body: answer.split("\r\n\r\n")[1] } : NO_ANSWER;
}

/** The same, on a connection that the agent keeps. */
export function askAgain(ports, n: number, agent) {
  return request(ports, `${hostOf(n)}/api/x`, { agent }).catch(() => NO_ANSWER);
}

/** The same over HTTPS. Without the host's own certificate there is no answer. */
function askSecurely(ports, n: number) {
  return request(ports, `https://${hostOf(n)}/api/x`).catch(() => NO_ANSWER);
}

/** Returns once `holds` is true. */
export async function poll(holds: () => Promise<boolean>, signal: AbortSignal) {
  for (const started = performance.now(); !(await holds()); signal.throwIfAborted()) {
    // Polling must not take the cores from what it waits for. It adds at most 3 ms or 2%.
    await sleep(Math.max(POLL_MS, (performance.now() - started) / 50));
  }
}

/** Returns once application `n` answers 200, from one of `pods` if they are given. */
export function served(ports, n: number, signal: AbortSignal, pods?: string[]) {
  return poll(async () => {
    const { status, body } = await ask(ports, n);
    return status === 200 && (!pods || pods.includes(body));
  }, signal);
}

/** Returns once application `n` answers 200 over HTTPS, with the certificate `serial` if that is given. */
export function servedSecurely(ports, n: number, signal: AbortSignal, serial?: string) {
  return poll(async () => {
    const { status, certificate } = await askSecurely(ports, n);
    return status === 200 && (!serial || certificate.serialNumber === serial);
  }, signal);
}

/** Runs wrk on 16 keep-alive connections, over all paths of `hosts` applications weighted 1/rank. */
export async function load({ http }, { dir, hosts, seconds }) {
  const script = join(dir, "hosts.lua");
  writeFileSync(
    script,
    `local requests, at = {}, 0
    local paths = { ${PATHS.map((path) => `"${join(path, "x")}"`)} }
    function init()
      local bounds, total = {}, 0
      for rank = 1, ${hosts} do total = total + 1 / rank; bounds[rank] = total end
      math.randomseed(1)
      for i = 1, 50000 do
        local pick, low, high = math.random() * total, 1, ${hosts}
        while low < high do
          local middle = math.floor((low + high) / 2)
          if bounds[middle] < pick then low = middle + 1 else high = middle end
        end
        local host = string.format("${hostOf(0).replace(/\d+/, "%05d")}", low - 1)
        requests[i] = wrk.format("GET", paths[i % #paths + 1], { Host = host })
      end
    end
    function request() at = at % #requests + 1; return requests[at] end
    function done(it)
      local lost = it.errors.connect + it.errors.read + it.errors.write + it.errors.status
      print(string.format('{"requests":%d,"perSecond":%d,"lost":%d}', it.requests, it.requests * 1e6 / it.duration, lost))
    end`,
  );
  const args = ["-t1", "-c16", `-d${seconds}s`, "--timeout=30s", "-s", script, `http://127.0.0.1:${http}`];
  const { stdout } = await promisify(execFile)(programPath("wrk"), args);
  const { lost, ...figures } = JSON.parse(stdout.trim().split("\n").at(-1));
  if (lost > 0) throw new Error(`${lost} of ${figures.requests} requests failed while nothing changed`);
  return figures;
}
