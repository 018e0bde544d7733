import { generateKeyPairSync, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import https from "node:https";
import { join } from "node:path";
import { KubeClient } from "../../shared/kube/client.ts";
import { send } from "../../shared/kube/transport.ts";
import { programPath } from "../tooling/programs.mjs";
import { writeJson } from "./files.ts";
import { LOOPBACK } from "./ports.ts";
import { answers, ready, Supervised } from "./process.ts";

export interface ControlPlaneOptions {
  name: string;
  dir: string;
  port(purpose: string): Promise<number>;
  /** Makes it faster: etcd skips fsync, so a power cut may lose data, and both programs use more memory. */
  disposable?: boolean;
}

const TOKEN_SECONDS = 365 * 24 * 3600;
/** Go then collects garbage less often. It costs memory, and saves CPU, which is what tests are short of. */
export const LAZY_GC = { GOGC: "300" };

/** A real etcd and kube-apiserver. There are no controllers and no nodes. */
export class ControlPlane {
  readonly name: string;
  readonly dir: string;
  readonly server: string;
  readonly etcdEndpoint: string;
  readonly etcd: Supervised;
  readonly apiserver: Supervised;
  /** A client with an administrator's rights. */
  readonly kube: KubeClient;
  readonly kubeconfig: string;
  readonly #adminToken: string;

  static async create(options: ControlPlaneOptions): Promise<ControlPlane> {
    const { port } = options;
    return new ControlPlane(options, await port("etcd"), await port("etcd-peer"), await port("apiserver"));
  }

  private constructor(options: ControlPlaneOptions, etcdPort: number, peerPort: number, port: number) {
    const { name, dir, disposable } = options;
    this.name = name;
    this.dir = dir;
    this.server = `https://${LOOPBACK}:${port}`;
    this.etcdEndpoint = `http://${LOOPBACK}:${etcdPort}`;
    this.kubeconfig = join(dir, "admin.kubeconfig");
    this.#adminToken = prepareCredentials(dir);
    this.etcd = new Supervised({
      name: "etcd",
      command: etcdCommand(dir, this.etcdEndpoint, `http://${LOOPBACK}:${peerPort}`),
      env: {
        ...(disposable && { ETCD_UNSAFE_NO_FSYNC: "true", ...LAZY_GC }),
        ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }),
      },
      logFile: join(dir, "etcd.log"),
    });
    this.apiserver = new Supervised({
      name: "apiserver",
      command: apiserverCommand(dir, this.etcdEndpoint, port),
      env: disposable ? LAZY_GC : {},
      logFile: join(dir, "apiserver.log"),
    });
    let agent: https.Agent | undefined;
    this.kube = new KubeClient({
      server: this.server,
      requestOptions: async (): Promise<https.RequestOptions> => {
        agent ??= new https.Agent({ keepAlive: true, ca: this.ca });
        return { agent, headers: { authorization: `Bearer ${this.#adminToken}` } };
      },
    });
  }

  /** The API server's own certificate and its issuer, as PEM. It makes them when it first starts. */
  get ca(): string {
    const pem = readFileSync(join(this.dir, "pki", "apiserver.crt"), "utf8");
    if (!pem.trimEnd().endsWith("-----END CERTIFICATE-----")) throw new Error("The certificate is not written yet");
    return pem;
  }

  async start(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    this.etcd.start();
    await ready([this.etcd], () => answers(`${this.etcdEndpoint}/health`), signal);
    this.apiserver.start();
    await this.ready(signal);
    this.writeKubeconfig(this.kubeconfig, this.#adminToken, this.server);
  }

  async ready(signal?: AbortSignal): Promise<void> {
    const get = async (path: string): Promise<unknown> =>
      (await send(this.kube.endpoint, { method: "GET", path, silenceMs: 2000 })).resume();
    const check = (): Promise<unknown> => get("/readyz").then(() => get("/api/v1/namespaces/default"));
    await ready([this.etcd, this.apiserver], check, signal);
  }

  /** The API server is killed, because it has no state to save and would otherwise wait for its watchers. */
  async stop(): Promise<void> {
    await this.apiserver.stop("SIGKILL");
    await this.etcd.stop();
  }

  async tokenFor(namespace: string, serviceAccount: string): Promise<string> {
    const { status } = await this.kube.call<{ status: { token: string } }>({
      method: "POST",
      path: `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}/token`,
      body: { spec: { expirationSeconds: TOKEN_SECONDS } },
    });
    return status.token;
  }

  writeKubeconfig(path: string, token: string, server: string): void {
    const { name } = this;
    writeJson(path, {
      apiVersion: "v1",
      kind: "Config",
      "current-context": name,
      clusters: [{ name, cluster: { server, "certificate-authority-data": btoa(this.ca) } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    });
  }
}

/** Makes the signing key and the administrator's token once, and returns the token. */
function prepareCredentials(dir: string): string {
  const pki = join(dir, "pki");
  const tokens = join(pki, "tokens.csv");
  if (!existsSync(tokens)) {
    mkdirSync(pki, { recursive: true, mode: 0o700 });
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    writeFileSync(join(pki, "accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
    writeFileSync(tokens, `${randomUUID()},admin,admin,system:masters\n`);
  }
  return readFileSync(tokens, "utf8").split(",")[0] ?? "";
}

function etcdCommand(dir: string, clients: string, peers: string): string[] {
  return [
    programPath("etcd"),
    `--data-dir=${join(dir, "etcd")}`,
    `--listen-client-urls=${clients}`,
    `--advertise-client-urls=${clients}`,
    `--listen-peer-urls=${peers}`,
    `--initial-advertise-peer-urls=${peers}`,
    `--initial-cluster=default=${peers}`,
    // Short times, because even a single member waits for one election before it serves.
    "--heartbeat-interval=50",
    "--election-timeout=250",
  ];
}

function apiserverCommand(dir: string, etcd: string, port: number): string[] {
  const pki = join(dir, "pki");
  return [
    programPath("kube-apiserver"),
    `--etcd-servers=${etcd}`,
    `--bind-address=${LOOPBACK}`,
    `--secure-port=${port}`,
    `--cert-dir=${pki}`,
    `--token-auth-file=${join(pki, "tokens.csv")}`,
    "--authorization-mode=RBAC",
    `--service-account-key-file=${join(pki, "accounts.key")}`,
    `--service-account-signing-key-file=${join(pki, "accounts.key")}`,
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=127.96.0.0/16",
    "--disable-admission-plugins=ServiceAccount",
    "--endpoint-reconciler-type=none",
    // The advertised address may not be a loopback one. Nothing dials it.
    "--advertise-address=192.0.2.1",
  ];
}
