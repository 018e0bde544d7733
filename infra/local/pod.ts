import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { V1Container, V1EnvVar, V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";
import { DEFAULT_NAMESPACE } from "../../shared/kube/names.ts";
import type { KubeObject, Resource, Wire } from "../../shared/kube/objects.ts";
import { programPath } from "../tooling/programs.mjs";
import type { Manifest } from "./chart.ts";
import type { ControlPlane } from "./control-plane.ts";
import { bundlePath } from "./files.ts";
import { type MemoryFolder, memoryFolder } from "./memory-folder.ts";
import { LOOPBACK } from "./ports.ts";
import { answers, ready, Supervised } from "./process.ts";

type PodObject = KubeObject & { spec: V1PodSpec };

export const pods: Resource<PodObject> = { apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true };

export interface PodSettings {
  name: string;
  /** The package whose bundles run in place of the image's. */
  root: string;
  plane: ControlPlane;
  /** The API server, as the pod reaches it. */
  server: string;
  /** Variables for every container, like those that EKS Pod Identity would add. */
  env?: Record<string, string>;
}

/** A socket's whole path must fit in 108 bytes. */
const SOCKET_FOLDER_LIMIT = 70;

/** A kubelet for one pod of a Deployment. It runs each container's command as a process, with folders for volumes. */
export class LocalPod {
  readonly name: string;
  readonly containers = new Map<string, Supervised>();
  readonly #object: PodObject;
  readonly #volumes: string;
  readonly #shortcut: string | undefined;
  /** By the volume's name. The pod's folder has a link to each. */
  readonly #inMemory = new Map<string, MemoryFolder>();

  static async create(deployment: Manifest, settings: PodSettings): Promise<LocalPod> {
    const { plane, name, server, root } = settings;
    const { metadata, spec } = (deployment.spec as { template: Wire<V1PodTemplateSpec> }).template;
    const wanted = { metadata: { ...metadata, name, namespace: DEFAULT_NAMESPACE }, spec: spec as V1PodSpec };
    const stored = (await plane.kube.get(pods, wanted.metadata)) ?? (await plane.kube.create(pods, wanted));
    const dir = join(plane.dir, name);
    mkdirSync(dir, { recursive: true });
    const token = await plane.tokenFor(DEFAULT_NAMESPACE, wanted.spec.serviceAccountName ?? "default");
    const { hostname: KUBERNETES_SERVICE_HOST, port: KUBERNETES_SERVICE_PORT } = new URL(server);
    const env: Record<string, string> = { KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT, ...settings.env };
    // Without root, the token cannot be mounted at its usual path. The pod gets a kubeconfig instead.
    if (wanted.spec.automountServiceAccountToken !== false) {
      env.KUBECONFIG = join(dir, "kubeconfig");
      plane.writeKubeconfig(env.KUBECONFIG, token, server);
    }
    const pod = new LocalPod({ ...wanted, metadata: stored.metadata }, dir, env, root);
    for (const volume of wanted.spec.volumes?.filter(({ projected }) => projected) ?? []) {
      writeFileSync(join(pod.volume(volume.name), "token"), token);
      writeFileSync(join(pod.volume(volume.name), "ca.crt"), plane.ca);
    }
    return pod;
  }

  private constructor(object: PodObject, dir: string, env: Record<string, string>, root: string) {
    this.name = object.metadata.name;
    this.#object = object;
    this.#volumes = dir;
    if (Buffer.byteLength(dir) > SOCKET_FOLDER_LIMIT) {
      this.#shortcut = mkdtempSync(join(tmpdir(), "forecaddie-"));
      this.#volumes = join(this.#shortcut, "pod");
      symlinkSync(dir, this.#volumes);
    }
    for (const { name, emptyDir } of object.spec.volumes ?? []) {
      if (emptyDir) rmSync(this.volume(name), { recursive: true, force: true });
      const folder = emptyDir?.medium === "Memory" && memoryFolder();
      if (folder) {
        symlinkSync(folder.path, this.volume(name));
        this.#inMemory.set(name, folder);
      } else mkdirSync(this.volume(name), { recursive: true, mode: 0o700 });
    }
    for (const container of this.#specs) {
      const own = this.#environment(container);
      const supervised = new Supervised({
        name: container.name,
        command: this.#command(container, own, root),
        env: { HOME: dir, ...env, ...own },
        logFile: join(dir, `${container.name}.log`),
      });
      this.containers.set(container.name, supervised);
    }
  }

  get #specs(): V1Container[] {
    const { initContainers = [], containers } = this.#object.spec;
    return [...initContainers, ...containers];
  }

  /** Caddy's admin API, if this is its pod. */
  get adminSocket(): string {
    return this.containers.get("caddy")?.spec.env?.CADDY_ADMIN?.replace(/^unix\//, "") ?? "";
  }

  volume(name: string): string {
    return this.#inMemory.get(name)?.path ?? join(this.#volumes, name);
  }

  start(): void {
    for (const container of this.containers.values()) container.start();
  }

  /** Passes if every container's readiness probe does. */
  async probe(): Promise<void> {
    for (const { readinessProbe, ports } of this.#specs) {
      const { port, path = "/" } = readinessProbe?.httpGet ?? {};
      const number = ports?.find(({ name }) => name === port)?.containerPort ?? port;
      if (number) await answers(`http://${LOOPBACK}:${number}${path}`);
    }
  }

  async ready(signal?: AbortSignal): Promise<void> {
    await ready([...this.containers.values()], () => this.probe(), signal);
  }

  /** Sidecars stop last. */
  async stop(signal?: NodeJS.Signals): Promise<void> {
    for (const container of [...this.containers.values()].reverse()) await container.stop(signal, 2000);
    for (const folder of this.#inMemory.values()) folder.remove();
    if (this.#shortcut) rmSync(this.#shortcut, { recursive: true, force: true });
  }

  #command(container: V1Container, env: Record<string, string>, root: string): string[] {
    const [program, ...args] = [...(container.command ?? []), ...(container.args ?? [])];
    if (!program) throw new Error(`The chart gives the container "${container.name}" no command`);
    const local = args.map((argument) => {
      const bundle = /^\/\S*\/dist\/([\w-]+)\.mjs$/.exec(argument)?.[1];
      return bundle ? bundlePath(bundle, root) : expand(this.#localPaths(container, argument), env);
    });
    return [programPath(program), ...local];
  }

  #environment(container: V1Container): Record<string, string> {
    const env: Record<string, string> = {};
    for (const variable of container.env ?? []) {
      env[variable.name] = variable.valueFrom
        ? this.#field(variable)
        : expand(this.#localPaths(container, variable.value ?? ""), env);
    }
    return env;
  }

  #field({ name, valueFrom }: V1EnvVar): string {
    const { metadata } = this.#object;
    const fields: Record<string, string | undefined> = {
      "metadata.name": metadata.name,
      "metadata.namespace": metadata.namespace,
      "metadata.uid": metadata.uid,
      "status.podIP": LOOPBACK,
    };
    const value = fields[valueFrom?.fieldRef?.fieldPath ?? ""];
    if (!value) throw new Error(`The local stack cannot fill the variable ${name} from ${JSON.stringify(valueFrom)}`);
    return value;
  }

  #localPaths({ volumeMounts = [] }: V1Container, text: string): string {
    return text.replace(/(?<=^|=|unix\/)\/.*/, (path) => {
      const mount = volumeMounts.find(({ mountPath }) => `${path}/`.startsWith(`${mountPath}/`));
      return mount ? this.volume(mount.name) + path.slice(mount.mountPath.length) : path;
    });
  }
}

function expand(text: string, env: Record<string, string>): string {
  return text.replace(/\$\((\w+)\)/g, (whole, name: string) => env[name] ?? whole);
}
