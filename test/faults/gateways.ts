// The Gateway API objects of a history, and what is observed of them.
import { GATEWAY_NAME_LABEL, gateways, httpRoutes } from "../../shared/kube/gateway.ts";
import { services } from "../../shared/kube/objects.ts";
import { gateway, gatewayClass, httpRoute, listener, referenceGrant } from "../support/gateway-objects.ts";
import { GATEWAYS, markOf, ROUTES } from "./history.ts";

/** A Gateway with one route, which no history touches. */
const STILL = "still";
export const STILL_HOST = "still-route.example.com";

/** The route `s` lives in another namespace, so it needs the Gateway's consent and a grant for its backend. */
const NAMESPACES = { r: "default", s: "rival" };
const hostOf = (route: string, number: number) => `${route}${number}.example.com`;
export const ROUTE_HOSTS = ROUTES.flatMap((name) => [hostOf(name, 1), hostOf(name, 2)]);

export function stillObjects(backend: string) {
  return [gatewayClass(), gateway(STILL), httpRoute(STILL, STILL, { "/": backend }, { hostnames: [STILL_HOST] })];
}

/** By the kind in a history's key. */
export const GATEWAY_OBJECTS = {
  gateway(name: string, { className, from, also }) {
    const further = { https: listener("https", { secret: "tls", from }), 8000: listener("alt", { port: 8000, from }) };
    return gateway(name, [listener("http", { from }), ...(also ? [further[also]] : [])], { className });
  },
  route(name: string, { mark, parents, host, service }) {
    const target = `default/${service}`;
    const options = { namespace: NAMESPACES[name], hostnames: [hostOf(name, host)] };
    const parentRefs = parents.map((parent) => `default/${parent}`);
    return httpRoute(name, parentRefs, { "/": target, [`/${markOf(name, mark)}`]: target }, options);
  },
  grant: () => referenceGrant("default", NAMESPACES.s),
};

/** Where clients reach each Gateway that has a Service, by its name. */
export async function balancersOf({ kube, namespace }) {
  const all = await kube.list(services, { namespace, labelSelector: GATEWAY_NAME_LABEL });
  return all.map(({ metadata, spec, status }) => ({
    name: metadata.labels[GATEWAY_NAME_LABEL],
    address: status.loadBalancer.ingress?.[0].ip,
    ports: spec.ports.map(({ port }) => port).sort(),
  }));
}

export async function haveAddresses(cluster): Promise<boolean> {
  return (await balancersOf(cluster)).every(({ address }) => address);
}

/** Each Gateway's Service, every host's answer on each of its ports, and all status. */
export async function observeGateways(world, balancers): Promise<[string, string][]> {
  const { kube } = world.cluster;
  const answersOf = ({ name, address, ports }) =>
    ports.flatMap((port) =>
      [...ROUTE_HOSTS, STILL_HOST].map(async (host) => {
        const url = `${port === 443 ? "https" : "http"}://${host}/`;
        return [`${url} at ${name}:${port}`, await world.answer(url, { address, http: port, https: port })];
      }),
    );
  const [answers, ...objects] = await Promise.all([
    Promise.all(balancers.flatMap(answersOf)),
    ...[gateways, httpRoutes].map((resource) => kube.list(resource)),
  ]);
  const portsOf = (wanted: string) => balancers.filter(({ name }) => name === wanted).map(({ ports }) => `[${ports}]`);
  return [
    ...[...GATEWAYS, STILL].map((name) => [`Services of ${name}`, portsOf(name).join()]),
    ...answers,
    ...objects.flat().map((object) => [`status of ${object.metadata.name}`, statusOf(object)]),
  ];
}

/** Times and generations differ between the runs, so a condition says only whether it is up to date. */
function statusOf({ metadata, status = {} }): string {
  const describe = ({ conditions = [] }) =>
    conditions
      .map(
        (it) => `${it.type} ${it.status} ${it.reason}${it.observedGeneration === metadata.generation ? "" : " (old)"}`,
      )
      .sort();
  return [
    ...describe(status),
    ...(status.addresses ?? []).map(({ value }) => value),
    ...(status.listeners ?? []).map((it) => `${it.name} with ${it.attachedRoutes} routes: ${describe(it)}`),
    ...(status.parents ?? []).map((it) => `${it.parentRef.name}: ${describe(it)}`).sort(),
  ].join("; ");
}

/** Each run draws other addresses for Gateways, so they are replaced by the Gateways' names. */
export function withNames(text: string | undefined, balancers): string | undefined {
  const nameOf = (found: string) => balancers.find(({ address }) => address === found)?.name ?? found;
  return text?.replace(/127\.96\.[\d.,]+/g, (list) => list.split(",").map(nameOf).sort().join());
}
