import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { addGlobalOptions, contextOf } from "../../../infra/cli/context.ts";
import { folderWith } from "../../support/cli.ts";

const sample = JSON.parse(readFileSync("test/unit/fixtures/formats/stack-announcement-v1.json", "utf8"));
/** Above any pid that Linux or macOS gives out. */
const DEAD = 2 ** 30;

const endpointOf = (n: number) => `http://127.0.0.1:${n}`;
const stacks = folderWith(
  Object.fromEntries(
    [1, 2, 3].map((n) => [
      `${n}/stack.json`,
      JSON.stringify({ name: "local", kubeconfig: "k", awsEndpoint: endpointOf(n) }),
    ]),
  ),
);
const announced = (n: number, pid: number) => JSON.stringify({ ...sample, pid, dir: join(stacks, `${n}`), started: n });

beforeEach(() => {
  const files = { 1: announced(1, process.pid), 2: announced(2, process.pid), 3: announced(3, DEAD), 4: "{" };
  const state = folderWith(
    Object.fromEntries(Object.entries(files).map(([n, text]) => [`forecaddie/stacks/${n}.json`, text])),
  );
  vi.stubEnv("XDG_STATE_HOME", state).stubEnv("AWS_ENDPOINT_URL", undefined).stubEnv("FORECADDIE_STAGE", undefined);
  vi.spyOn(process.stderr, "write").mockReturnValue(true);
});

afterEach(() => {
  vi.unstubAllEnvs().restoreAllMocks();
});

test.for([
  ["the newest live stack", [], {}, "local", endpointOf(2)],
  ["--dir", ["--dir", join(stacks, "1")], {}, "local", endpointOf(1)],
  ["a running stack's endpoint", [], { AWS_ENDPOINT_URL: `${endpointOf(1)}/` }, "local", endpointOf(1)],
  ["another endpoint on loopback", [], { AWS_ENDPOINT_URL: endpointOf(9) }, "local", endpointOf(9)],
  ["a remote endpoint", [], { AWS_ENDPOINT_URL: "https://aws.example.com" }, "dev", undefined],
  ["--stage", ["--stage", "prod"], {}, "prod", undefined],
  ["FORECADDIE_STAGE", [], { FORECADDIE_STAGE: "prod" }, "prod", undefined],
  ["--region", ["--region", "eu-west-1"], {}, "dev", undefined],
  ["--profile", ["--profile", "work"], {}, "dev", undefined],
])("%s decides which stack is meant", async ([, args, env, stage, endpoint]) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const program = new Command();
  addGlobalOptions(program);
  const context = await contextOf(program.parse(args, { from: "user" }));
  expect([context.stack, context.aws.endpoint]).toEqual([`forecaddie-${stage}`, endpoint]);
});
