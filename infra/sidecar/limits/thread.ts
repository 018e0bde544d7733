// The thread that answers Caddy's questions about rate limits. A flood keeps only this thread busy, and not the
// worker's own, and a worker that is laying out a large config delays no request.
//
// Each queue is a listening socket. The event loop accepts from all of them in turn, so however many questions wait
// for one namespace, another's next question is answered at once.
import { rmSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import { parentPort } from "node:worker_threads";
import type { Exceeded } from "../../../shared/protocol/limits.ts";
import { log } from "../../../shared/runtime/log.ts";
import { isExempt } from "./exemptions.ts";
import { OpenRequests } from "./open-requests.ts";
import { parseQuestion, type Question, STATUSES } from "./question.ts";
import { Rates } from "./rates.ts";

/** What the worker sends. */
export interface Order {
  socket: string;
  listen: boolean;
}

/** What the thread sends: the requests refused since its last message, by their metric's labels. */
export type Refusals = Map<string, number>;

const TICK_MS = 100;
/** More than the limiter can add in one tick. */
const SWEPT_PER_TICK = 5000;
/** Past this many waiting questions, Caddy's dial fails and is tried again. */
const BACKLOG = 4096;
const LONGEST_HEAD = 8192;
const RELISTEN_MS = 1000;

const servers = new Map<string, Server>();
const rates = new Rates();
const openRequests = new OpenRequests();
const refusals: Refusals = new Map();

const now = (): number => Math.floor(performance.now());

function obey({ socket, listen }: Order): void {
  servers.get(socket)?.close();
  servers.delete(socket);
  if (!listen) return;
  rmSync(socket, { force: true });
  const server = createServer(serve).listen({ path: socket, backlog: BACKLOG });
  servers.set(socket, server);
  server.on("error", ({ message }) => {
    if (server.listening) return;
    log("ERROR", "The limiter cannot listen, so some routes with a rate limit answer 503", { error: message });
    setTimeout(() => servers.get(socket) === server && obey({ socket, listen }), RELISTEN_MS);
  });
}

/** Caddy sends one request with no body on each connection, so no HTTP server is needed. */
function serve(socket: Socket): void {
  let head = "";
  socket.on("error", () => socket.destroy());
  socket.on("data", (bytes) => {
    head += bytes.toString("latin1");
    if (head.length > LONGEST_HEAD) socket.destroy();
    else if (head.endsWith("\r\n\r\n")) answer(parseQuestion(head), socket).catch(() => reply(socket, 400));
  });
}

async function answer(question: Question | undefined, socket: Socket): Promise<void> {
  if (!question) return reply(socket, 400);
  const { namespace, ingress, client, limits } = question;
  if (isExempt(client, limits.exempt)) return reply(socket, STATUSES.admitted);
  if (!rates.admit(question, now())) return refuse(socket, question, "rate");
  if (limits.concurrent === 0) return reply(socket, STATUSES.admitted);
  const key = `${namespace} ${ingress} ${client}`;
  if (!(await openRequests.enter(key, limits.concurrent))) return refuse(socket, question, "connections");
  if (socket.destroyed) return openRequests.leave(key);
  socket.once("close", () => openRequests.leave(key));
  socket.write(`HTTP/1.1 ${STATUSES.counted} \r\nContent-Length: 1\r\n\r\n`);
}

function refuse(socket: Socket, { namespace, ingress }: Question, what: Exceeded): void {
  const labels = `namespace="${namespace}",ingress="${ingress}",limit="${what}"`;
  refusals.set(labels, (refusals.get(labels) ?? 0) + 1);
  reply(socket, STATUSES[what]);
}

/** So short a write to a new unix socket is done at once, so the socket can be closed without a further turn. */
function reply(socket: Socket, status: number): void {
  socket.write(`HTTP/1.1 ${status} \r\nContent-Length: 0\r\n\r\n`);
  socket.destroy();
}

parentPort?.on("message", obey);
setInterval(() => {
  rates.sweep(now(), SWEPT_PER_TICK);
  if (refusals.size > 0) parentPort?.postMessage(refusals);
  refusals.clear();
}, TICK_MS);
