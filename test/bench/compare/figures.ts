export const SUBJECTS = ["Forecaddie", "Traefik"];

/** A label, the step that measures it, and its field there. */
export const FIGURES = {
  served: ["Ingresses seen to answer", "grow", "served"],
  growth: ["From the last size until all answer, s", "grow", "seconds"],
  seeding: ["Of which writing the objects, s", "grow", "seedingSeconds"],
  growthReloads: ["Reloads meanwhile", "grow", "reloads"],
  median: ["New Ingress to first 200, median, ms", "new-ingress", "medianMs"],
  slowest: ["The same, slowest, ms", "new-ingress", "slowestMs"],
  secure: ["Until it has answered over HTTPS too, median, ms", "new-ingress", "secureMs"],
  accepted: ["Until its status says Accepted, median, ms", "new-ingress", "statusMs"],
  burst: ["New Ingress during another's burst, median, ms", "during-burst", "medianMs"],
  burstSlowest: ["The same, slowest, ms", "during-burst", "slowestMs"],
  firstNew: ["Changed backend to first new answer, median, ms", "last-old-answer", "firstNewMs"],
  lastOld: ["To last old answer, median, ms", "last-old-answer", "lastOldMs"],
  overlap: ["Old answers after the first new one, at most, ms", "last-old-answer", "overlapMs"],
  lost: ["Requests lost over 100 changes", "changes", "lost"],
  reloads: ["Reloads meanwhile", "changes", "reloads"],
  pods: ["Requests/s over pods", "throughput", "perSecond"],
  cpu: ["The server's CPU time for a request, µs", "throughput", "cpuMicroseconds"],
  steady: ["Steady memory, MB", "throughput", "mb"],
  steadyCaddy: ["Of which Caddy", "throughput", "caddyMb"],
  steadySidecar: ["Of which the sidecar", "throughput", "sidecarMb"],
  steadyForwarder: ["Of which the forwarder", "throughput", "forwarderMb"],
  steadyWithFiles: ["Steady memory with the run directory, MB", "throughput", "withFilesMb"],
  peak: ["Peak memory, MB", "peak-memory", "mb"],
  caddy: ["Of which Caddy", "peak-memory", "caddyMb"],
  sidecar: ["Of which the sidecar", "peak-memory", "sidecarMb"],
  forwarder: ["Of which the forwarder", "peak-memory", "forwarderMb"],
  repeated: ["Left out: a program file that is mapped twice, MB", "peak-memory", "repeatedMb"],
  peakWithFiles: ["Peak memory with the run directory, MB", "peak-memory", "withFilesMb"],
  filesMb: ["The run directory, MB", "peak-memory", "filesMb"],
  files: ["Its files, folders and links", "peak-memory", "files"],
  change: ["Read from the API server for a change, median, kB", "bytes-read", "changeKb"],
  changeMost: ["The same, at most, kB", "bytes-read", "mostKb"],
  resync: ["Read for a resync, kB", "bytes-read", "resyncKb"],
  configMs: ["A resync's reconcile-config, warm, ms", "resync", "reconcile-config.warmMs"],
  configSlowest: ["The same, slowest, ms", "resync", "reconcile-config.slowestMs"],
  configMb: ["Its peak memory, MB", "resync", "reconcile-config.peakMb"],
  statusMs: ["A resync's sync-status, warm, ms", "resync", "sync-status.warmMs"],
  statusSlowest: ["The same, slowest, ms", "resync", "sync-status.slowestMs"],
  statusMb: ["Its peak memory, MB", "resync", "sync-status.peakMb"],
  timeShare: ["A resync's largest share of a function's time-out", "resync", "timeShare"],
  memoryShare: ["And of a function's memory", "resync", "memoryShare"],
  dollars: ["Invocations, events and logs of a calm month, $", "resync", "dollarsAMonth"],
};

/** Undefined if the step did not run, and NaN if it failed. */
export function figureOf(results, subject: string, size: number, name: string): number | undefined {
  const [, step, field] = FIGURES[name];
  const steps = results[subject][size];
  if (steps?.[step]?.failed || steps?.grow.failed) return Number.NaN;
  return field.split(".").reduce((inner, key) => inner?.[key], steps?.[step]);
}

export function formatNumber(value: number | undefined): string {
  if (value === undefined) return "";
  if (Number.isNaN(value)) return "failed";
  return value.toLocaleString("en-US", { maximumFractionDigits: value < 1 ? 3 : value < 10 ? 2 : value < 100 ? 1 : 0 });
}
