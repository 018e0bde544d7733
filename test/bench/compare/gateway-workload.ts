// The same applications as HTTPRoutes. They share one Gateway, which has an HTTP listener and an HTTPS listener.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { gatewayClasses, gateways, httpRoutes } from "../../../shared/kube/gateway.ts";
import { secrets } from "../../../shared/kube/objects.ts";
import { watch } from "../../../shared/kube/watch.ts";
import { tlsSecret } from "../../support/builders.ts";
import { certificate } from "../../support/certificates.ts";
import { gateway, gatewayClass, httpRoute, listener } from "../../support/gateway-objects.ts";
import { eventually } from "../../support/probe.ts";
import { tool } from "../../support/programs.ts";
import { backendsOf, keyOf, Workload } from "./workload.ts";

const GATEWAY = { namespace: "edge", name: "edge" };

/** The real CRDs of the standard channel. */
export async function installCrds(kube) {
  const folder = tool("gateway-api-crds");
  const crds = readdirSync(folder)
    .flatMap((file) => parseAllDocuments(readFileSync(join(folder, file), "utf8")).map((it) => it.toJS()))
    .filter((object) => object?.kind === "CustomResourceDefinition");
  for (const body of crds) {
    await kube.call({ method: "POST", path: "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body });
  }
  for (const resource of [gatewayClasses, gateways, httpRoutes]) await eventually(() => kube.list(resource));
}

function isAccepted({ status }): boolean {
  return status?.parents?.[0]?.conditions.some(({ type, status }) => type === "Accepted" && status === "True");
}

export class GatewayWorkload extends Workload {
  resource = httpRoutes;
  #serial: string;

  async createGateway(controllerName: string, { http, https }) {
    const listeners = [
      listener("http", { port: http, from: "All" }),
      listener("https", { port: https, from: "All", secret: GATEWAY.name }),
    ];
    await this.seeder.namespace(GATEWAY.namespace);
    await this.kube.create(secrets, this.#newSecret());
    await this.kube.create(gatewayClasses, gatewayClass("caddy", { controllerName }));
    await this.kube.create(gateways, gateway(GATEWAY.name, listeners, GATEWAY));
  }

  objectOf(n: number, turns = 0) {
    const { namespace, name } = keyOf(n);
    return httpRoute(name, [GATEWAY], backendsOf(n, turns), { namespace });
  }

  secretsOf() {
    return [];
  }

  /** Each controller words a route's status differently, so it is taken from a route that comes and goes. */
  async learnStatus() {
    const [n] = await this.newcomers(1);
    const { accepted } = await this.watchStatus(n, AbortSignal.timeout(120_000));
    await this.create(n);
    this.status = (await accepted).status;
    await this.delete(n);
  }

  /** Returns when the watch is up. `accepted` then gives route `n`, as soon as its status says so. */
  async watchStatus(n: number, signal: AbortSignal) {
    const { namespace, name } = keyOf(n);
    const events = watch(this.kube.until(signal), httpRoutes, { namespace, fieldSelector: `metadata.name=${name}` });
    await events.next();
    const follow = async () => {
      for await (const { type, object } of events) if (type === "changed" && isAccepted(object)) return object;
      throw new Error(`The HTTPRoute ${name} was not accepted`);
    };
    return { accepted: follow() };
  }

  async renew() {
    await this.kube.patch(secrets, GATEWAY, { data: this.#newSecret().data });
  }

  serialOf(): string {
    return this.#serial;
  }

  #newSecret() {
    const issued = certificate("*.example.com");
    this.#serial = issued.serial;
    return tlsSecret(GATEWAY.name, issued, GATEWAY);
  }
}
