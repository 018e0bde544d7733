import pMap from "p-map";
import { resourceOf } from "../../infra/local/chart.ts";
import type { ControlPlane } from "../../infra/local/control-plane.ts";
import type { Supervised } from "../../infra/local/process.ts";
import { hasStatus } from "../../shared/kube/errors.ts";
import { ingresses, keyOf, kubeEvents } from "../../shared/kube/objects.ts";
import { retry } from "../../shared/runtime/retry.ts";
import { BACKEND, slice } from "./builders.ts";
import { podAddress, serviceAddress, startBackend } from "./http.ts";
import { eventually, probe, until } from "./probe.ts";
import { run, tool } from "./programs.ts";

/** A real API server, and the backends behind its Services. */
export class TestApi {
  readonly plane: ControlPlane;
  readonly #resources = new Map();
  readonly #namespaces = new Set(["default"]);
  readonly #created = new Map();
  /** By their Service's key. */
  readonly #backends = new Map();

  constructor(plane: ControlPlane) {
    this.plane = plane;
    this.kube = plane.kube;
    this.kubeconfig = plane.kubeconfig;
    this.server = plane.server;
    this.ca = plane.ca;
  }

  get processes(): Map<string, Supervised> {
    return new Map([
      ["etcd", this.plane.etcd],
      ["apiserver", this.plane.apiserver],
    ]);
  }

  tokenFor(namespace: string, serviceAccount: string) {
    return this.plane.tokenFor(namespace, serviceAccount);
  }

  /** Creates or replaces each object in turn, with its status if it has one, and returns them as stored. */
  async apply(...objects) {
    const stored = [];
    for (const object of objects.flat()) {
      const result = await this.#write(object);
      if (object[BACKEND]) await this.#serve(result, object[BACKEND]);
      stored.push(result);
    }
    for (const { kind, spec } of stored) if (kind === "CustomResourceDefinition") await this.#awaitServed(spec);
    return stored;
  }

