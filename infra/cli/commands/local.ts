import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import * as z from "zod";
import { quoted } from "../../../shared/runtime/phrases.ts";
import { runSession } from "../../local/session.ts";
import { STACK_PROGRAMS } from "../../tooling/catalog.mjs";
import { ensurePrograms, programPath } from "../../tooling/programs.mjs";
import { parser, portNumber, repeated, wholeNumberUpTo } from "../arguments.ts";
import { contextFor, type GlobalOptions } from "../context.ts";
import { startDashboard } from "../dashboard/server.ts";
import { announceStack, DEFAULT_DIR } from "../local-stacks/running.ts";
import { stackTarget } from "../target/choose.ts";

interface Flags {
  httpPort: number;
  httpsPort: number;
  demo: boolean;
  timeScale: number;
  dnsZone?: string[];
  clusters: number;
  gatewayApi?: boolean;
  values?: string[];
  service?: string[];
}

const scale = parser(z.coerce.number().min(0.01).max(1000), "a number from 0.01 to 1000");
const file = parser(z.string().refine(existsSync), "a file that exists");
const zone = parser(
  z
    .string()
    .trim()
    .toLowerCase()
    .overwrite((name) => name.replace(/\.(?=$|:)/, ""))
    .refine((name) => z.hostname().safeParse(name.replace(/:private$/, "")).success),
  "a domain name, such as example.com",
);

export function register(program: Command): void {
  program
    .command("local")
    .description(
      `run the whole system on this machine, with no AWS account and no Docker (state: --dir, or ${DEFAULT_DIR})`,
    )
    .option("--http-port <port>", "Caddy's HTTP port", portNumber, 8080)
    .option("--https-port <port>", "Caddy's HTTPS port", portNumber, 8443)
    .option("--no-demo", "apply no sample application or Ingress")
    .option("--time-scale <n>", "run the schedule and AWS's retries this many times faster", scale, 1)
    .option("--dns-zone <name>", "run a local Route 53 with this hosted zone, and turn DNS sync on", repeated(zone))
    .option("--clusters <n>", "run this many clusters on the one bus; the first is the hub", wholeNumberUpTo(20), 1)
    .option("--gateway-api", "serve Gateway API, with small CRDs and an address for each Gateway")
    .option("--values <file>", "further values for the chart", repeated(file))
    .option("--service <file>", "also run the functions of this serverless.yml", repeated(file))
    .action(async ({ dnsZone, service, ...flags }: Flags, command: Command) => {
      if (process.platform !== "linux") throw new Error("The local stack needs Linux: it uses all of 127.0.0.0/8.");
      ensurePrograms(STACK_PROGRAMS);
      await runSession({
        ...flags,
        dir: resolve(command.optsWithGlobals<GlobalOptions>().dir ?? DEFAULT_DIR),
        dnsZones: [...new Set(dnsZone)],
        services: service,
        announce: announceStack,
        serveDashboard: async (dir) =>
          startDashboard({ target: stackTarget(await contextFor({ dir })), flags: `--dir ${quoted(dir)}` }),
        cli: [programPath("node"), process.argv[1] ?? ""].map(quoted).join(" "),
      });
    });
}
