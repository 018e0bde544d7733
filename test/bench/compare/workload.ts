// Application `n` is an Ingress with one host, TLS with a Secret of its own, and three paths to three Services.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { answers } from "../../../infra/local/process.ts";
import { programPath } from "../../../infra/tooling/programs.mjs";
import { ingresses, secrets } from "../../../shared/kube/objects.ts";
import { ingress, service, slice, tlsSecret } from "../../support/builders.ts";
import { startProgram } from "../../support/programs.ts";
import { issuerFor } from "./certificates.ts";
import { Seeder } from "./seed.ts";

export const PORT = 8000;
export const PATHS = ["/", "/api", "/static"];
export const LARGEST_SIZE = 20_000;
export const PER_NAMESPACE = 500;
/** From this application up to the largest size, each has one Service of its own, and shares two with its namespace. */
const SHARING_FROM = 1000;

const nameOf = (n: number) => `app-${String(n).padStart(5, "0")}`;
export const hostOf = (n: number) => `${nameOf(n)}.example.com`;
export const keyOf = (n: number) => ({ namespace: `team-${Math.floor(n / PER_NAMESPACE)}`, name: nameOf(n) });
const addressOf = (network: string, n: number) => `${network}.${10 + Math.floor(n / 250)}.${1 + (n % 250)}`;

/** The numbers of the Services that come with application `n`. Those of the steps' newcomers follow the largest size. */
function ownServices(n: number): number[] {
  const three = (first: number) => [first, first + 1, first + 2];
  if (n < SHARING_FROM) return three(3 * n);
  const next = 2 * SHARING_FROM + Math.min(n, LARGEST_SIZE);
  return n < LARGEST_SIZE ? [next] : three(next + 3 * (n - LARGEST_SIZE));
}

/** The Service of each path. `turns` moves every path on to the next one's. */
export function servicesOf(n: number, turns = 0): number[] {
  const first = n - (n % PER_NAMESPACE);
  const all = [...ownServices(n), ...ownServices(first), ...ownServices(Math.min(n, first + 1))];
  return PATHS.map((_, at) => all[(at + turns) % PATHS.length]);
}

/** By path, as the builders take them. */
export function backendsOf(n: number, turns: number): Record<string, string> {
  return Object.fromEntries(servicesOf(n, turns).map((number, at) => [PATHS[at], `service-${number}:${PORT}`]));
}

export const podsOf = (number: number) => [2 * number, 2 * number + 1].map((pod) => addressOf("10.244", pod));

/** One nginx answers on every pod address and ClusterIP, with the address that it was reached on. */
export async function startPods(dir) {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${dir};`);
  const config = `user root root; daemon off; master_process off; pid ${dir}/nginx.pid; worker_rlimit_nofile 20000;
    events { worker_connections 19000; }
    http { access_log off; keepalive_requests 10000000; ${temporary.join(" ")}
      server { listen ${PORT} backlog=4096; return 200 $server_addr; } }`;
  writeFileSync(join(dir, "nginx.conf"), config);
  const command = [programPath("nginx"), "-e", "stderr", "-c", join(dir, "nginx.conf")];
  return startProgram("nginx", command, () => answers(`http://127.0.0.1:${PORT}`), { dir });
}

let issue: ReturnType<typeof issuerFor> | undefined;

function certificateOf(n: number) {
  issue ??= issuerFor(hostOf(0));
  return issue(hostOf(n));
}

/** Application `n`'s objects, in groups for the seeder. `more` joins the last group. */
function groupsOf(n: number, more: object[]): object[][] {
  const { namespace } = keyOf(n);
  const groups = ownServices(n).map((number) => {
    const spec = { clusterIP: addressOf("127.96", number) };
    return [
      service(`service-${number}`, { namespace, port: PORT, targetPort: PORT, spec }),
      slice(`service-${number}`, podsOf(number), { namespace, port: PORT }),
    ];
  });
  groups.at(-1).push(...more);
  return groups;
}

/** The applications in one cluster, as Ingresses. */
export class Workload {
  resource = ingresses;
  status: object = { loadBalancer: { ingress: [{ ip: "127.0.0.1" }] } };
  size = 0;
  #nextNewcomer = LARGEST_SIZE;
  readonly #turns = new Map<number, number>();
  readonly #serials = new Map<number, string>();

  constructor(plane) {
    this.kube = plane.kube;
    this.seeder = new Seeder(plane);
  }

  objectOf(n: number, turns = 0) {
    const { namespace, name } = keyOf(n);
    return ingress(name, backendsOf(n, turns), { namespace, tls: name });
  }

  secretsOf(n: number) {
    const { namespace, name } = keyOf(n);
    return [tlsSecret(name, certificateOf(n), { namespace })];
  }

  /** The objects come with their status, as in a cluster that has run for a while. */
  async growTo(size: number) {
    const { status } = this;
    const added = range(this.size, size).values();
    await this.seeder.write(added.flatMap((n) => groupsOf(n, [...this.secretsOf(n), { ...this.objectOf(n), status }])));
    this.size = size;
  }

  /** Applications in a namespace apart, with all but their Ingress. Returns their numbers. */
  async newcomers(count: number): Promise<number[]> {
    const numbers = range(this.#nextNewcomer, this.#nextNewcomer + count);
    this.#nextNewcomer += count;
    await this.seeder.write(numbers.flatMap((n) => groupsOf(n, this.secretsOf(n))));
    return numbers;
  }

  create(n: number) {
    return this.kube.create(this.resource, this.objectOf(n));
  }

  delete(n: number) {
    return this.kube.delete(this.resource, keyOf(n));
  }

  /** Points each path at another of the application's Services. Returns the pods that `/api` then has. */
  async move(n: number): Promise<string[]> {
    const turns = (this.#turns.get(n) ?? 0) + 1;
    this.#turns.set(n, turns);
    await this.kube.patch(this.resource, keyOf(n), { spec: this.objectOf(n, turns).spec });
    return this.podsOfApi(n);
  }

  podsOfApi(n: number): string[] {
    return podsOf(servicesOf(n, this.#turns.get(n))[PATHS.indexOf("/api")]);
  }

  async renew(n: number) {
    const renewed = certificateOf(n);
    await this.kube.patch(secrets, keyOf(n), { data: tlsSecret(nameOf(n), renewed).data });
    this.#serials.set(n, renewed.serial);
  }

  /** Of the certificate that `renew` last gave application `n`. */
  serialOf(n: number): string {
    return this.#serials.get(n);
  }
}

export function range(from: number, to: number): number[] {
  return Array.from({ length: to - from }, (_, index) => from + index);
}
