// The Prometheus text is written here without a library. With prom-client, the built worker took 5 MB more resident
// memory at 1,000 Ingresses and about 20 MB more at 5,000, which every Caddy pod would pay.
import type { Loader } from "../config/loader.ts";
import { RELOAD_CAUSES } from "../config/reloads.ts";
import type { Refusals } from "../limits/thread.ts";
import type { Expiry } from "../tls/host-tls.ts";

const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];
const SWITCHING_PROTOCOLS = 101;
/** An Ingress with no request for this long loses its series, so deleted ones do not pile up. */
const IDLE_MS = 6 * 3600_000;

interface Counts {
  statuses: Map<number, number>;
  /** The requests in each bucket, not cumulative. The last bucket is for those slower than every bound. */
  buckets: number[];
  seconds: number;
  touched: boolean;
  touchedAt: number;
}

/** Counts Caddy's request log by Ingress or route. The labels come from the routing tables, never from the request. */
export class RequestMetrics {
  readonly #byIngress = new Map<string, Counts>();

  record(line: string): void {
    let entry: Partial<Record<"namespace" | "ingress" | "kind" | "route", string | null>> & {
      status?: number;
      duration?: number;
    };
    try {
      entry = JSON.parse(line) ?? {};
    } catch {
      return;
    }
    const object = entry.kind ? `kind="${entry.kind}",route="${entry.route}"` : `ingress="${entry.ingress ?? ""}"`;
    const labels = `namespace="${entry.namespace ?? ""}",${object}`;
    const counts = this.#byIngress.get(labels) ?? this.#start(labels);
    const [status, duration] = [entry.status || 200, entry.duration ?? 0];
    counts.touched = true;
    counts.statuses.set(status, (counts.statuses.get(status) ?? 0) + 1);
    if (status === SWITCHING_PROTOCOLS) return;
    const bucket = BUCKETS.findLastIndex((bound) => duration > bound) + 1;
    counts.buckets[bucket] = (counts.buckets[bucket] ?? 0) + 1;
    counts.seconds += duration;
  }

  prune(now: number): void {
    for (const [labels, counts] of this.#byIngress) {
      if (counts.touched) Object.assign(counts, { touched: false, touchedAt: now });
      else if (now - counts.touchedAt > IDLE_MS) this.#byIngress.delete(labels);
    }
  }

  text(): string {
    const byIngress = [...this.#byIngress];
    const requests = byIngress.flatMap(([labels, { statuses }]) =>
      [...statuses].map(([status, count]) => `{${labels},status="${status}"} ${count}`),
    );
    return (
      family("requests_total", "counter", "Requests answered.", requests) +
      family("request_duration_seconds", "histogram", "Time to the end of the answer.", byIngress.flatMap(histogram))
    );
  }

  #start(labels: string): Counts {
    const buckets = new Array<number>(BUCKETS.length + 1).fill(0);
    const counts = { statuses: new Map(), buckets, seconds: 0, touched: true, touchedAt: 0 };
    this.#byIngress.set(labels, counts);
    return counts;
  }
}

function histogram([labels, { buckets, seconds }]: [string, Counts]): string[] {
  let total = 0;
  const lines = buckets.map((count, index) => {
    total += count;
    return `_bucket{${labels},le="${BUCKETS[index] ?? "+Inf"}"} ${total}`;
  });
  return [...lines, `_sum{${labels}} ${seconds}`, `_count{${labels}} ${total}`];
}

/** Counts the requests that the limiter has refused. */
export class RefusalMetrics {
  readonly #byLabels = new Map<string, { count: number; touchedAt: number }>();

  record(refusals: Refusals, now: number): void {
    for (const [labels, count] of refusals) {
      this.#byLabels.set(labels, { count: count + (this.#byLabels.get(labels)?.count ?? 0), touchedAt: now });
    }
  }

  prune(now: number): void {
    for (const [labels, { touchedAt }] of this.#byLabels) if (now - touchedAt > IDLE_MS) this.#byLabels.delete(labels);
  }

  text(): string {
    const samples = [...this.#byLabels].map(([labels, { count }]) => `{${labels}} ${count}`);
    return family("limited_requests_total", "counter", "Requests refused for being over a limit.", samples);
  }
}

export function certificateMetrics(expiries: Iterable<Expiry>): string {
  const soonest = new Map<string, number>();
  const lifetimes: string[] = [];
  for (const { namespace, secret, host, notAfter, lifetimeMs } of expiries) {
    const labels = `{namespace="${namespace}",${secret ? `secret="${secret}"` : `host="${host}"`}}`;
    soonest.set(labels, Math.min(notAfter / 1000, soonest.get(labels) ?? Number.POSITIVE_INFINITY));
    if (lifetimeMs) lifetimes.push(`${labels} ${lifetimeMs / 1000}`);
  }
  const samples = [...soonest].map((sample) => sample.join(" "));
  return (
    family("certificate_expiry_timestamp_seconds", "gauge", "When the certificate in use expires.", samples) +
    family("certificate_lifetime_seconds", "gauge", "How long a certificate from ACME is valid in all.", lifetimes)
  );
}

/** `behindSince` is when this pod stopped serving the published config. */
export function configMetrics(loader: Loader, behindSince: number | undefined, restarts: number): string {
  const lag = behindSince === undefined ? 0 : (Date.now() - behindSince) / 1000;
  const { reloader, problems, failure } = loader.installer;
  const refused = loader.published.error || failure ? 1 : 0;
  const loads = RELOAD_CAUSES.map((cause) => `{cause="${cause}"} ${reloader.counts.get(cause) ?? 0}`);
  return [
    family("config_lag_seconds", "gauge", "How long this pod has been behind the published config.", [` ${lag}`]),
    family("config_refused", "gauge", "1 while the published config cannot be loaded.", [` ${refused}`]),
    family("config_loads_total", "counter", "Reloads of Caddy, by cause.", loads),
    family("secret_problems", "gauge", "Uses of Secrets that are missing or broken.", [` ${problems.length}`]),
    family("sidecar_restarts_total", "counter", "Replacements of the sidecar's worker.", [` ${restarts}`]),
  ].join("");
}

/** Each sample is what follows the family's name on its line. */
function family(suffix: string, type: string, help: string, samples: string[]): string {
  const name = `forecaddie_${suffix}`;
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${samples.map((sample) => `${name}${sample}\n`).join("")}`;
}
