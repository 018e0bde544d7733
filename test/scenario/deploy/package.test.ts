import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { LambdaClient, ListFunctionsCommand } from "@aws-sdk/client-lambda";
import { beforeAll, onTestFinished } from "vitest";
import { ROOT } from "../../../infra/aws/package.ts";
import {
  built,
  eventually,
  expect,
  freePort,
  ingress,
  request,
  run,
  service,
  startBackend,
  startMoto,
  temporaryDirectory,
  test,
  tool,
} from "../../support/index.ts";
import { succeeds } from "../../support/programs.ts";
import { awsEnvironment, freshCheckout } from "../../support/serverless.ts";
import { requireIsolation } from "../../support/stack.ts";

const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const npm = (args, cwd, cache = temporaryDirectory()) =>
  succeeds(
    run("npm", [...args, "--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--cache", cache], { cwd }),
  );

/** There is no registry here, so the project already has the package's own dependencies, and nothing else. */
function addDependencies(project) {
  for (const [path, { dev, bin = {} }] of Object.entries(readJson(ROOT, "package-lock.json").packages)) {
    if (!path || dev || !existsSync(join(ROOT, path))) continue;
    cpSync(join(ROOT, path), join(project, path), { recursive: true });
    // npm fetches a package again if one of its commands is not linked.
    const commands = join(project, path.replace(/(.*node_modules).*/, "$1"), ".bin");
    for (const [name, file] of Object.entries(bin)) {
      mkdirSync(commands, { recursive: true });
      if (!existsSync(join(commands, name))) symlinkSync(join(project, path, file), join(commands, name));
    }
  }
  return project;
}

function newProject() {
  const project = temporaryDirectory();
  writeFileSync(join(project, "package.json"), "{}");
  return project;
}

async function installFromTarball() {
  const project = addDependencies(newProject());
  await built();
  const { stdout } = await npm(["pack", "--json", "--pack-destination", project], ROOT);
  await npm(["install", `./${JSON.parse(stdout)[0].filename}`], project);
  return project;
}

/**
 * npm clones into its cache, installs the clone's dependencies from the registry, and runs `prepare`. Here the
 * clone lists none, and finds them in the folder above.
 */
async function installFromGit() {
  const checkout = await freshCheckout();
  const { dependencies, devDependencies, ...manifest } = readJson(checkout, "package.json");
  writeFileSync(join(checkout, "package.json"), JSON.stringify(manifest));
  const git = (...args) =>
    succeeds(run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: checkout }));
  await git("init");
  await git("add", "--all", ":!package-lock.json");
  await git("commit", "--message", "Everything");
  const project = newProject();
  await npm(["install", `git+file://${checkout}`], project, join(dirname(checkout), "cache"));
  return addDependencies(project);
}

const projects = {};
const command = (source) => join(projects[source], "node_modules", ".bin", "forecaddie");
const installed = (source) => join(projects[source], "node_modules", "forecaddie");

beforeAll(async () => {
  requireIsolation();
  [projects.tarball, projects.git] = await Promise.all([installFromTarball(), installFromGit()]);
}, 400_000);

test("the tarball and the git URL install the same files, and no sources or tests", () => {
  const [tarball, git] = ["tarball", "git"].map((source) => readdirSync(installed(source), { recursive: true }).sort());
  expect(git).toEqual(tarball);
  expect(tarball).toEqual(
    expect.arrayContaining(["Dockerfile", ".dockerignore", "infra/chart/values-nlb.yaml", "dist/sidecar.mjs"]),
  );
  expect(tarball).toEqual(expect.arrayContaining(["dist/dashboard/index.html", "dist/dashboard/page.js"]));
  expect(tarball.filter((file) => /^(test|shared|functions)\b|^infra.*\.ts$/.test(file))).toEqual([]);
});

test.for(["tarball", "git"])(
  "installed from the %s, `forecaddie local` turns an Ingress into a route and a status",
  async (source) => {
    const [dir, http, https] = [temporaryDirectory(), await freePort(), await freePort()];
    const flags = ["--dir", dir, "--no-demo", "--http-port", `${http}`, "--https-port", `${https}`];
    const local = spawn(command(source), ["local", ...flags], {
      cwd: projects[source],
      stdio: ["ignore", "ignore", "inherit"],
    });
    const ended = once(local, "exit");
    onTestFinished(() => local.kill() && ended);
    const { kubeconfig } = await eventually(() => readJson(dir, "stack.json"), { timeout: 100_000 });
    const kubectl = (args, input) =>
      succeeds(run(tool("kubectl"), ["--kubeconfig", kubeconfig, "--cache-dir", dir, ...args], { input }));

    const items = [service("web", { port: await freePort() }), ingress("shop", { "/": "web:http" })];
    const { stdout } = await kubectl(
      ["create", "-f", "-", "-o", "jsonpath={.spec.clusterIP}"],
      JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    );
    const backend = await startBackend({ service: "web", address: stdout, port: items[0].spec.ports[0].port });
    onTestFinished(() => backend.close());
    await expect(request({ http, https }, "shop.example.com/")).toBeServedBy("web");
    await expect
      .poll(async () => (await kubectl(["get", "ingress", "shop", "-o", "jsonpath={.status..ip}"])).stdout)
      .toBe("127.0.0.1");
  },
);

test("the installed package deploys and removes the stack, and is not written to", { timeout: 300_000 }, async () => {
  const moto = await startMoto();
  onTestFinished(() => moto.stop());
  const env = { ...awsEnvironment(moto.endpoint), PATH: `${join(ROOT, "node_modules", ".bin")}:${process.env.PATH}` };
  const forecaddie = (...args) =>
    succeeds(
      run(command("tarball"), [...args, "--stage", "live", "--region", "eu-west-1"], { env, cwd: projects.tarball }),
    );
  const lambda = new LambdaClient({ ...moto.clientConfig, region: "eu-west-1" });
  const functions = async () => (await lambda.send(new ListFunctionsCommand())).Functions.map((it) => it.FunctionName);
  const before = readdirSync(installed("tarball"), { recursive: true });
  await forecaddie("deploy");
  expect(await functions()).toContain("forecaddie-live-reconcile-config");
  await forecaddie("undeploy");
  expect(await functions()).toEqual([]);
  expect(readdirSync(installed("tarball"), { recursive: true })).toEqual(before);
});
