// The conditions that only the pods can decide: `Programmed`, and whether a Secret is usable.
import type { Condition } from "../../../shared/kube/gateway.ts";
import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import { isAbandoned, type PodReport } from "../../../shared/protocol/report.ts";
import { fails, holds } from "../../../shared/translate/gateway/conditions.ts";
import type { GatewayResult, ListenerResult, ListenerSetResult } from "../../../shared/translate/gateway/result.ts";
import { conditionOf, overruled, undecided } from "./conditions.ts";
import type { Exposure } from "./services.ts";

const PENDING = fails("Programmed", { reason: "Pending", message: "Not every Caddy pod has loaded it yet." });
const LOADED = holds("Programmed", "Every Caddy pod has loaded it.");
const SECRET_PENDING = undecided("ResolvedRefs", "The Caddy pods have yet to read the Secret.");

/** What the pods that take requests have reported. */
export class Pods {
  readonly #listeners: Set<string>[];
  readonly #unusableSecrets: Map<string, string>;

  constructor(reports: PodReport[]) {
    // A pod with no config is not ready. If it counted, each new pod would make every Gateway pending.
    const serving = reports.filter((report) => report.digest && !isAbandoned(report));
    this.#listeners = serving.map(({ gateway }) => new Set(gateway?.listeners));
    this.#unusableSecrets = new Map(serving.flatMap(({ gateway }) => Object.entries(gateway?.unusableSecrets ?? {})));
  }

  allServe({ id }: ListenerResult): boolean {
    return id !== undefined && this.#listeners.length > 0 && this.#listeners.every((ids) => ids.has(id));
  }

  /** A sentence for each of these Secrets that a pod cannot use. */
  faultsOf(secrets: ObjectKey[]): string[] {
    return secrets.map(keyOf).flatMap((key) => {
      const cause = this.#unusableSecrets.get(key);
      return cause === undefined ? [] : `Secret "${key}" ${cause}.`;
    });
  }

  /** A false `ResolvedRefs`, if a pod cannot use one of these Secrets. */
  unresolved(secrets: ObjectKey[], reason: string): Condition | undefined {
    const faults = new Set(this.faultsOf(secrets));
    return faults.size > 0 ? fails("ResolvedRefs", { reason, message: [...faults].join(" ") }) : undefined;
  }
}

export function listenerConditions(listener: ListenerResult, pods: Pods): Condition[] {
  const { conditions, secrets, isServed } = listener;
  const programmed = listenerProgrammed(listener, pods);
  const awaitsSecret = isServed && secrets.length > 0 && programmed === PENDING;
  const unusable = pods.unresolved(secrets, "InvalidCertificateRef");
  return [...overruled(conditions, unusable ?? (awaitsSecret ? SECRET_PENDING : undefined)), programmed];
}

function listenerProgrammed(listener: ListenerResult, pods: Pods): Condition {
  const { conditions, secrets, isServed } = listener;
  if (!isServed) {
    const conflict = conditions.find(({ type, status }) => type === "Conflicted" && status === "True");
    const cause = conflict ?? conditions.find(({ type, status }) => type !== "Conflicted" && status === "False");
    return fails("Programmed", {
      reason: conflict?.reason ?? "Invalid",
      message: cause?.message ?? "Its Gateway is not accepted.",
    });
  }
  if (pods.allServe(listener)) return LOADED;
  const faults = pods.faultsOf(secrets);
  return faults.length > 0 && faults.length === secrets.length
    ? fails("Programmed", { reason: "Invalid", message: faults.join(" ") })
    : PENDING;
}

export function listenerSetConditions({ conditions, listeners }: ListenerSetResult, pods: Pods): Condition[] {
  const accepted = conditionOf(conditions, "Accepted");
  if (accepted?.status === "False") return [...conditions, { ...accepted, type: "Programmed" }];
  return [...conditions, allProgrammed(listeners, pods, "ListenersNotValid")];
}

export function gatewayConditions(gateway: GatewayResult, exposure: Exposure, pods: Pods): Condition[] {
  const { clientCertificate, listeners } = gateway;
  const loaded = allProgrammed(listeners, pods, "Invalid");
  const secrets = listeners.flatMap((listener) => listener.secrets);
  const unusable =
    pods.unresolved(clientCertificate ? [clientCertificate] : [], "InvalidClientCertificateRef") ??
    pods.unresolved(secrets, "ListenersNotResolved");
  const awaitsSecret = (clientCertificate || secrets.length > 0) && loaded === PENDING;
  const conditions = overruled(gateway.conditions, unusable ?? (awaitsSecret ? SECRET_PENDING : undefined));
  const noted = conditions.map((it) =>
    it.type === "Accepted" ? { ...it, message: [it.message, ...exposure.notes].filter(Boolean).join(" ") } : it,
  );
  // The translator has decided it if the Gateway gets no port.
  return conditionOf(noted, "Programmed") ? noted : [...noted, gatewayProgrammed(gateway, exposure, loaded)];
}

function gatewayProgrammed({ conditions, listeners }: GatewayResult, exposure: Exposure, loaded: Condition): Condition {
  const accepted = conditionOf(conditions, "Accepted");
  if (accepted?.status === "False") return fails("Programmed", { reason: "Invalid", message: accepted.message });
  if (exposure.refusal) return fails("Programmed", { reason: "AddressNotAssigned", message: exposure.refusal });
  if (loaded !== LOADED) return loaded;
  if (listeners.some(({ isServed, podPort }) => isServed && !exposure.podPorts.includes(podPort as number))) {
    return fails("Programmed", {
      reason: "Pending",
      message: `Service "${exposure.service}" does not have its ports yet.`,
    });
  }
  if (exposure.addresses.length > 0) return LOADED;
  return fails("Programmed", {
    reason: "AddressNotAssigned",
    message: `Service "${exposure.service}" has no address yet.`,
  });
}

/** An invalid listener does not hold the others up, but one of them must work. */
function allProgrammed(listeners: ListenerResult[], pods: Pods, reasonIfNone: string): Condition {
  const each = listeners.map((listener) => listenerProgrammed(listener, pods));
  if (each.includes(PENDING)) return PENDING;
  return each.includes(LOADED)
    ? LOADED
    : fails("Programmed", { reason: reasonIfNone, message: "None of its listeners can be served." });
}