  async delete(...objects) {
    const remove = async (object) => this.kube.delete(await this.#resource(object), object.metadata);
    await pMap(objects.flat(), remove, { concurrency: 10 });
  }

  read(object) {
    return probe(async () => this.kube.get(await this.#resource(object), object.metadata));
  }

  /** The messages of an Ingress's Warning Events. */
  warnings(name: string, namespace = "default") {
    return probe(async () => {
      const uid = (await this.kube.get(ingresses, { namespace, name }))?.metadata.uid;
      const fieldSelector = `type=Warning,involvedObject.name=${name}`;
      const events = await this.kube.list(kubeEvents, { namespace, fieldSelector });
      const current = ({ involvedObject }) => involvedObject.kind !== "Ingress" || !uid || involvedObject.uid === uid;
      return events.filter(current).map(({ message }) => message);
    });
  }

  /** The addresses in an Ingress's status. */
  status(name: string, namespace = "default") {
    return probe(async () => {
      const { status } = await this.kube.get(ingresses, { namespace, name });
      return (status?.loadBalancer?.ingress ?? []).map(({ ip, hostname }) => ip ?? hostname);
    });
  }

  kubectl(args: string[], options = {}) {
    return run(tool("kubectl"), ["--kubeconfig", this.kubeconfig, "--cache-dir", this.plane.dir, ...args], options);
  }

  podAddress(family?: 4 | 6) {
    return podAddress(family);
  }

  /** A backend on a pod address, to be put in a slice. */
  async pod(service: string, { family = 4, port = 8080, address = podAddress(family), backend: handler } = {}) {
    const pod = await startBackend({ service, address, port, handler });
    this.#backends.set(Symbol(), [pod]);
    return pod;
  }

  process(name: string) {
    const program = this.processes.get(name);
    if (!program) throw new Error(`There is no process "${name}"`);
    return {
      get pid() {
        return program.pid;
      },
      log: () => program.log(),
      freeze: () => void process.kill(program.pid, "SIGSTOP"),
      thaw: () => program.signalAll("SIGCONT"),
      /** The API server is killed, because after SIGTERM it waits a minute for its watchers. */
      stop: (signal = name === "apiserver" ? "SIGKILL" : "SIGTERM") => program.stop(signal, 15_000),
      start: () => program.start(),
      async kill(signal = "SIGKILL") {
        const { pid } = program;
        process.kill(pid, signal);
        await until(() => program.pid !== pid, `${name} was not replaced`);
      },
    };
  }

  /** Continues or starts whatever a test froze or stopped. */
  async revive() {
    for (const program of this.processes.values()) {
      program.signalAll("SIGCONT");
      program.start();
    }
    await this.plane.ready();
  }

  /** Keeps an object that `apply` created beyond the end of the test. */
  keep({ kind, metadata }) {
    this.#created.delete(`${kind} ${keyOf(metadata)}`);
  }

  /** Deletes what `apply` created, and closes the backends. */
  async removeApplied() {
    const { definitions = [], others = [] } = Object.groupBy(this.#created.values(), ({ kind }) =>
      kind === "CustomResourceDefinition" ? "definitions" : "others",
    );
    this.#created.clear();
    await this.delete(others);
    await this.delete(definitions);
    for (const definition of definitions) {
      await until(async () => !(await this.read(definition)), `${definition.metadata.name} is still being deleted`);
    }
    if (definitions.length > 0) this.#resources.clear();
    for (const key of [...this.#backends.keys()]) await this.#close(key);
  }

  async #resource({ apiVersion, kind }) {
    const key = `${apiVersion}/${kind}`;
    if (!this.#resources.has(key)) this.#resources.set(key, await resourceOf(this.kube, { apiVersion, kind }));
    return this.#resources.get(key);
  }

  /** A new kind answers 404 for a moment. */
  #awaitServed({ group, names, versions }) {
    const path = `/apis/${group}/${versions.find(({ served }) => served).name}/${names.plural}`;
    return eventually(() => this.kube.call({ method: "GET", path }));
  }

  async #write(given) {
    const resource = await this.#resource(given);
    const namespace = resource.namespaced ? (given.metadata.namespace ?? "default") : undefined;
    const { resourceVersion, uid, managedFields, ...metadata } = { ...given.metadata, namespace };
    const object = { ...given, metadata };
    if (namespace && !this.#namespaces.has(namespace)) {
      await this.#write({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
      this.#namespaces.add(namespace);
    }
    const stored = await this.#createOrReplace(resource, object);
    if (!given.status) return stored;
    const status = { status: given.status };
    return this.kube.patch(resource, metadata, status, { subresource: "status" }).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
      return stored;
    });
  }

  async #createOrReplace(resource, object) {
    const { kind, apiVersion, metadata } = object;
    const needsAddress = kind === "Service" && object.spec.type !== "ExternalName" && !object.spec.clusterIP;
    const write = async () => {
      const current = await this.kube.get(resource, metadata);
      const clusterIP = current?.spec?.clusterIP || serviceAddress();
      const wanted = needsAddress ? { ...object, spec: { ...object.spec, clusterIP } } : object;
      const { resourceVersion } = current?.metadata ?? {};
      if (current) return this.kube.replace(resource, { ...wanted, metadata: { ...metadata, resourceVersion } });
      const stored = await this.kube.create(resource, wanted);
      // Namespaces are never deleted: no controller runs here, so one would stay Terminating forever.
      if (kind !== "Namespace") this.#created.set(`${kind} ${keyOf(metadata)}`, { apiVersion, kind, metadata });
      return stored;
    };
    const when = (error) => hasStatus(error, 409) || (needsAddress && /provided IP is already allocated/.test(error));
    return retry(write, { retries: Infinity, firstPauseMs: 1, longestPauseMs: 10, when });
  }

  async #serve({ metadata, spec }, { pods, handler }) {
    const { name: service, namespace } = metadata;
    const key = keyOf(metadata);
    const start = (address, port) => startBackend({ service, address, port, handler });
    const tcp = (spec.ports ?? []).filter(({ protocol }) => protocol === "TCP");
    const podPort = typeof tcp[0]?.targetPort === "number" ? tcp[0].targetPort : 8080;
    await this.#close(key);
    const behind = await Promise.all(Array.from({ length: pods }, () => start(podAddress(), podPort)));
    const ports = /^\d/.test(spec.clusterIP ?? "") ? tcp : [];
    this.#backends.set(key, [...behind, ...(await Promise.all(ports.map(({ port }) => start(spec.clusterIP, port))))]);
    if (pods > 0) await this.#write(slice(service, behind, { namespace, portName: tcp[0]?.name }));
  }

  async #close(key) {
    for (const backend of this.#backends.get(key) ?? []) await backend.close();
    this.#backends.delete(key);
  }
}
