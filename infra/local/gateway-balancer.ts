import net from "node:net";
import type { KubeClient } from "../../shared/kube/client.ts";
import { messageOf } from "../../shared/kube/errors.ts";
import { GATEWAY_NAME_LABEL } from "../../shared/kube/gateway.ts";
import { DEFAULT_NAMESPACE, PARKED_LABEL } from "../../shared/kube/names.ts";
import { type Service, services } from "../../shared/kube/objects.ts";
import { watch } from "../../shared/kube/watch.ts";
import { LOOPBACK, listen } from "./ports.ts";

/** One port of a Service. */
interface Frontend {
  server: net.Server;
  targetPort: number;
}

/**
 * Stands in for kube-proxy and a load balancer. It listens on the cluster IP of each Gateway's Service, which is on
 * loopback, passes connections on to Caddy, and gives that address as the load balancer's.
 */
export class GatewayBalancer {
  /** By the Service's name, and then by `address:port`. */
  readonly #frontends = new Map<string, Map<string, Frontend>>();
  readonly #connections = new Set<net.Socket>();
  readonly #kube: KubeClient;
  readonly #report: (line: string) => void;

  constructor(kube: KubeClient, report: (line: string) => void) {
    this.#kube = kube;
    this.#report = report;
  }

  /** Runs until the client's signal aborts. */
  async run(): Promise<void> {
    const scope = { namespace: DEFAULT_NAMESPACE, labelSelector: GATEWAY_NAME_LABEL };
    for await (const event of watch(this.#kube, services, scope)) {
      if (event.type !== "changed" && event.type !== "deleted") continue;
      const { metadata } = event.object;
      await this.#listenFor(event.type === "changed" ? event.object : { metadata });
      if (event.type === "changed") await this.#assignAddress(event.object);
    }
    for (const name of [...this.#frontends.keys()]) await this.#listenFor({ metadata: { name } });
    for (const socket of this.#connections) socket.destroy();
  }

  async #listenFor({ metadata: { name }, spec }: Service): Promise<void> {
    const before = this.#frontends.get(name) ?? new Map<string, Frontend>();
    const after = new Map<string, Frontend>();
    const ports = spec?.selector?.[PARKED_LABEL] ? [] : (spec?.ports ?? []);
    for (const { port, targetPort } of ports) {
      const address = `${spec?.clusterIP}:${port}`;
      const frontend = before.get(address) ?? (await this.#open(name, String(spec?.clusterIP), port));
      if (frontend) after.set(address, Object.assign(frontend, { targetPort: Number(targetPort) }));
    }
    for (const [address, { server }] of before) if (!after.has(address)) server.close();
    if (after.size > 0) this.#frontends.set(name, after);
    else this.#frontends.delete(name);
  }

  async #open(service: string, address: string, port: number): Promise<Frontend | undefined> {
    const server = net.createServer({ allowHalfOpen: true, noDelay: true });
    const frontend = { server, targetPort: 0 };
    server.on("connection", (client) => this.#pass(client, frontend.targetPort));
    try {
      await listen(server, port, address);
      return frontend;
    } catch (error) {
      const isDenied = (error as NodeJS.ErrnoException).code === "EACCES";
      const cause = isDenied ? "this user may not. Give the listener a port from 1024 on" : messageOf(error);
      this.#report(`Cannot listen on ${address}:${port} for the Service ${service}: ${cause}`);
      return undefined;
    }
  }

  /** Caddy sees the client's own address, as behind a load balancer that preserves it. */
  #pass(client: net.Socket, port: number): void {
    const localAddress = client.remoteAddress;
    const caddy = net.connect({ host: LOOPBACK, port, localAddress, allowHalfOpen: true, noDelay: true });
    for (const [from, to] of [[client, caddy] as const, [caddy, client] as const]) {
      this.#connections.add(from);
      from.on("close", () => this.#connections.delete(from));
      from.on("error", () => to.destroy()).pipe(to);
    }
  }

  /** An address that is there already stays, so that a user can change it. */
  async #assignAddress({ metadata, spec, status }: Service): Promise<void> {
    if (spec?.type !== "LoadBalancer" || status?.loadBalancer?.ingress?.length) return;
    const patch = { status: { loadBalancer: { ingress: [{ ip: spec.clusterIP }] } } };
    // If the Service is gone meanwhile, it needs no address.
    await this.#kube.patch(services, metadata, patch, { subresource: "status" }).catch(() => {});
  }
}
