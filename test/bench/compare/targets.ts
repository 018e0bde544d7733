import { figureOf } from "./figures.ts";

/** Bytes for a change do not grow with the cluster if twenty times the Ingresses add no more than this share. */
const LEVEL = 1.5;

const BOUNDS = {
  "at most": (value, target) => value <= target,
  "at least": (value, target) => value >= target,
  under: (value, target) => value < target,
};

/** The targets whose steps ran, each with its figure and whether that meets it. */
export function judge(results) {
  const ours = (name, size = 1000) => figureOf(results, "Forecaddie", size, name);
  const over = (above, below) => (above === undefined || below === undefined ? undefined : above / below);
  const ratio = (name, size = 1000) => over(ours(name, size), figureOf(results, "Traefik", size, name));
  const growth = (name, size) => over(ours(name, size), ours(name));
  return [
    ["Requests lost over 100 changes of hosts and certificates", ours("lost"), "at most", 0],
    ["Reloads meanwhile", ours("reloads"), "at most", 0],
    ["New Ingress to first 200, median, against Traefik", ratio("median"), "at most", 0.08],
    ["The same, at 10,000 against 1,000", growth("median", 10_000), "at most", 1.5],
    ["Last old answer after the first new one, ms", ours("overlap"), "at most", 50],
    ["Requests/s over pods, against Traefik", ratio("pods"), "at least", 1.15],
    ["The same, at 100", ratio("pods", 100), "at least", 0.9],
    ["Peak memory, against Traefik", ratio("peak"), "at most", 0.4],
    ["The same, with the run directory", ratio("peakWithFiles"), "at most", 0.4],
    ["Steady memory, against Traefik", ratio("steady"), "at most", 0.7],
    ["The same, with the run directory", ratio("steadyWithFiles"), "at most", 0.7],
    ["The forwarder's peak memory, MB", ours("forwarder"), "at most", 90],
    ["Ingresses with TLS and three paths that are served", ours("served", 20_000), "at least", 20_000],
    ["Their resync, as a share of a function's time-out", ours("timeShare", 20_000), "under", 1],
    ["Their resync, as a share of a function's memory", ours("memoryShare", 20_000), "under", 1],
    ["Bytes read for one change, at 20,000 against 1,000", growth("change", 20_000), "at most", LEVEL],
    ["A change during another's burst, slowest, ms", ours("burstSlowest"), "under", 2000],
  ]
    .filter(([, value]) => value !== undefined)
    .map(([label, value, bound, target]) => ({ label, value, bound, target, met: BOUNDS[bound](value, target) }));
}
