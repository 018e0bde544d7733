import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import net from "node:net";
import { dirname, join } from "node:path";
import { Route53 } from "@aws-sdk/client-route-53";
import { afterAll, describe, expect, test } from "vitest";
import { ROOT } from "../../../infra/aws/package.ts";
import { listen } from "../../../infra/local/ports.ts";
import { testCloud } from "../../support/cloud.ts";
import { eventually, ingress, probe, request } from "../../support/index.ts";
import { alive, descendants, listeningAddresses, parentOf } from "../../support/processes.ts";
import { freePort, run, runCli, succeeds, temporaryDirectory, tool } from "../../support/programs.ts";
import { requireIsolation } from "../../support/stack.ts";

const PROCESSES = ["apiserver", "caddy", "cloud", "etcd", "forwarder", "sidecar"];
/** Ample for two clusters on a machine that runs other stacks too. */
const START_MS = 240_000;
const home = temporaryDirectory();
// Too long for a unix socket, and not one word for a shell.
const folder = `it's a folder ${"x".repeat(70)}`;
const dir = join(home, folder);
const env = { XDG_STATE_HOME: home };
const children = [];

const stackFile = () => JSON.parse(readFileSync(join(dir, "stack.json"), "utf8"));
const kubectl = async (args: string[], { input, kubeconfig = stackFile().kubeconfig } = {}) => {
  const flags = ["--kubeconfig", kubeconfig, "--cache-dir", home];
  return (await succeeds(run(tool("kubectl"), [...flags, ...args], { input }))).stdout;
};
const address = (name: string, kubeconfig?: string) =>
  probe(() => kubectl(["get", "ingress", name, "-o", "jsonpath={.status.loadBalancer.ingress[*].ip}"], { kubeconfig }));
const pointAt = (name: string) =>
  kubectl(["apply", "-f", "-"], { input: JSON.stringify(ingress(name, { "/": "demo:http" })) });

async function npmStart(...flags: string[]) {
  requireIsolation();
  const args = ["--prefix", ROOT, "start", "--", "--dir", folder, ...flags];
  const child = spawn("npm", args, { cwd: home, env: { ...process.env, ...env } });
  const session = { child, output: "", ended: once(child, "close") };
  children.push(child);
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      session.output += text;
    });
  }
  await eventually(() => child.exitCode !== null || expect(session.output).toContain("is ready"), {
    timeout: START_MS,
  });
  expect(child.exitCode, session.output).toBe(null);
  return session;
}

async function freshFlags(httpsPort?: number) {
  return [
    "--dir",
    temporaryDirectory(),
    "--http-port",
    await freePort(),
    "--https-port",
    httpsPort ?? (await freePort()),
  ];
}

afterAll(() => {
  for (const child of children) child.kill();
});

