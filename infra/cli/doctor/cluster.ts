import type { ClusterStatus } from "../../../shared/inspect/status.ts";
import { isInTransit, isServing } from "../../../shared/installation/health/caddy-pods.ts";
import { type HealthCheck, isBroken } from "../../../shared/installation/health/finding.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import { shortDigest } from "../../../shared/protocol/published.ts";
import { describeWait } from "../../../shared/reconciler/awaited.ts";
import { ago, count } from "../../../shared/runtime/phrases.ts";
import { describeResync, isOverdue } from "../control-plane/last-resync.ts";
import { CliError, EXIT } from "../errors.ts";
import { indent } from "../output.ts";
import { describePod, INSTALL_REMEDY } from "../status/cluster.ts";
import type { Reader } from "../target/target.ts";
import { gatewaysFinding } from "./gateways.ts";
import type { Probe, Prober } from "./probe.ts";
import type { Finding, Link } from "./walk.ts";

const RECONCILE = "Mend that, then run `forecaddie invoke reconcile-config`.";
const FORWARDER_LOG =
  "Read `kubectl logs deploy/forecaddie-forwarder` in the installation's namespace. It must be running, with this cluster's name, this bus, and a role that may send to it.";
const SIDECAR_LOG = "Read the sidecar's log: `kubectl logs POD -c sidecar` in the installation's namespace.";
const DESCRIBE_PODS =
  "See `kubectl describe pods` and `kubectl logs POD --all-containers` in the installation's namespace. `helm rollback` undoes a bad upgrade.";
const LOAD_BALANCER =
  "Check that a load balancer controller runs, and read its log. Without one, set the chart's service.type to NodePort or ClusterIP.";

const NOT_PROBED: Finding = { detail: "no recent probe is known", skipped: true };

const ACCESS_REMEDIES: [RegExp, string][] = [
  [/: 401 /, "The credential was refused. Run `forecaddie cluster add` again to renew it."],
  [/certificate/i, "The API server's certificate is not the registered one. Run `forecaddie cluster add` again."],
  [/no answer/, "Check that the API server is up, and that its endpoint can be reached (docs/deploying.md)."],
];

/** Checks one cluster's links. The forwarder's check gets the probe, and the sidecars' check reads the same result. */
export class ClusterCheckup {
  /** The time from writing the probe until the last sidecar has echoed it. */
  roundTripMs: number | undefined;
  #probe: Probe | undefined;
  #beforeProbe: Promise<ClusterStatus> | undefined;
  readonly #target: Reader;
  readonly #cluster: string;

  constructor(target: Reader, cluster: string) {
    this.#target = target;
    this.#cluster = cluster;
  }

