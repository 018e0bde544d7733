import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LAZY_GC } from "../../infra/local/control-plane.ts";
import { CaddyAdmin } from "../../infra/sidecar/caddy/admin.ts";
import { versionOf } from "../../infra/sidecar/caddy/versions.ts";
import { request } from "./http.ts";
import { until } from "./probe.ts";
import { freePort, startProgram, temporaryDirectory, tool } from "./programs.ts";

/** Calls Caddy's admin API, and returns its answer's JSON. */
export async function callAdmin(socketPath: string, path: string, body?: object) {
  const options = { socketPath, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const answer = await request({}, `127.0.0.1${path}`, { ...options, timeout: 0 });
  if (answer.status !== 200) throw new Error(`Caddy refuses ${path}: ${answer.body}`);
  return answer.body ? JSON.parse(answer.body) : undefined;
}

/** A Caddy with no config, and two free ports for one to listen on. By default it sends no spans anywhere. */
export async function startCaddy(env: object = { OTEL_TRACES_EXPORTER: "none" }, program = "caddy") {
  const dir = temporaryDirectory();
  const admin = join(dir, "admin.sock");
  const ports = { http: await freePort(), https: await freePort() };
  const caddy = await startProgram("caddy", [tool(program), "run"], () => callAdmin(admin, "/config/"), {
    env: { CADDY_ADMIN: `unix/${admin}`, XDG_DATA_HOME: dir, XDG_CONFIG_HOME: dir, ...LAZY_GC, ...env },
  });
  return {
    ...ports,
    admin,
    pid: caddy.pid,
    version: await versionOf(new CaddyAdmin(admin)),
    load: (config) =>
      callAdmin(admin, "/load", { ...config, admin: { listen: `unix/${admin}`, config: { persist: false } } }),
    get: (url: string, options?: object) => request(ports, url, options),
    log: () => caddy.log(),
    stop: () => caddy.stop("SIGKILL"),
  };
}

/** An old config's sockets close a moment after the load returns, and would reset a connection that they took. */
export function untilOneListener(ports: number[]): Promise<void> {
  const listenersOn = (port: number): number => {
    const listening = `0100007F:${port.toString(16).toUpperCase().padStart(4, "0")} 00000000:0000 0A`;
    return readFileSync("/proc/net/tcp", "utf8").split(listening).length - 1;
  };
  return until(() => ports.every((port) => listenersOn(port) === 1), "An old config still listens", { interval: 2 });
}
