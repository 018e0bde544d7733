// The worker process, which the supervisor in ../supervisor.ts runs. It watches the published config, EndpointSlices and
// Secrets, keeps Caddy up to date with them, and reports the result.

import { KubeClient, namespaceScopes, type Scope } from "../../../shared/kube/client.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import { SERVICE_LABEL } from "../../../shared/kube/names.ts";
import type { KubeObject, Resource } from "../../../shared/kube/objects.ts";
import { endpointSlices, secrets as secretResource, services } from "../../../shared/kube/objects.ts";
import { reportProblems } from "../../../shared/kube/warnings.ts";
import { type WatchEvent, watch } from "../../../shared/kube/watch.ts";
import { pause } from "../../../shared/runtime/backoff.ts";
import { log } from "../../../shared/runtime/log.ts";
import { AutomaticHttps } from "../acme/automatic-https.ts";
import { Caddy } from "../caddy/caddy.ts";
import { Loader } from "../config/loader.ts";
import { ConfigSource } from "../config/source.ts";
import { limiterDirectory, parseFlags } from "../flags.ts";
import { Limiter } from "../limits/limiter.ts";
import { PodTable } from "../pods/pod-table.ts";
import { Inventory } from "../reporting/inventory.ts";
import { certificateMetrics, configMetrics, RefusalMetrics, RequestMetrics } from "../reporting/metrics.ts";
import { reportOf, saveLastGood, writeReport } from "../reporting/reporter.ts";
import { secretReader } from "../secrets/reader.ts";
import { SecretStore } from "../secrets/store.ts";
import { podEndpoint } from "./api-server.ts";
import { startHeartbeat } from "./heartbeat.ts";
import { listen } from "./listeners.ts";
import { onDemand } from "./on-demand.ts";

/** Loading blocks the event loop, so the worker asks the supervisor for extra time at this rate, a slow node's. */
const BYTES_PER_MS = 150;
const CADDY_CHECK_MS = 250;
const RETRY_MS = 2000;
/** The inventory is written no more often than this. */
const INVENTORY_MS = 1000;
/** How often everything is checked again. No event announces that a certificate expired or a report was deleted. */
const REVIEW_MS = 60_000;

const flags = parseFlags(process.argv.slice(2));
const { layout, pod, watchNamespaces, tokenDirectory } = flags;
const kube = new KubeClient(podEndpoint(tokenDirectory));
const [caddy, secrets] = [new Caddy(layout), new SecretStore(secretReader(kube))];
const pods = new PodTable(layout.runDirectory);
const source = new ConfigSource(kube, layout.namespace);
const refusals = new RefusalMetrics();
const limiterScript = new URL("sidecar-limiter.mjs", import.meta.url);
const limiter = new Limiter(limiterDirectory(layout), limiterScript, (counts) => refusals.record(counts, Date.now()));
const parts = { layout, kube, source, caddy, secrets, pods, limiter };
const loader = new Loader(parts, () => load());
const { installer } = loader;
const requests = new RequestMetrics();
const home = { kube, namespace: layout.namespace };
const inventory = new Inventory(home, installer.tls.certificates, installer.ports);
const issuerScript = new URL("sidecar-issuer.mjs", import.meta.url);
const wakers = { load: () => load(), report: () => report() };
const automaticHttps = new AutomaticHttps(home, flags, installer.tls.acme, issuerScript, wakers);

let behindSince: number | undefined;
let reportedProblems: string | undefined;
let publishedBytes = 0;
let started = false;
let nextLoad: NodeJS.Timeout | undefined;

const heartbeat = startHeartbeat(layout.runDirectory, () => {
  pods.withdraw();
  process.exit(1);
});

const report: () => void = onDemand("Reporting", 5000, async () => {
  const { challenges } = automaticHttps;
  const state = reportOf(loader, secrets, { probe: source.probe, challenges });
  // The last good config is saved first, so that whoever sees the report can rely on it. The report is written even if
  // saving fails.
  await saveLastGood(kube, layout.namespace, loader).finally(() => writeReport(kube, pod, state));
});

const warn = onDemand("Writing Warnings", 30_000, async () => {
  const { problems, accepted } = installer;
  const text = JSON.stringify(problems);
  if (!accepted || text === reportedProblems) return;
  const reporter = { component: "sidecar", installation: layout.namespace, namespaces: watchNamespaces };
  await reportProblems(kube, reporter, problems);
  reportedProblems = text;
});

