// Fills a cluster by writing to its etcd. The API server then serves and announces the objects as any others. Creating
// those of 20,000 applications through it, and writing their statuses, would take longer than all the measurements.
import { randomUUID } from "node:crypto";
import { Agent } from "node:http";
import pMap from "p-map";
import { resourceOf } from "../../../infra/local/chart.ts";
import type { ControlPlane } from "../../../infra/local/control-plane.ts";
import { pathOf } from "../../../shared/kube/client.ts";
import { ignoreStatus } from "../../../shared/kube/errors.ts";
import { services } from "../../../shared/kube/objects.ts";
import { request } from "../../support/http.ts";

const FOLDERS = {
  IPAddress: "ipaddresses",
  Service: "services/specs",
  EndpointSlice: "endpointslices",
  Secret: "secrets",
  Ingress: "ingress",
  HTTPRoute: "gateway.networking.k8s.io/httproutes",
};

const TRANSACTION_LIMIT = 128;

export class Seeder {
  readonly #plane: ControlPlane;
  readonly #agent = new Agent({ keepAlive: true });
  readonly #namespaces = new Map<string, Promise<unknown>>();
  /** By kind: the first object, as the API server would store it. The others get its defaults and managedFields. */
  readonly #models = new Map<string, Promise<object>>();
  #takenAddresses: Promise<string[]> | undefined;

  constructor(plane: ControlPlane) {
    this.#plane = plane;
  }

  /** Each group is one transaction, and so one resourceVersion. It must not hold two objects of a kind. */
  async write(groups: Iterable<object[]>) {
    for (const batch of batchesOf(groups, 1000)) {
      // The addresses go first. The API server would repair a Service whose address it has not seen yet.
      const addresses = await pMap(
        batch.flat().filter(({ kind }) => kind === "Service"),
        (it) => this.#allocate(it),
      );
      for (const some of batchesOf(addresses, TRANSACTION_LIMIT)) await this.#put(some);
      await pMap(batch, async (group) => this.#put(await pMap(group, (it) => this.#complete(it))), { concurrency: 8 });
    }
  }

  namespace(name: string) {
    const create = () =>
      this.#plane.kube.call({ method: "POST", path: "/api/v1/namespaces", body: { metadata: { name } } });
    if (!this.#namespaces.has(name)) this.#namespaces.set(name, create().catch(ignoreStatus(409)));
    return this.#namespaces.get(name);
  }

  async #put(objects: object[]) {
    const success = objects.map((object) => {
      const { namespace, name } = object.metadata;
      const key = ["/registry", FOLDERS[object.kind], namespace, name].filter(Boolean).join("/");
      return { requestPut: { key: btoa(key), value: btoa(JSON.stringify(object)) } };
    });
    const ports = { http: Number(new URL(this.#plane.etcdEndpoint).port) };
    const options = { agent: this.#agent, body: JSON.stringify({ success }), timeout: 0 };
    const { status, body } = await request(ports, "127.0.0.1/v3/kv/txn", options);
    if (status !== 200) throw new Error(`etcd refuses ${objects[0].metadata.name}: ${body}`);
  }

  async #complete(object) {
    await this.namespace(object.metadata.namespace);
    if (!this.#models.has(object.kind)) this.#models.set(object.kind, this.#dryRun(object));
    const model = await this.#models.get(object.kind);
    const metadata = { ...model.metadata, ...object.metadata, ...identity() };
    return { ...model, ...object, metadata, spec: object.spec && { ...model.spec, ...object.spec } };
  }

  async #dryRun(body) {
    const { kube } = this.#plane;
    const path = pathOf(await resourceOf(kube, body), { namespace: body.metadata.namespace });
    return kube.call({ method: "POST", path, query: { dryRun: "All" }, body });
  }

  /** Returns the record of a Service's ClusterIP. If Caddy's own Service drew that address, this one gets another. */
  async #allocate({ metadata: { namespace, name }, spec }) {
    this.#takenAddresses ??= this.#plane.kube.list(services).then((all) => all.map((it) => it.spec.clusterIP));
    const taken = (await this.#takenAddresses).indexOf(spec.clusterIP);
    if (taken >= 0) spec.clusterIP = `127.96.255.${taken + 1}`;
    spec.clusterIPs = [spec.clusterIP];
    const labels = {
      "ipaddress.kubernetes.io/ip-family": "IPv4",
      "ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io",
    };
    return {
      apiVersion: "networking.k8s.io/v1",
      kind: "IPAddress",
      metadata: { name: spec.clusterIP, labels, ...identity() },
      spec: { parentRef: { group: "", resource: "services", namespace, name } },
    };
  }
}

function identity() {
  return { uid: randomUUID(), creationTimestamp: new Date().toISOString().replace(/\.\d+/, "") };
}

function* batchesOf<T>(items: Iterable<T>, size: number): Generator<T[]> {
  let batch: T[] = [];
  for (const item of items) {
    if (batch.push(item) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}
