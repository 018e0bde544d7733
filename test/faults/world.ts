// Turns a history's states into objects in a cluster, and observes the result as a client would.
import { isDeepStrictEqual } from "node:util";
import { Route53 } from "@aws-sdk/client-route-53";
import { readHoldings, readRecord } from "../../shared/installation/host-record.ts";
import { readReports } from "../../shared/installation/reports.ts";
import { readPublished } from "../../shared/kube/cluster.ts";
import { HOSTS_NAME, OPTIONS_NAME, SERVICE_NAME } from "../../shared/kube/names.ts";
import { configMaps, ingresses, kubeEvents, services } from "../../shared/kube/objects.ts";
import { writeShards } from "../../shared/shards/cluster.ts";
import { ingress, ingressClass, service, slice, tlsSecret } from "../support/builders.ts";
import { certificate } from "../support/certificates.ts";
import { podAddress, request, serviceAddress, startBackend } from "../support/http.ts";
import { startStack } from "../support/stack.ts";
import { balancersOf, GATEWAY_OBJECTS, observeGateways, ROUTE_HOSTS, stillObjects, withNames } from "./gateways.ts";
import { CERTIFICATES, INGRESSES, KEYS, markOf, SERVICES, type State } from "./history.ts";
import { readWhole } from "./published.ts";
import { guardIngress, WIDE, WIDE_HOSTS, wideIngress } from "./wide.ts";

const ZONE = "example.com";
/** An Ingress that no history touches, and that must always be served. It sorts last, so a partial listing loses it. */
export const BYSTANDER = "zz-bystander";
export const BYSTANDER_HOST = `${BYSTANDER}.${ZONE}`;
/** A minute of AWS's time passes in a second. */
const TIME_SCALE = 60;

const OWN_HOSTS = INGRESSES.flatMap((name) => [`${name}1.${ZONE}`, `${name}2.${ZONE}`]);
const URLS = [
  ...OWN_HOSTS.flatMap((host) => [`http://${host}/`, `https://${host}/`]),
  ...INGRESSES.map((name) => `http://shared.${ZONE}/${name}`),
  `http://shared.${ZONE}/rival`,
  `http://contested.${ZONE}/`,
  ...ROUTE_HOSTS.map((host) => `http://${host}/`),
  `http://still1.${ZONE}/`,
  `https://${BYSTANDER_HOST}/`,
];

/** An Ingress in another namespace that claims the shared host. Whichever namespace came first owns it. */
const RIVAL = ingress("rival", { "/rival": "none" }, { namespace: "rival", host: `shared.${ZONE}` });

/** The rival has no key of its own in a history. It exists whenever the Service `two` uses its second pod. */
function hasRival(state: State): boolean {
  return state["slice two"]?.pod === 1;
}

/** Backends and certificates, which both runs share. */
export async function startFixtures() {
  const backends = [];
  const start = async (name, address, ports) => {
    for (const port of ports) backends.push(await startBackend({ service: name, address, port }));
    return address;
  };
  const two = (make) => Promise.all([make(), make()]);
  const addresses = {};
  for (const name of [...SERVICES, BYSTANDER, WIDE]) {
    addresses[name] = {
      clusterIPs: await two(() => start(name, serviceAddress(), [80, 81])),
      pods: await two(() => start(name, podAddress(), [8080])),
    };
  }
  const certificates = Object.fromEntries([...CERTIFICATES, BYSTANDER].map((name) => [name, certificate(`*.${ZONE}`)]));
  return { addresses, certificates, stop: () => Promise.all(backends.map((backend) => backend.close())) };
}

/** One stack, and the state that it was last given. */
export class World {
  state: State = {};

  static async start(fixtures, options = {}): Promise<World> {
    const stack = await startStack({
      gatewayApi: true,
      dnsZones: [ZONE],
      timeScale: TIME_SCALE,
      schedule: false,
      ...options,
    });
    const world = new World(stack, fixtures);
    await world.#addBystander();
    return world;
  }

