// Listeners on one port must have one protocol, and a hostname each.
import type { Fault } from "./conditions.ts";
import { describeListener, type ParsedListener } from "./listener.ts";

/**
 * Marks the listeners of `groups` that conflict. Those in `settled` have been through this, and win, as does an earlier
 * group. Within a group nobody wins, since the order of a list means nothing.
 */
export function markConflicts(groups: ParsedListener[][], settled: ParsedListener[] = []): void {
  const winners = new Map<number, Map<string, ParsedListener>>();
  const noteWinners = (group: ParsedListener[]): void => {
    for (const listener of group.filter(({ refusal }) => !refusal)) {
      winners.set(listener.spec.port, (winners.get(listener.spec.port) ?? new Map()).set(listener.hostname, listener));
    }
  };
  noteWinners(settled);
  for (const group of groups) {
    for (const listener of group) {
      const onPort = winners.get(listener.spec.port);
      // All of a port's winners have one protocol, so any of them stands for the rest.
      judge(listener, [onPort?.get(listener.hostname) ?? onPort?.values().next().value ?? []].flat());
    }
    const contenders = group.filter(({ refusal }) => !refusal);
    for (const listener of contenders) {
      judge(
        listener,
        contenders.filter((other) => other !== listener && other.spec.port === listener.spec.port),
      );
    }
    noteWinners(group);
  }
}

/** `others` are on the listener's port. */
function judge(listener: ParsedListener, others: ParsedListener[]): void {
  if (listener.spec.protocol === "UDP") return;
  if (others.some(({ spec }) => spec.protocol !== listener.spec.protocol)) refuse(listener, "ProtocolConflict");
  else if (others.some(({ hostname }) => hostname === listener.hostname)) refuse(listener, "HostnameConflict");
}

/** The message names no other listener, which may be another namespace's. */
function refuse(listener: ParsedListener, reason: "ProtocolConflict" | "HostnameConflict"): void {
  const what = reason === "ProtocolConflict" ? "another protocol" : "the same hostname";
  const message = `${describeListener(listener)} shares port ${listener.spec.port} with a listener that has ${what}.`;
  const fault: Fault = { reason, message, field: listener.field };
  [listener.conflict, listener.refusal] = [fault, fault];
}
