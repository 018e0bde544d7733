import { once } from "node:events";
import { connect } from "node:net";
import { Worker } from "node:worker_threads";

/** A port at which the kernel drops every new connection's packets: its thread never accepts, and its queue is full. */
export async function startStuckListener(onTestFinished, { address = "127.0.0.1", port = 0 } = {}): Promise<number> {
  const source = `const { parentPort, workerData } = require("node:worker_threads");
  const server = require("node:net").createServer().listen(workerData, () => {
    parentPort.postMessage(server.address().port);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });`;
  const worker = new Worker(source, { eval: true, workerData: { host: address, port, backlog: 1 } });
  const [bound] = await once(worker, "message");
  const queued = [0, 1].map(() => connect(bound, address).on("error", () => {}));
  await Promise.all(queued.map((socket) => once(socket, "connect")));
  onTestFinished(() => worker.terminate());
  return bound;
}
