// Gives each port of each Gateway a port of Caddy's pods. A Gateway's Service sends its traffic to that number, so a
// number that passed to another Gateway too early would send one tenant's requests to another's routes.
import { keyOf, type ObjectKey } from "../../kube/objects.ts";
import { budgetOf } from "../../options/budget.ts";
import { parsePortRange } from "../../options/gateway.ts";
import type { Options } from "../../options/options.ts";

/** How long a number stays with the port that last had it. Load balancers take minutes to let go of a target. */
export const REST_MS = 10 * 60_000;
/** The record must fit in a ConfigMap, however long the Gateways' names are. */
const MOST_PORTS = 2000;

export interface Allocation {
  podPort: number;
  /** Since when the Gateway has not had the port. */
  releasedAt?: string;
  /** The namespace that pays for it, if that is not the Gateway's: a ListenerSet asked for the port. */
  payer?: string;
}

export interface PortRecord {
  /** The number that was handed out last. The next is the first free one after it. */
  last?: number;
  /** By `namespace/name:port`. */
  ports: Record<string, Allocation>;
}

export interface PortRequest {
  gateway: Required<ObjectKey>;
  port: number;
  /** The namespace of the first listener on the port. */
  payer: string;
}

/** `gateway` means that the Gateway gets no port at all. */
export type PortRefusal = { refused: "gateway" | "port"; why: string };

export interface PortState {
  record: PortRecord;
  /** By number: the key of each port that an existing Service sends to it. */
  targeted: ReadonlyMap<number, string>;
  now: Date;
}

export const NO_PORTS: PortState = { record: { ports: {} }, targeted: new Map(), now: new Date(0) };

export function portKeyOf({ gateway, port }: Pick<PortRequest, "gateway" | "port">): string {
  return `${keyOf(gateway)}:${port}`;
}

/** `requests` are oldest first. A port that has a number keeps it, whatever the limits have become. */
export function allocatePorts(
  requests: PortRequest[],
  state: PortState,
  options: Options,
): { record: PortRecord; refusals: Map<string, PortRefusal> } {
  const pool = new Pool(state, options, new Set(requests.map(portKeyOf)));
  const refusals = new Map<string, PortRefusal>();
  for (const request of requests) {
    const refusal = pool.take(request);
    if (refusal) refusals.set(portKeyOf(request), refusal);
  }
  return { record: pool.record, refusals };
}

class Pool {
  readonly #ports = new Map<string, Allocation>();
  readonly #taken: Set<number>;
  /** The Gateways that have a port, or had one until this build and still ask for some. */
  readonly #gateways = new Set<string>();
  readonly #options: Options;
  #last: number | undefined;

  constructor({ record, targeted, now }: PortState, options: Options, wanted: Set<string>) {
    const { first, last } = parsePortRange(options.gatewayPorts);
    [this.#options, this.#last] = [options, record.last];
    const asking = new Set(wanted.values().map(gatewayIn));
    // The Services decide where requests go, so they overrule a record that was lost, or restored from a backup.
    const inUse = Array.from(targeted, ([podPort, key]): [string, Allocation] => {
      const recorded = record.ports[key];
      return [key, recorded?.podPort === podPort ? recorded : { podPort }];
    });
    const numbers = new Set<number>();
    for (const [key, { releasedAt, ...held }] of [...inUse, ...Object.entries(record.ports)]) {
      const isOver = releasedAt && !targeted.has(held.podPort) && now.getTime() - Date.parse(releasedAt) >= REST_MS;
      if (held.podPort < first || held.podPort > last || numbers.has(held.podPort) || this.#ports.has(key)) continue;
      if (isOver && !wanted.has(key)) continue;
      numbers.add(held.podPort);
      const isLive = wanted.has(key) && !releasedAt;
      this.#ports.set(key, isLive ? held : { ...held, releasedAt: releasedAt ?? now.toISOString() });
      if (!releasedAt && asking.has(gatewayIn(key))) this.#gateways.add(gatewayIn(key));
    }
    this.#taken = numbers.union(targeted);
  }

  get record(): PortRecord {
    return {
      last: this.#last,
      ports: Object.fromEntries([...this.#ports].sort(([, a], [, b]) => a.podPort - b.podPort)),
    };
  }

  take(request: PortRequest): PortRefusal | undefined {
    const [key, { namespace }] = [portKeyOf(request), request.gateway];
    const held = this.#ports.get(key);
    if (held && !held.releasedAt) return undefined;
    const refusal = this.#refuseGateway(request) ?? (held ? undefined : this.#refusePort(request));
    if (refusal) return refusal;
    const podPort = held?.podPort ?? this.#next();
    if (!podPort) return { refused: "port", why: "Caddy's pods have no free port left. Ask the operator." };
    this.#ports.set(key, { podPort, ...(request.payer !== namespace && { payer: request.payer }) });
    this.#gateways.add(gatewayIn(key));
    return undefined;
  }

  #refuseGateway({ gateway }: PortRequest): PortRefusal | undefined {
    const { gatewayLoadBalancers: most, gatewayService } = this.#options;
    if (gatewayService.type !== "LoadBalancer" || this.#gateways.has(keyOf(gateway))) return undefined;
    if ([...this.#gateways].filter((key) => key.startsWith(`${gateway.namespace}/`)).length < most) return undefined;
    const why = `Namespace "${gateway.namespace}" has reached its limit of ${most} Gateways with a load balancer. Use fewer, or have the operator raise the option gatewayLoadBalancers.`;
    return { refused: "gateway", why };
  }

  /** Resting numbers count too. Otherwise a namespace could use up all of them by creating and deleting Gateways. */
  #refusePort({ payer }: PortRequest): PortRefusal | undefined {
    const most = budgetOf(this.#options, payer).ports;
    const paid = [...this.#ports].filter(([key, held]) => (held.payer ?? key.split("/")[0]) === payer);
    if (paid.length < most) return undefined;
    const why = `Namespace "${payer}" would pass its budget of ${most} ports, in which a port counts for ten more minutes after its removal. Use fewer, or have the operator raise "ports" in the option budget or namespaceBudgets.`;
    return { refused: "port", why };
  }

  #next(): number | undefined {
    const { first, last } = parsePortRange(this.#options.gatewayPorts);
    let port = this.#last ?? last;
    for (let tried = 0; tried <= last - first && this.#ports.size < MOST_PORTS; tried++) {
      port = port >= first && port < last ? port + 1 : first;
      if (this.#taken.has(port)) continue;
      this.#taken.add(port);
      this.#last = port;
      return port;
    }
    return undefined;
  }
}

function gatewayIn(key: string): string {
  return key.slice(0, key.lastIndexOf(":"));
}
