// Which statuses an event can change. With no event, all of them are checked.
import { GATEWAY_SERVICE_PREFIX } from "../../shared/kube/names.ts";
import { configMaps, services } from "../../shared/kube/objects.ts";
import type { ChangeDetail } from "../../shared/protocol/events.ts";

export function concernsIngresses(change: ChangeDetail | undefined): boolean {
  return !change || (isForInstallation(change) ? !isForGatewayServices(change) : !change.gatewayApi);
}

export function concernsGateways(change: ChangeDetail | undefined): boolean {
  return !change || isForInstallation(change) || change.gatewayApi === true;
}

function isForGatewayServices({ kind, ownNamespace, overflow, objects }: ChangeDetail): boolean {
  const areOwn = kind === services.kind && ownNamespace && !overflow;
  return areOwn && objects.length > 0 && objects.every(({ name }) => name.startsWith(GATEWAY_SERVICE_PREFIX));
}

/** The options, or a Service that has an address for us. */
function isForInstallation({ kind, ownNamespace }: ChangeDetail): boolean {
  return ownNamespace && (kind === services.kind || kind === configMaps.kind);
}
