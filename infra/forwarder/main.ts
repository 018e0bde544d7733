import { setMaxListeners } from "node:events";
import { KubeClient } from "../../shared/kube/client.ts";
import { messageOf } from "../../shared/kube/errors.ts";
import { kubeConfigEndpoint, loadKubeConfig } from "../../shared/kube/kubeconfig.ts";
import { EVENT_VERSION, HEARTBEAT, type HeartbeatDetail } from "../../shared/protocol/events.ts";
import { pause } from "../../shared/runtime/backoff.ts";
import { log } from "../../shared/runtime/log.ts";
import { Bus } from "./bus.ts";
import { type Flags, parseFlags } from "./flags.ts";
import { serveHealth } from "./health.ts";
import { watchesFor } from "./kind-watch.ts";
import { Lanes } from "./lanes.ts";
import { Neighbours } from "./neighbours.ts";
import { Relevance } from "./relevance.ts";

/** How long the last events may take after SIGTERM. A pod's default grace period is 30 s. */
const FLUSH_LIMIT_MS = 10_000;
const BUS_CHECK_MS = 60_000;
const RETRY_MS = 5000;

async function run(flags: Flags, stop: AbortSignal): Promise<void> {
  const kube = new KubeClient(kubeConfigEndpoint(loadKubeConfig()), stop);
  const bus = new Bus(flags.bus, flags.cluster);
  const watches = watchesFor(flags);
  const lanes = new Lanes(bus, stop);
  const [relevance, neighbours] = [new Relevance(flags.namespace), new Neighbours()];
  const whyNotReady = (): string | undefined => {
    if (bus.missing) return `The event bus "${flags.bus}" does not exist`;
    const unlisted = watches.filter((watch) => watch.blocksReadiness).map(({ target }) => target.kind);
    return unlisted.length > 0 ? `Not listed yet: ${unlisted.join(", ")}` : undefined;
  };
  const cursor = (): object => ({
    unsent: lanes.hasUnsent((lane) => lane !== "folded"),
    folded: lanes.hasUnsent((lane) => lane === "folded"),
    watches: watches.filter((watch) => !watch.isSelective).map((watch) => watch.cursor),
  });
  serveHealth(flags.health, { whyNotReady, cursor, updateMetrics: () => lanes.updateMetrics() });
  await bus.check();
  log("INFO", "Forwarding", { cluster: flags.cluster, bus: flags.bus });
  const send = lanes.add.bind(lanes);
  await Promise.all([
    ...watches.map((watch) => watch.run({ kube, ownNamespace: flags.namespace, relevance, neighbours, send })),
    keepCheckingBus(bus, stop),
    sendHeartbeats(bus, flags.heartbeatMs, () => whyNotReady() === undefined, stop),
  ]);
  await lanes.flushed();
}

async function keepCheckingBus(bus: Bus, stop: AbortSignal): Promise<void> {
  while (!stop.aborted) {
    await pause(bus.missing ? RETRY_MS : BUS_CHECK_MS, stop);
    if (!stop.aborted) await bus.check();
  }
}

/** A forwarder that is not ready sends no heartbeat, so that the alarm on missing heartbeats fires. */
async function sendHeartbeats(bus: Bus, everyMs: number, ready: () => boolean, stop: AbortSignal): Promise<void> {
  while (!stop.aborted) {
    const sent = ready() && (await bus.send<HeartbeatDetail>(HEARTBEAT, [{ version: EVENT_VERSION }])).length === 0;
    await pause(sent ? everyMs : Math.min(everyMs, RETRY_MS), stop);
  }
}

const stopping = new AbortController();
setMaxListeners(0, stopping.signal);
for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, () => {
    stopping.abort();
    setTimeout(() => {
      log("WARN", "Exiting with events unsent; the next resync will pick up their changes");
      process.exit(0);
    }, FLUSH_LIMIT_MS);
  });
}

try {
  await run(parseFlags(process.argv.slice(2)), stopping.signal);
  process.exit(0);
} catch (error) {
  log("ERROR", messageOf(error));
  process.exit(1);
}
