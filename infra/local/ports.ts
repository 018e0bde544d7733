import { randomInt } from "node:crypto";
import { once } from "node:events";
import net from "node:net";

export const LOOPBACK = "127.0.0.1";

/** Ports lie below the ephemeral range, where an outgoing connection could take one while its program restarts. */
const FIRST = 10_000;
const LAST = 22_000;
/** Above those lie the blocks of consecutive ports. */
const BLOCKS = 50;
export const BLOCK_SIZE = 200;

const reserved = new Set<number>();

/** A port that is free now and that no other local stack will pick. `preferred` wins if it is such a port. */
export async function freePort(preferred?: number): Promise<number> {
  for (let port = preferred ?? pick(); ; port = pick()) {
    const available = (port === preferred && reserved.has(port)) || (await claim(`port-${port}`));
    if (available && !(await bindError(port))) {
      reserved.add(port);
      return port;
    }
  }
}

/** Like `freePort`, for `BLOCK_SIZE` consecutive ports. Returns the first, and the lock that keeps them. */
export async function freeBlock(preferred?: number): Promise<{ first: number; lock: net.Server }> {
  const start = randomInt(BLOCKS);
  const firsts = Array.from({ length: BLOCKS }, (_, index) => LAST + ((start + index) % BLOCKS) * BLOCK_SIZE);
  for (const first of preferred ? [preferred, ...firsts] : firsts) {
    const lock = await claim(`ports-${first}`);
    if (!lock) continue;
    const errors = await Promise.all(Array.from({ length: BLOCK_SIZE }, (_, index) => bindError(first + index)));
    if (!errors.some(Boolean)) return { first, lock };
    lock.close();
  }
  throw new Error(`No ${BLOCK_SIZE} consecutive ports are free for Gateways. Stop another local stack.`);
}

/** Fails, naming the flag that chooses another, unless `port` can be listened on. */
export async function requireFree(port: number, flag: string): Promise<void> {
  const code = await bindError(port);
  if (!code) return;
  const cause = code === "EACCES" ? "needs privileges that this user lacks" : "is already in use";
  throw new Error(`Port ${port} on ${LOOPBACK} ${cause}. Choose another with ${flag}.`);
}

/** Takes a lock by name, or returns undefined if it is held. It is an abstract socket, so a crash releases it. */
export async function claim(name: string): Promise<net.Server | undefined> {
  const lock = net.createServer().listen(`\0forecaddie-${name}`).unref();
  return once(lock, "listening").then(
    () => lock,
    () => undefined,
  );
}

export async function listen(server: net.Server, port: number, host = LOOPBACK): Promise<void> {
  await once(server.listen(port, host), "listening");
}

function pick(): number {
  return randomInt(FIRST, LAST);
}

async function bindError(port: number): Promise<string | undefined> {
  const server = net.createServer();
  try {
    await listen(server, port);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code;
  }
  await once(server.close(), "close");
  return undefined;
}
