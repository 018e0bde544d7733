// The figures in docs/security.md. Run: test/support/isolate node test/bench/guards.ts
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
  if (/Non-2xx|Socket errors/.test(stdout)) console.log(`${host}: ${/(Non-2xx|Socket errors).*/.exec(stdout)[0]}`);
  return Number(/Requests\/sec: +(\d+)/.exec(stdout)[1]);
}

const dir = temporaryDirectory();
const stacks = [await start(await buildRelease()), await start()];
const pods = await startPods(dir);
try {
  for (const [name, request] of Object.entries(CASES)) {
    const rounds = [];
    for (let round = 0; round <= ROUNDS; round++)
      rounds.push([await rate(stacks[0], request), await rate(stacks[1], request)]);
    // The first round only warms both up.
    rounds.shift();
    const [released, now] = [0, 1].map((side) => median(rounds, (round) => round[side]));
    const ratio = median(rounds, ([before, after]) => after / before).toFixed(2);
    console.log(`${name}: first release ${released}, now ${now}, ratio ${ratio}`);
  }
} finally {
  await Promise.all([pods, ...stacks].map((part) => part.stop()));
  for (const path of [dir, ...stacks.map((stack) => stack.dir)]) rmSync(path, { recursive: true, force: true });
}
process.exit();