  private constructor(stack, fixtures) {
    this.stack = stack;
    this.fixtures = fixtures;
    this.cluster = stack.clusters[0];
    this.cloud = stack.cloud;
    this.route53 = new Route53({ ...stack.cloud.clientConfig, maxAttempts: 10 });
  }

  /** Writes what differs. `recreated` is deleted first. */
  async moveTo(state: State, recreated?: string) {
    for (const key of KEYS) {
      const [was, wanted] = [this.state[key], state[key]];
      if (key !== recreated && isDeepStrictEqual(was, wanted)) continue;
      const [kind, name] = key.split(" ");
      if (kind === "address") {
        await this.#setAddress(wanted?.ip);
        continue;
      }
      const immutable = kind === "class" || was?.address !== wanted?.address;
      if (was && (!wanted || immutable || key === recreated)) await this.cluster.delete(this.#object(kind, name, was));
      if (wanted) await this.cluster.apply(this.#object(kind, name, wanted));
    }
    if (hasRival(state) !== hasRival(this.state)) await this.cluster[hasRival(state) ? "apply" : "delete"](RIVAL);
    this.state = state;
  }

  /** The record of hosts' owners. */
  async owners() {
    const record = await readRecord(this.cluster);
    return record.object && new Map([...(await readHoldings(record))].sort());
  }

  async setOwners(owners) {
    const { kube, namespace } = this.cluster;
    const { map, shards } = await (await readRecord(this.cluster)).map.emptied().update(owners);
    await writeShards(this.cluster, shards);
    await kube.patch(configMaps, { namespace, name: HOSTS_NAME }, { data: map.data });
  }

  /** Makes the forwarder, the sidecar and the functions run what is now in dist/. */
  async restartProduct() {
    const programs = ["forwarder", "sidecar"].map((name) => this.cluster.process(name));
    for (const program of programs) await program.stop("SIGKILL");
    await this.cloud.idle();
    await this.cloud.cool();
    for (const program of programs) program.start();
  }

  /** Routes, certificates, status, Warnings and DNS; and the published config, whose damage a running pod hides. */
  async observe() {
    const { kube } = this.cluster;
    const wide = WIDE_HOSTS.map((host) => `http://${host}/${markOf(WIDE, this.state["wide hosts"]?.mark)}`);
    const balancers = await balancersOf(this.cluster);
    const [ofGateways, answers, all, events, records, published, [report]] = await Promise.all([
      observeGateways(this, balancers),
      Promise.all([...URLS, ...wide].map(async (url) => [url, await this.answer(url)])),
      kube.list(ingresses),
      kube.list(kubeEvents, { labelSelector: "forecaddie.io/reporter=reconcile-config" }),
      this.records(),
      readPublished(this.cluster).then((manifest) => readWhole(this.cluster, manifest)),
      readReports(this.cluster),
    ]);
    const about = ({ metadata: { name, uid }, status }) => [
      [`status of ${name}`, (status?.loadBalancer?.ingress ?? []).map(({ ip }) => ip).join()],
      [
        `warnings of ${name}`,
        events
          .flatMap((event) => (event.involvedObject.uid === uid ? event.reason : []))
          .sort()
          .join(),
      ],
    ];
    return {
      "published config": published ? "sound" : "missing or damaged",
      "the pod's error": report?.error,
      ...Object.fromEntries([...answers, ...all.flatMap(about)]),
      ...Object.fromEntries([...ofGateways, ...records].map(([key, text]) => [key, withNames(text, balancers)])),
    };
  }

  /** `target` is the Ingress ports, unless a Gateway's address and ports are given. */
  async answer(url: string, target = this.cluster): Promise<string> {
    const {
      status,
      echo,
      certificate: seen,
      failure,
    } = await request(target, url, { rejectUnauthorized: false, agent: false }).catch((error) => ({
      failure: error.code === "EPROTO" ? "no certificate" : `no answer (${error.code ?? error.message})`,
    }));
    const known = Object.entries(this.fixtures.certificates).find(([, { serial }]) => serial === seen?.serialNumber);
    const parts = [
      failure ?? status,
      echo && `${echo.service} at ${echo.pod}:${echo.port}`,
      known && `certificate ${known[0]}`,
    ];
    return parts.filter(Boolean).join(", ");
  }

  /** The DNS records. An owner mark (TXT) names whichever Ingress came first, so only its presence is compared. */
  async records(): Promise<[string, string][]> {
    const { ResourceRecordSets } = await this.route53.listResourceRecordSets({ HostedZoneId: this.zoneId });
    return ResourceRecordSets.filter(({ Type }) => !["NS", "SOA"].includes(Type)).map(
      ({ Name, Type, ResourceRecords }) => [
        `${Type} ${Name}`,
        Type === "TXT" ? "marked" : ResourceRecords.map(({ Value }) => Value).join(),
      ],
    );
  }

  /** The bystander has many hosts, so that no step of a history removes over half of them and is held. */
  async #addBystander() {
    const { cluster } = this;
    const { addresses, certificates } = this.fixtures;
    const backend = (name: string) => [
      service(name, { backend: false, spec: { clusterIP: addresses[name].clusterIPs[0] } }),
      slice(name, [addresses[name].pods[0]]),
    ];
    const hosts = [BYSTANDER, "contested", ...[1, 2, 3, 4, 5, 6].map((n) => `still${n}`)].map(
      (name) => `${name}.${ZONE}`,
    );
    const tls = [{ hosts: [BYSTANDER_HOST], secretName: BYSTANDER }];
    await cluster.apply(
      [BYSTANDER, WIDE].flatMap(backend),
      guardIngress(),
      tlsSecret(BYSTANDER, certificates[BYSTANDER]),
      ingress(BYSTANDER, { "/": BYSTANDER }, { hosts, tls }),
      stillObjects(BYSTANDER),
    );
    this.options = await cluster.kube.get(configMaps, { namespace: cluster.namespace, name: OPTIONS_NAME });
    this.zoneId = (await this.cloud.zones())[0].id;
    // Creation times are in whole seconds, and the bystander must be the oldest Ingress.
    await cluster.nextSecond();
    await this.cloud.idle();
    const [{ address }] = await balancersOf(cluster);
    this.stillGateway = { address, http: 80 };
  }

  #setAddress(ip?: string) {
    const { kube, namespace } = this.cluster;
    const status = { loadBalancer: { ingress: ip ? [{ ip }] : null } };
    return kube.patch(services, { namespace, name: SERVICE_NAME }, { status }, { subresource: "status" });
  }