  links(probe: Prober, lastResyncs: (() => Promise<Map<string, string>>) | undefined): Link[] {
    const resync = lastResyncs && {
      name: "resync",
      remedy: "Check the log group of reconcile-config.",
      check: async () => resyncFinding((await lastResyncs()).get(this.#cluster) ?? null),
    };
    return [
      { name: "cluster access", remedy: "Run `forecaddie cluster add` again.", check: () => this.#access() },
      { name: "config", remedy: RECONCILE, check: () => this.#config() },
      { name: "pods", remedy: DESCRIBE_PODS, check: () => this.#pods() },
      { name: "forwarder", remedy: FORWARDER_LOG, check: () => this.#forwarder(probe) },
      { name: "sidecars", remedy: SIDECAR_LOG, check: () => this.#sidecars() },
      { name: "address", remedy: LOAD_BALANCER, check: () => this.#address() },
      ...(resync ? [resync] : []),
    ];
  }

  /** Empty unless the installation serves Gateway API. That is known only once the other links have read its status. */
  async gatewayLinks(): Promise<Link[]> {
    const status = (await this.#beforeProbe?.catch(() => undefined))?.gatewayApi;
    return status
      ? [{ name: "gateways", remedy: "See `forecaddie status`.", check: async () => gatewaysFinding(status) }]
      : [];
  }

  async #access(): Promise<Finding> {
    const access = await this.#target.view(this.#cluster, { view: "access" }).catch((error: unknown) => {
      const message = messageOf(error);
      throw new CliError(message, EXIT.unwell, ACCESS_REMEDIES.find(([pattern]) => pattern.test(message))?.[1]);
    });
    const { denied, installed, readsSecrets, awaitsChart } = access;
    if (awaitsChart) throw new CliError(describeWait(undefined), EXIT.unwell, INSTALL_REMEDY);
    if (denied.length > 0) {
      const more = denied.length > 4 ? `, and ${denied.length - 4} more` : "";
      throw new CliError(`RBAC does not allow: ${denied.slice(0, 4).join(", ")}${more}`, EXIT.unwell, INSTALL_REMEDY);
    }
    if (!installed)
      throw new CliError("The chart is not installed: its options are missing", EXIT.unwell, INSTALL_REMEDY);
    const detail = "the API server answers, and RBAC allows what is needed";
    if (!readsSecrets || !this.#target.context) return { detail };
    const remedy = "Remove the binding that lets the functions do so.";
    return { detail: `${detail}, but also reading Secrets`, remedy };
  }

  async #config(): Promise<Finding> {
    const { faults, published, pin, problems } = await this.#firstStatus();
    if (faults.length > 0 || !published) throw new Error(faults.join("; "));
    const detail = `${shortDigest(published.digest)} is published`;
    if (pin) return { detail: `${detail}, and pinned by a ${pin.by}`, remedy: "Changes wait for `forecaddie resume`." };
    const held = problems.find(({ reason }) => reason === "SelectionHeld");
    if (held) return { detail: `${detail}, and a change is held`, remedy: held.message };
    if (problems.length === 0) return { detail };
    return { detail: `${detail}, with ${count(problems.length, "problem")}`, remedy: "See `forecaddie status`." };
  }

  async #pods(): Promise<Finding> {
    const { pods, health } = await this.#firstStatus();
    return healthFinding(health?.workloads, `${count(pods.filter(isServing).length, "Caddy pod")} serving`);
  }

  async #address(): Promise<Finding> {
    return healthFinding((await this.#firstStatus()).health?.address);
  }

  async #forwarder(prober: Prober): Promise<Finding> {
    this.#probe = await prober();
    if (!this.#probe) return NOT_PROBED;
    const { configMs, waitSeconds, sentAt } = this.#probe;
    const when = sentAt ? ` (${ago(sentAt)})` : "";
    if (configMs === undefined) {
      throw new Error(`A change in the cluster did not wake reconcile-config within ${waitSeconds} s${when}`);
    }
    return { detail: `a change came back through the bus and reconcile-config in ${configMs} ms${when}`, ms: configMs };
  }

  async #sidecars(): Promise<Finding> {
    if (!this.#probe) return NOT_PROBED;
    const { pods: echoes, waitSeconds } = this.#probe;
    if (echoes.length === 0) {
      throw new CliError("No Caddy pod has reported", EXIT.unwell, `Check that the pods run. ${SIDECAR_LOG}`);
    }
    // A pod that is merely behind is no fault here: it may be loading a newer config, and it has echoed the probe.
    const pods = (await this.#status()).pods.filter((pod) => !isInTransit(pod));
    const silent = new Set(echoes.filter(({ ms }) => ms === undefined).map(({ pod }) => pod));
    const faults = pods.flatMap((pod) => {
      if (pod.error || !pod.digest) return [`${pod.pod} ${describePod(pod)}`];
      return silent.has(pod.pod) ? [`${pod.pod} did not see the probe within ${waitSeconds} s`] : [];
    });
    if (faults.length > 0) throw new Error(faults.join("; "));
    this.roundTripMs = Math.max(...echoes.map(({ ms = 0 }) => ms));
    const detail = `${count(echoes.length - silent.size, "pod")} saw the probe; round trip ${this.roundTripMs} ms`;
    return { detail, ms: this.roundTripMs };
  }

  #firstStatus(): Promise<ClusterStatus> {
    this.#beforeProbe ??= this.#status();
    return this.#beforeProbe;
  }

  #status(): Promise<ClusterStatus> {
    return this.#target.view(this.#cluster, { view: "status" });
  }
}

function healthFinding(check: HealthCheck | undefined, ...opening: string[]): Finding {
  if (!check) throw new CliError("The inspect function sent no health report", EXIT.unwell, "Deploy the stack.");
  const lines = check.findings.flatMap(({ message, events }) => [
    message,
    ...indent(events.map((it) => `Event on ${it}`)),
  ]);
  if (check.findings.some(isBroken)) throw new Error(lines.join("\n"));
  return { detail: [...opening, ...check.summary].join("; "), remedy: lines.join("\n") || undefined };
}

/** A late resync is only a warning, because a new stack's first resync is up to a minute away. */
function resyncFinding(last: string | null): Finding {
  const remedy = isOverdue(last) ? "Run `forecaddie invoke resync`, and see `forecaddie dead-letters`." : undefined;
  return { detail: describeResync(last), remedy };
}