const takeInventory = onDemand("Writing the inventory of certificates", 30_000, async () => {
  if (!loader.isCurrent) return;
  await inventory.write();
  await pause(INVENTORY_MS);
});

const load: () => void = onDemand("Loading the config", 500, async () => {
  if (!started) return;
  heartbeat(publishedBytes / BYTES_PER_MS);
  await loader.sync().finally(() => heartbeat(0));
  if (installer.reloader.loaded) void installer.tls.loaded(load);
  if (loader.isCurrent) behindSince = undefined;
  report();
  warn();
  if (installer.accepted) automaticHttps.sync();
  if (inventory.hasChanges) takeInventory();
  clearTimeout(nextLoad);
  if (!installer.reloader.loaded) nextLoad = setTimeout(load, RETRY_MS);
});

/** Starts a watch that never ends. Resolves at its first event of one of the types in `readyOn`. */
function follow<T extends KubeObject>(
  resource: Resource<T>,
  scope: Scope,
  readyOn: WatchEvent<T>["type"][],
  onEvent: (event: WatchEvent<T>) => unknown,
): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  void (async () => {
    for await (const event of watch(kube, resource, scope)) {
      if (event.type === "failed") log("WARN", `Watching ${resource.plural} failed`, { error: messageOf(event.error) });
      await onEvent(event);
      if (readyOn.includes(event.type)) resolve();
    }
  })();
  return promise;
}

function followConfig(): Promise<void> {
  const arrived = (bytes: number): void => {
    publishedBytes = bytes;
    behindSince ??= Date.now();
    heartbeat(bytes / BYTES_PER_MS);
  };
  return source.follow({ arrived, decoded: load });
}

async function followPods(namespace: string | undefined): Promise<void> {
  await Promise.all([
    follow(endpointSlices, { namespace, labelSelector: SERVICE_LABEL }, ["synced", "failed"], (event) => {
      if (event.type === "changed") return pods.view.putSlice(event.object);
      return event.type === "deleted" ? pods.view.deleteSlice(event.object) : pods.watched("slices", namespace, event);
    }),
    follow(services, { namespace }, ["synced", "failed"], (event) => {
      if (event.type === "changed") return pods.view.putService(event.object);
      return event.type === "deleted"
        ? pods.view.deleteService(event.object)
        : pods.watched("services", namespace, event);
    }),
  ]);
}

function followSecrets(namespace: string | undefined): Promise<void> {
  return follow(secretResource, { namespace, metadataOnly: true }, ["synced", "failed"], (event) => {
    if (!("object" in event)) return;
    automaticHttps.see(event.object, event.type === "deleted");
    if (secrets.markIfChanged(event.object, event.type === "deleted")) load();
  });
}

async function metrics(): Promise<string> {
  const runtime = (await caddy.admin.metrics()).match(/^(# \w+ )?(go|process)_.*\n/gm)?.join("") ?? "";
  const certificates = certificateMetrics([...installer.tls.expiries(), ...installer.ports.secrets.expiries]);
  const config = configMetrics(loader, behindSince, Number(process.env.FORECADDIE_RESTARTS ?? 0));
  return certificates + config + requests.text() + refusals.text() + runtime;
}

/** Polls Caddy, because a Caddy that has restarted has no config and needs a load. */
async function checkCaddy(): Promise<void> {
  if (await installer.reloader.observe().catch(() => false)) load();
  setTimeout(checkCaddy, CADDY_CHECK_MS);
}

/** Runs apart from the loads, so that a Secret that stays unreadable delays no other change. */
async function retrySecrets(): Promise<void> {
  if (await secrets.retry()) load();
  setTimeout(retrySecrets, RETRY_MS);
}

function review(): void {
  requests.prune(Date.now());
  refusals.prune(Date.now());
  if (installer.installed) limiter.prune();
  loader.retryRefused();
  if (installer.problems.length > 0) reportedProblems = undefined;
  load();
  takeInventory();
}

await listen({ ...parts, demands: automaticHttps.demands, metrics, record: (line) => requests.record(line) });
await Promise.all([
  followConfig(),
  ...namespaceScopes(watchNamespaces).map(followPods),
  ...namespaceScopes(watchNamespaces, layout.namespace).map(followSecrets),
]);
started = true;
load();
setInterval(review, REVIEW_MS);
await Promise.all([checkCaddy(), retrySecrets()]);