  #object(kind: string, name: string, value) {
    const { addresses, certificates } = this.fixtures;
    if (kind in GATEWAY_OBJECTS) return GATEWAY_OBJECTS[kind](name, value);
    switch (kind) {
      case "ingress":
        return ingressFor(name, value);
      case "wide":
        return wideIngress(value.mark, BYSTANDER);
      case "service":
        return service(name, {
          backend: false,
          port: value.port,
          spec: { clusterIP: addresses[name].clusterIPs[value.address] },
        });
      case "slice":
        return slice(name, [{ address: addresses[name].pods[value.pod ?? 0], ready: value.pod !== null }]);
      case "secret":
        return tlsSecret(name, certificates[value.certificate] ?? { cert: "not PEM", key: "not PEM" });
      case "class":
        return ingressClass(name, value.ours ? {} : { controller: "example.com/another" });
      default:
        return { ...this.options, data: { ...this.options.data, ...value } };
    }
  }
}

function ingressFor(name: string, { mark, className, host, service: backend, tls, also }) {
  const target = `${backend}:http`;
  const options = { className, host: `${name}${host}.${ZONE}`, tls: tls ? "tls" : undefined };
  const object = ingress(name, { "/": target, [`/${markOf(name, mark)}`]: target }, options);
  const path = also === "shared" ? `/${name}` : "/";
  if (also) object.spec.rules.push(...ingress(name, { [path]: target }, { host: `${also}.${ZONE}` }).spec.rules);
  return object;
}
