import { once } from "node:events";
import { readdirSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { Limiter } from "../../../../infra/sidecar/limits/limiter.ts";
import { OpenRequests } from "../../../../infra/sidecar/limits/open-requests.ts";
import { LIMITER } from "../../../support/installer.ts";
import "../../../support/matchers.ts";
import { probe } from "../../../support/probe.ts";
import { startProgram, temporaryDirectory } from "../../../support/programs.ts";

/** Resolves once the question is sent. */
async function send(path: string, question: string) {
  const socket = connect(path);
  await once(socket, "connect");
  await new Promise((resolve) => socket.write(`GET / HTTP/1.1\r\nQuestion: ${question}\r\n\r\n`, resolve));
  return { status: text(socket).then((answer) => Number(answer.split(" ")[1])) };
}

function startLimiter(queues: string[]) {
  const directory = temporaryDirectory();
  const limiter = new Limiter(directory, LIMITER, () => {});
  const sockets = probe(() => readdirSync(directory).sort());
  limiter.use("table", queues);
  onTestFinished(() => limiter.close());
  const ask = async (queue: string, question: string) => (await send(join(directory, queue), question)).status;
  return { limiter, sockets, ask };
}

test("a queue is open for as long as a table needs it, and the thread starts again when one does", async () => {
  const { limiter, sockets, ask } = startLimiter(["a", "b"]);
  limiter.use("other", ["b"]);
  await expect(sockets).toBecome(["a", "b"]);
  limiter.use("table", undefined);
  limiter.prune();
  await expect(sockets).toBecome(["b"]);
  limiter.close();
  limiter.use("table", ["b"]);
  await expect(probe(() => ask("b", "shop web 192.0.2.1 1 0 5 0"))).toBecome(204);
});

test("a question that cannot be read is refused, and the next is answered", async () => {
  const { sockets, ask } = startLimiter(["a"]);
  await expect(sockets).toBecome(["a"]);
  const questions = [
    "",
    'a"b web ::1 1 0 5 0',
    "shop web ::1 1 0 5",
    "shop web ::1 1 0 5 0 1.2/99",
    "shop web ::1 1 0 5 0",
  ];
  const statuses = [];
  for (const question of questions) statuses.push(await probe(() => ask("a", question)));
  expect(statuses).toEqual([400, 400, 400, 400, 204]);
});

test("one namespace's question does not wait behind another's flood", async () => {
  // The limiter gets a process of its own, which is frozen while the questions pile up.
  const [flooded, other] = ["a", "b"].map((name) => join(temporaryDirectory(), name));
  const script = `const thread = new (require("node:worker_threads").Worker)(process.argv[1], { execArgv: [] });
    for (const socket of process.argv.slice(2)) thread.postMessage({ socket, listen: true });`;
  const command = [process.execPath, "-e", script, fileURLToPath(LIMITER), flooded, other];
  const limiter = await startProgram("limiter", command, async () => (await send(other, "")).status);
  onTestFinished(() => limiter.stop("SIGKILL"));
  limiter.signalAll("SIGSTOP");
  // All count against one bucket, so only the first 21 to be served are admitted.
  const question = "shop web ::1 0 1 20 0";
  const flood = await Promise.all(Array.from({ length: 100 }, () => send(flooded, question)));
  const last = await send(other, question);
  limiter.signalAll("SIGCONT");
  expect(await last.status).toBe(204);
  const statuses = await Promise.all(flood.map(({ status }) => status));
  expect(statuses.filter((status) => status === 204)).toHaveLength(20);
});

test("a request that waits takes the place of one that ends, and no more than the limit are open", async () => {
  const open = new OpenRequests();
  expect([await open.enter("ann", 2), await open.enter("ann", 2), await open.enter("bob", 2)]).toEqual([
    true,
    true,
    true,
  ]);
  const waiting = [open.enter("ann", 2), open.enter("ann", 2)];
  open.leave("ann");
  expect(await Promise.all(waiting)).toEqual([true, false]);
  const lowered = open.enter("ann", 1);
  open.leave("ann");
  expect(await lowered).toBe(false);
  open.leave("ann");
  expect(await open.enter("ann", 1)).toBe(true);
});
