import { spawn } from "node:child_process";
import { bundlePath } from "../../../infra/local/files.ts";
import { cliJson } from "../../support/cli.ts";
import { expect, ingress, service, test } from "../../support/index.ts";

test("logs shows the functions' lines by function, cluster, time and level", async ({ cluster }) => {
  const since = ["--since", new Date().toISOString()];
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }));
  await cluster.cloud.idle();
  await cluster.cloud.resync();
  await expect(cluster.invoke("sync-status", { cluster: "local-2" })).rejects.toThrow();

  const [text, own, errors, newest, earlier, unknown] = await Promise.all([
    cluster.cli(["logs", ...since]),
    cliJson(cluster, ["logs", "sync-status", "--cluster", "local", ...since]),
    cliJson(cluster, ["logs", "--level", "ERROR", "--search", "Not In The Fleet", ...since]),
    cliJson(cluster, ["logs", "sync-status", "--limit", "1"]),
    cluster.cli(["logs", "--until", "1d"]),
    cluster.cli(["logs", "reconcile-conf"]),
  ]);
  expect(text.stdout).toMatch(/Z +reconcile-config +INFO +local: Published config \w{12} +cause=change changed=true/);
  expect(text.stdout).not.toMatch(/RequestId|_aws|function_name/);
  expect(new Set(own.lines.map((it) => `${it.function} ${it.cluster}`))).toEqual(new Set(["sync-status local"]));
  expect(errors.lines).toMatchObject([{ function: "sync-status", cluster: "local-2", level: "ERROR" }]);
  expect(newest).toMatchObject({ more: true, lines: [{ function: "sync-status" }] });
  expect(earlier).toMatchObject({ code: 0, stdout: "No lines.\n" });
  expect(unknown).toMatchObject({ code: 3, stderr: expect.stringContaining('no log of a function "reconcile-conf"') });
});

test("logs --follow prints each new line once", async ({ cluster, onTestFinished }) => {
  const args = ["--dir", cluster.dir, "logs", "sync-status", "-f", "--json", "--search", "nowhere"];
  const fail = (name: string) => expect(cluster.invoke("sync-status", { cluster: name })).rejects.toThrow();
  await fail("nowhere-1");
  const child = spawn(process.execPath, [bundlePath("cli"), ...args]);
  onTestFinished(() => void child.kill());
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  const clusters = () => output.split("\n").flatMap((line) => (line ? JSON.parse(line).cluster : []));
  await expect.poll(clusters).toEqual(["nowhere-1"]);
  await fail("nowhere-2");
  await expect.poll(clusters).toEqual(["nowhere-1", "nowhere-2"]);
});
