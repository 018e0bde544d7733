// Caddy's replicas behind a balancer that picks at random, and a CA that validates through it.
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { pipeline } from "node:stream";
import { certificateName, decodeRecord, orderName } from "../../../infra/sidecar/acme/records.ts";
import { ISSUER_LEASE_NAME } from "../../../shared/kube/names.ts";
import { kubeEvents, leases, secrets } from "../../../shared/kube/objects.ts";
import { request } from "../http.ts";
import { eventually, probe } from "../probe.ts";
import { startPebble } from "./pebble.ts";

/** Each test has names of its own, since a pod remembers a host's last good certificate. */
export const freshDomain = (parent = "example.com") => `t${randomBytes(4).toString("hex")}.${parent}`;

/** It listens on every address of the test's network, as a name may resolve to any. */
export async function startRandomBalancer(targets: () => { host?: string; port: number }[]) {
  const [clients, picked] = [new Set<net.Socket>(), new Set()];
  const server = net.createServer((client) => {
    const all = targets();
    const { host = "127.0.0.1", port } = all[randomInt(all.length)];
    clients.add(client);
    picked.add(`${host}:${port}`);
    pipeline(client, net.connect({ host, port }), client, () => clients.delete(client));
  });
  await once(server.listen(0, "0.0.0.0"), "listening");
  const close = () => {
    server.close();
    for (const client of clients) client.destroy();
  };
  return { port: server.address().port, picked, close };
}

/** Starts all that, and turns automatic HTTPS on with these further `options`. The rest is for `startPebble`. */
export async function startAcme(cluster, onTestFinished, { replicas = 1, options = {}, ...settings } = {}) {
  const { namespace } = cluster;
  const containers = new Map(["sidecar", "caddy"].map((name) => [name, cluster.processes.get(name)]));
  const pods = [{ name: cluster.podName, ports: cluster.ports, containers }];
  const balancer = await startRandomBalancer(() => pods.map(({ ports }) => ({ port: ports.http })));
  const ca = await startPebble(balancer.port, settings);
  onTestFinished(() => Promise.all([ca.stop(), balancer.close()]));
  const secretOf = (name: string) => cluster.kube.get(secrets, { namespace, name });
  const recordOf = async (name: string) => decodeRecord((await secretOf(name)) ?? { metadata: { name } });

  const world = {
    ca,
    pods,
    balancer,
    turnOn: (more = {}) =>
      cluster.setOptions({ ...ca.options, publicHttpPort: balancer.port, reloadDrainMs: 0, ...options, ...more }),
    async addPod() {
      const pod = await cluster.startCaddyPod();
      await pod.ready();
      pods.push(pod);
      return pod;
    },
    /** A request that trusts only the CA. */
    get: (host: string, { ports } = pods[0]) => request(ports, `https://${host}/`, { ca: ca.root }),
    /** Waits until every pod serves the same valid certificate, other than `former`, and returns it. */
    served: (host: string, former?, timeout = 60_000) =>
      eventually(
        async () => {
          const [first, ...others] = await Promise.all(
            pods.map(async (pod) => (await world.get(host, pod)).certificate),
          );
          const isSame = ({ serialNumber }) => serialNumber === first.serialNumber;
          if (!others.every(isSame) || (former && isSame(former)))
            throw new Error(`${host} has no new certificate yet`);
          return first;
        },
        { timeout },
      ),
    secret: (host: string) => probe(() => secretOf(certificateName(host))),
    certificateRecord: (host: string) => probe(() => recordOf(certificateName(host))),
    orderRecord: (host: string) => probe(() => recordOf(orderName(host))),
    /** An Ingress's Events, each as `Type Reason: message`. */
    events: (name: string, where = "default") =>
      probe(async () => {
        const events = await cluster.kube.list(kubeEvents, {
          namespace: where,
          fieldSelector: `involvedObject.name=${name}`,
        });
        return events.map(({ type, reason, message }) => `${type} ${reason}: ${message}`);
      }),
    leader: () =>
      eventually(async () => {
        const { spec } = await cluster.kube.get(leases, { namespace, name: ISSUER_LEASE_NAME });
        return pods.find(({ name }) => name === spec.holderIdentity) ?? Promise.reject(new Error("No pod leads"));
      }),
    /** As when a node is lost. Kubernetes would delete the pod's report with it. */
    async kill(pod) {
      pods.splice(pods.indexOf(pod), 1);
      await Promise.all([...pod.containers.values()].map((container) => container.stop("SIGKILL")));
      await cluster.kube.delete(leases, { namespace, name: pod.name });
    },
  };
  await world.turnOn();
  await cluster.settled();
  while (pods.length < replicas) await world.addPod();
  return world;
}