describe("npm start, from beginning to end", { timeout: START_MS + 180_000 }, () => {
  let session: Awaited<ReturnType<typeof npmStart>>;

  test("it prints a curl line that answers, and a kubectl line that works", async () => {
    session = await npmStart("--time-scale", "20");
    const printed = (pattern) => run("sh", ["-c", pattern.exec(session.output)[0]], { env: { HOME: home } });
    expect((await printed(/curl .*/)).stdout).toContain("Hello from the demo");
    expect((await printed(/\S*kubectl .*/)).stdout).toContain("demo.example.com");
    await expect(address("demo")).toBecome("127.0.0.1");
  });

  test("it prints the address of its dashboard", async () => {
    const [, origin, token] = /Dashboard +(\S+)\/#token=(\S+)/.exec(session.output);
    const answer = await fetch(`${origin}/api/fleet`, { headers: { authorization: `Bearer ${token}` } });
    expect(await answer.json()).toMatchObject({ clusters: ["local"], flags: expect.stringMatching(/^--dir '.+'$/) });
  });

  test("stack.json names the ports, files and processes, and everything binds loopback", async () => {
    const stack = stackFile();
    expect(stack).toEqual({
      name: "local",
      kubeconfig: expect.stringContaining(dir),
      http: 8080,
      https: 8443,
      caddyAdmin: expect.stringMatching(/^\/.*admin\.sock$/),
      awsEndpoint: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
      pids: Object.fromEntries(PROCESSES.map((name) => [name, expect.any(Number)])),
      members: [],
    });
    expect(statSync(stack.caddyAdmin).isSocket()).toBe(true);
    expect(await kubectl(["get", "service", "demo", "-o", "jsonpath={.spec.clusterIP}"])).toMatch(/^127\.96\./);
    const addresses = listeningAddresses(descendants(session.child.pid));
    expect(addresses.length).toBeGreaterThan(8);
    expect(addresses.filter((bound) => !/^[0-9A-F]{6}7F:/.test(bound))).toEqual([]);
  });

  test("the command line finds it untold, and the schedule runs", async () => {
    const { code, stderr } = await runCli(["status"], { env });
    expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining(dir) });
    const resyncs = probe(async () => (await testCloud(stackFile().awsEndpoint).metrics("ResyncSucceeded")).length > 1);
    await expect(resyncs).toBecome(true);
  });

  test("a second stack on the same folder is refused, and disturbs nothing", async () => {
    const before = stackFile();
    const { code, stderr } = await runCli(["local", "--dir", dir, "--http-port", String(await freePort())], { env });
    expect(code).not.toBe(0);
    expect(stderr).toContain(`already runs in ${dir}`);
    expect(stackFile()).toEqual(before);
  });

  test("every process that dies is replaced, and stack.json says so", async () => {
    const before = stackFile();
    for (const pid of Object.values(before.pids)) process.kill(pid, "SIGKILL");
    await eventually(() =>
      expect(PROCESSES.filter((name) => stackFile().pids[name] === before.pids[name])).toEqual([]),
    );
    expect({ ...stackFile(), pids: {} }).toEqual({ ...before, pids: {} });
    await eventually(() => pointAt("after"), { timeout: 60_000, interval: 500 });
    await expect(request(before, "after.example.com/")).toAnswer(200);
  });

  test("SIGTERM stops everything", async () => {
    const status = { status: { loadBalancer: { ingress: [{ ip: "203.0.113.9" }] } } };
    const patch = (...args) => kubectl(["-n", "forecaddie", "patch", "--type=merge", ...args]);
    await patch("service/forecaddie", "--subresource=status", "-p", JSON.stringify(status));
    await patch("configmap/forecaddie-options", "-p", JSON.stringify({ data: { classRequired: "true" } }));
    const pids = descendants(session.child.pid);
    session.child.kill("SIGTERM");
    await session.ended;
    await expect(alive(pids)).toBecome([]);
    expect(existsSync(join(dir, "stack.json"))).toBe(false);
  });

  test("the same folder resumes with its user's changes, and can grow a zone and a cluster", async () => {
    session = await npmStart("--time-scale=20", "--dns-zone", "Example.COM.", "--clusters", "2");
    const stack = stackFile();
    await expect(request(stack, "after.example.com/")).toMention("Hello from the demo");
    await expect(address("after")).toBecome("203.0.113.9");
    expect(await kubectl(["-n", "forecaddie", "get", "configmap/forecaddie-options", "-o", "yaml"])).toContain(
      "classRequired",
    );

    const [member] = stack.members;
    expect(Object.keys(member)).toEqual(Object.keys(stack));
    expect(member).toMatchObject({
      name: "local-2",
      awsEndpoint: stack.awsEndpoint,
      pids: { cloud: stack.pids.cloud },
    });
    await expect(request(member, "demo.example.com/")).toMention("cluster local-2");
    await expect(address("demo", member.kubeconfig)).toBecome("127.0.0.2");

    const route53 = new Route53(testCloud(stack.route53Endpoint).clientConfig);
    const { HostedZones } = await route53.listHostedZones({});
    expect(HostedZones).toMatchObject([{ Name: "example.com." }]);
    const demoAddresses = async () => {
      const { ResourceRecordSets: sets } = await route53.listResourceRecordSets({ HostedZoneId: HostedZones[0].Id });
      const records = sets.filter(({ Name, Type }) => Name === "demo.example.com." && Type === "A");
      return new Set(records.flatMap(({ ResourceRecords }) => ResourceRecords.map(({ Value }) => Value)));
    };
    await expect
      .poll(demoAddresses, { timeout: 120_000, interval: 250 })
      .toEqual(new Set(["203.0.113.9", "127.0.0.2"]));
  });

  test("killed outright, it leaves nothing behind", async () => {
    const supervisor = parentOf(stackFile().pids.etcd);
    const pids = descendants(supervisor);
    const runDirectory = dirname(stackFile().caddyAdmin);
    process.kill(supervisor, "SIGKILL");
    await expect(alive(pids)).toBecome([]);
    expect(runDirectory.startsWith("/dev/shm/") && existsSync(runDirectory), "a folder in memory").toBe(false);
  });
});

test("SIGINT while it starts stops what has started", async () => {
  const flags = ["--no-demo", ...(await freshFlags())];
  const child = spawn(process.execPath, [join(ROOT, "dist", "cli.mjs"), "local", ...flags], { stdio: "ignore" });
  children.push(child);
  await eventually(() => expect(descendants(child.pid).length).toBeGreaterThanOrEqual(3));
  const pids = descendants(child.pid);
  child.kill("SIGINT");
  expect(await once(child, "exit")).toEqual([0, null]);
  await expect(alive(pids)).toBecome([]);
});

test("a busy port is named, with the flag that chooses another", async () => {
  const [port, server] = [await freePort(), net.createServer()];
  await listen(server, port);
  const flags = await freshFlags(port);
  const { code, stderr } = await runCli(["local", ...flags]);
  server.close();
  expect(code).not.toBe(0);
  expect(stderr).toContain(`Port ${port} on 127.0.0.1 is already in use. Choose another with --https-port.`);
});

test.for([
  ["--http-port", "70000"],
  ["--clusters", "0"],
  ["--time-scale", "fast"],
  ["--dns-zone", "not a zone"],
  ["--values", "missing.yaml"],
])("%s %s is refused", async ([flag, value]) => {
  const { code, stderr } = await runCli(["local", flag, value], { cwd: home });
  expect(code).toBe(2);
  expect(stderr).toMatch(new RegExp(`${flag}.*'${value}'.*It must be`));
});
