// The figures in docs/security.md and docs/limits.md. Run: test/support/isolate node test/bench/guards.ts [limits]
import { rmSync } from "node:fs";
import { ingress, secret } from "../support/builders.ts";
import { nginxAnnotations } from "../support/cli.ts";
import { HASHES, PASSWORD } from "../support/passwords.ts";
import { run, succeeds, temporaryDirectory, tool } from "../support/programs.ts";
import { buildRelease } from "../support/release.ts";
import { startStack } from "../support/stack.ts";
import { median, quiet } from "./compare/machine.ts";
import { hostOf, keyOf, PORT, startPods, Workload } from "./compare/workload.ts";

const HOSTS = Number(process.env.HOSTS ?? 1000);
const ROUNDS = Number(process.env.ROUNDS ?? 9);
const SECONDS = 2;

/** A browser sends about this many. */
const BROWSER = Array.from({ length: 14 }, (_, n) => `X-Browser-Header-${n}: value`);

const PLAIN = hostOf(0).split(".")[0];
const { namespace } = keyOf(0);

/** Each is a host, a path and further headers. */
const CASES = {
  "A plain route": [PLAIN, "/api/x"],
  "A plain route, with 14 more headers": [PLAIN, "/api/x", ...BROWSER],
  "An encoded slash, on a host with a guarded path": ["mixed", "/api/group%2Fproject"],
  "auth-url": ["session", "/"],
  "An apr1 password": ["password", "/", `Authorization: Basic ${Buffer.from(`ann:${PASSWORD}`).toString("base64")}`],
};

/** By host. The first release has no limits, so these are compared with a plain route instead. */
const LIMITS = {
  rate: { "limit-rps": "1000000" },
  connections: { "limit-connections": "1000" },
  refused: { "limit-rpm": "1" },
};

function guarded(name: string, annotations, path = "/", host = `${name}.example.com`) {
  return ingress(
    name,
    { [path]: `service-0:${PORT}` },
    { namespace, host, annotations: nginxAnnotations(annotations) },
  );
}

async function start(root?: string) {
  const stack = await startStack({
    root,
    values: { options: { updateStatus: false, sslRedirect: false, hostGraceSeconds: null } },
  });
  const [cluster] = stack.clusters;
  await new Workload(cluster.plane).growTo(HOSTS);
  await cluster.apply(
    secret("users", { auth: `ann:${HASHES.apr1}` }, { namespace }),
    guarded("mixed", {}),
    guarded("admin", { "allowlist-source-range": "192.0.2.0/24" }, "/admin", "mixed.example.com"),
    guarded("session", { "auth-url": `http://service-1.${namespace}.svc:${PORT}/` }),
    guarded("password", { "auth-type": "basic", "auth-secret": "users" }),
    guarded("unlimited", {}),
    ...Object.entries(LIMITS).map(([name, annotations]) => guarded(name, annotations)),
  );
  await cluster.invoke("reconcile-config");
  await cluster.loaded();
  // The first release's forwarder has no cursor for `cloud.idle()` to wait on.
  await quiet();
  return stack;
}

async function rate({ clusters: [{ http }] }, [host, path, ...headers]): Promise<number> {
  const flags = [`Host: ${host}.example.com`, ...headers].flatMap((header) => ["-H", header]);
  const args = ["-t1", "-c16", `-d${SECONDS}s`, ...flags, `http://127.0.0.1:${http}${path}`];
  const { stdout } = await succeeds(run(tool("wrk"), args));
  // The first release loses a few checks, so a failure is shown and does not end the run.
  if (host !== "refused" && /Non-2xx|Socket errors/.test(stdout))
    console.log(`${host}: ${/(Non-2xx|Socket errors).*/.exec(stdout)[0]}`);
  return Number(/Requests\/sec: +(\d+)/.exec(stdout)[1]);
}

/** Measures two rates in turn, and describes their medians and the median of their ratios. */
async function compare(baseline: () => Promise<number>, subject: () => Promise<number>): Promise<string> {
  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) rounds.push([await baseline(), await subject()]);
  // The first round only warms both up.
  rounds.shift();
  const [before, after] = [0, 1].map((side) => median(rounds, (round) => round[side]));
  const ratios = rounds.map(([first, second]) => second / first);
  const [ratio, least, most] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((one) => one.toFixed(2));
  return `${before} and ${after}, ratio ${ratio} (${least} to ${most})`;
}

const dir = temporaryDirectory();
const released = process.argv[2] === "limits" ? undefined : await start(await buildRelease());
const now = await start();
const stacks = released ? [released, now] : [now];
const pods = await startPods(dir);
try {
  for (const [name, request] of released ? Object.entries(CASES) : []) {
    const figures = await compare(
      () => rate(released, request),
      () => rate(now, request),
    );
    console.log(`${name}, in the first release and now: ${figures}`);
  }
  for (const host of Object.keys(LIMITS)) {
    const figures = await compare(
      () => rate(now, ["unlimited", "/"]),
      () => rate(now, [host, "/"]),
    );
    console.log(`A plain route, and one with a limit (${host}): ${figures}`);
  }
} finally {
  await Promise.all([pods, ...stacks].map((part) => part.stop()));
  for (const path of [dir, ...stacks.map((stack) => stack.dir)]) rmSync(path, { recursive: true, force: true });
}
process.exit();
