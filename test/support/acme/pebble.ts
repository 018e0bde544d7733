import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { certificate, testAuthority } from "../certificates.ts";
import { request } from "../http.ts";
import { freePort, startProgram, temporaryDirectory, tool } from "../programs.ts";
import { startFront } from "./front.ts";
import { startResolver } from "./resolver.ts";

const LOOPBACK = "127.0.0.1";

/**
 * An ACME CA that really validates its challenges, by HTTP on `httpPort`. `macKeys` makes it require binding. `host` is
 * where pods reach it and its DNS.
 */
export async function startPebble(
  httpPort: number,
  { macKeys, validSeconds, host = LOOPBACK, program = "pebble" } = {},
) {
  const [dir, resolver] = [temporaryDirectory(), await startResolver(host)];
  const [port, management] = [await freePort(), await freePort()];
  const { cert, key } = certificate(["localhost", host]);
  const pebble = {
    listenAddress: `${LOOPBACK}:${port}`,
    managementListenAddress: `${LOOPBACK}:${management}`,
    certificate: join(dir, "cert"),
    privateKey: join(dir, "key"),
    httpPort,
    tlsPort: await freePort(),
    externalAccountBindingRequired: Boolean(macKeys),
    externalAccountMACKeys: macKeys,
    certificateValidityPeriod: validSeconds,
    // Later releases take the validity from here.
    profiles: { default: { validityPeriod: validSeconds ?? 90 * 86_400 } },
  };
  for (const [name, text] of Object.entries({ cert, key, config: JSON.stringify({ pebble }) }))
    writeFileSync(join(dir, name), text);
  const command = [tool(program), "-config", join(dir, "config"), "-dnsserver", resolver.address];
  const env = { PEBBLE_VA_NOSLEEP: "1", PEBBLE_WFE_NONCEREJECT: "1", PEBBLE_AUTHZREUSE: "0" };
  const root = request({ https: management }, "https://localhost/roots/0");
  const [running, front] = await Promise.all([
    startProgram("pebble", command, root.read, { env }),
    startFront(port, { cert, key }, host),
  ]);
  const done = (step: string, about?: string) =>
    front.calls.filter((call) => call.step === step && call.status < 300 && (!about || call.host === about));
  return Object.assign(front, {
    root: (await root).body,
    management,
    resolver,
    options: { acmeCA: front.directory, acmeTrustedRoots: testAuthority().cert, acmeResolvers: resolver.address },
    /** The orders that it has accepted, for this host or for all. */
    orders: (about?: string) => done("order", about),
    /** How many certificates it has signed. */
    issued: (about?: string) => done("finalize", about).length,
    log: () => running.log(),
    async stop() {
      if (running.running) for (const server of [resolver, front]) server.close();
      await running.stop("SIGKILL");
    },
  });
}
