// Each Gateway has a Service, which gives it an address of its own on the shared Caddy pods.
import { isDeepStrictEqual } from "node:util";
import { type Address, sortedAddresses } from "../../../shared/installation/addresses.ts";
import type { GatewayView } from "../../../shared/installation/gateway/view.ts";
import type { Gateway } from "../../../shared/kube/gateway.ts";
import { PARKED_LABEL } from "../../../shared/kube/names.ts";
import { isInNamespaces, keyOf, type Service } from "../../../shared/kube/objects.ts";
import type { Options } from "../../../shared/options/options.ts";
import type { GatewayResult } from "../../../shared/translate/gateway/result.ts";
import { serviceAddresses } from "../addresses.ts";
import { CLASS_ANNOTATION, mergedMetadata, metadataFor, NAMESPACE_LABEL, serviceNameOf } from "./service-metadata.ts";

type Spec = NonNullable<Service["spec"]>;

/** With no `stored`, a creation. With no `wanted`, a deletion. */
export interface ServiceWrite {
  name: string;
  stored?: Service;
  wanted?: Service;
}

/** How clients reach a Gateway. */
export interface Exposure {
  /** As `namespace/name`. */
  service: string;
  addresses: Address[];
  podPorts: number[];
  refusal?: string;
  /** What the Gateway asks of its Service and does not get. */
  notes: string[];
}

const CADDY_PODS = { "app.kubernetes.io/name": "forecaddie", "app.kubernetes.io/component": "caddy" };

/** `stored` has the Gateways' Services by name. */
export function planServices(
  view: Pick<GatewayView, "gateways" | "objects">,
  stored: Map<string, Service>,
  { options, namespace }: { options: Options; namespace: string },
): ServiceWrite[] {
  const wanted = new Map<string, Service>();
  const idle = withoutClass(view);
  for (const gateway of view.gateways) {
    const name = serviceNameOf(gateway.source.metadata);
    const service = serviceFor(gateway, { namespace, name }, stored.get(name), options);
    if (service) wanted.set(name, service);
    else idle.push(gateway.source);
  }
  // A load balancer that is deleted does not get its address back. So a Gateway keeps its Service through a mistake in
  // its spec, or while its class is missing, as long as its namespace has a load balancer to spare.
  const counts = new Map<string | undefined, number>();
  for (const { metadata } of [
    ...view.gateways.map(({ source }) => source).filter((it) => !idle.includes(it)),
    ...idle,
  ]) {
    const name = serviceNameOf(metadata);
    const [service, count] = [stored.get(name), counts.get(metadata.namespace) ?? 0];
    if (service && !wanted.has(name) && mayKeep(service, count, options)) wanted.set(name, parked(service));
    if (wanted.has(name)) counts.set(metadata.namespace, count + 1);
  }
  for (const [name, service] of stored)
    if (!wanted.has(name) && isDeselected(service, view, options)) wanted.set(name, parked(service));
  return [...new Set([...stored.keys(), ...wanted.keys()])]
    .map((name) => ({ name, stored: stored.get(name), wanted: wanted.get(name) }))
    .filter((it) => !it.stored?.metadata.deletionTimestamp && !isDeepStrictEqual(it.stored, it.wanted));
}

/** Its Gateway has not changed, but the options no longer select it. That may be a typo, so the address is kept. */
function isDeselected({ metadata }: Service, { objects }: Pick<GatewayView, "objects">, options: Options): boolean {
  const namespace = metadata.labels?.[NAMESPACE_LABEL];
  if (!isInNamespaces({ namespace, name: "" }, options.watchNamespaces)) return true;
  const { gatewayClassNames } = options;
  const className = metadata.annotations?.[CLASS_ANNOTATION] ?? "";
  const isItsGateway = (it: Gateway): boolean =>
    it.spec?.gatewayClassName === className && serviceNameOf(it.metadata) === metadata.name;
  return gatewayClassNames.length > 0 && !gatewayClassNames.includes(className) && objects.gateways.some(isItsGateway);
}

function mayKeep(
  { spec }: Service,
  others: number,
  { gatewayService: { type }, gatewayLoadBalancers }: Options,
): boolean {
  return spec?.type === type && (type !== "LoadBalancer" || others < gatewayLoadBalancers);
}

export function withoutClass({ objects }: Pick<GatewayView, "objects">): Gateway[] {
  const classes = new Set(objects.classes.map(({ metadata }) => metadata.name));
  return objects.gateways.filter(({ spec }) => !classes.has(spec?.gatewayClassName));
}

export function exposureOf(
  gateway: Gateway,
  stored: Map<string, Service>,
  refusals: Map<string, string>,
  { options, namespace }: { options: Options; namespace: string },
): Exposure {
  const name = serviceNameOf(gateway.metadata);
  const service = stored.get(name);
  const isOpen = service && !service.metadata.deletionTimestamp && !service.spec?.selector?.[PARKED_LABEL];
  const { leftOut } = metadataFor(gateway, options);
  return {
    service: keyOf({ namespace, name }),
    addresses: isOpen ? sortedAddresses(addressesOf(service)) : [],
    podPorts: isOpen ? (service.spec?.ports ?? []).map(({ targetPort }) => Number(targetPort)) : [],
    refusal: refusals.get(name),
    notes: leftOut.length > 0 ? [`Not allowed on its Service, and left out: ${leftOut.sort().join(", ")}.`] : [],
  };
}

/** A node's address would not do for a NodePort Service: a listener's port is not open there. */
function addressesOf(service: Service): Address[] {
  const type = service.spec?.type === "LoadBalancer" ? "LoadBalancer" : "ClusterIP";
  return serviceAddresses({ ...service, spec: { ...service.spec, type } }, []);
}

function serviceFor(
  gateway: GatewayResult,
  key: { namespace: string; name: string },
  stored: Service | undefined,
  options: Options,
): Service | undefined {
  const ports = portsOf(gateway, options.gatewayService.type, stored?.spec?.ports);
  if (ports.length === 0) return undefined;
  const metadata = { ...stored?.metadata, ...key, ...mergedMetadata(metadataFor(gateway.source, options), stored) };
  const spec = { ...specOf(stored?.spec, options), selector: CADDY_PODS, ports };
  // This drops the fields that are undefined, so that the result can be compared with the stored Service.
  return JSON.parse(JSON.stringify({ ...stored, metadata, spec }));
}

/** While the published config has no pod port for a port, as when it has been deleted, the port stays as it is. */
function portsOf({ ports }: GatewayResult, type: string, stored: Spec["ports"] = []): NonNullable<Spec["ports"]> {
  return ports.flatMap(({ port, protocol, podPort }) => {
    const before = stored.find((it) => it.port === port);
    const targetPort = podPort ?? before?.targetPort;
    const nodePort = type === "ClusterIP" ? undefined : before?.nodePort;
    return targetPort ? { name: `${protocol.toLowerCase()}-${port}`, protocol: "TCP", port, targetPort, nodePort } : [];
  });
}

/** A Service's class and address families cannot be changed, so those of a stored one stay. */
function specOf(stored: Spec | undefined, { gatewayService: template }: Options): Spec {
  const { type, ipFamilies, ipFamilyPolicy } = template;
  const isBalanced = type === "LoadBalancer";
  const { loadBalancerClass } = stored?.type === "LoadBalancer" ? stored : template;
  const { loadBalancerSourceRanges: ranges, externalTrafficPolicy = "Cluster" } = template;
  return {
    ...(stored ?? { ipFamilies, ipFamilyPolicy }),
    type,
    externalTrafficPolicy: type === "ClusterIP" ? undefined : externalTrafficPolicy,
    loadBalancerClass: isBalanced ? loadBalancerClass : undefined,
    loadBalancerSourceRanges: isBalanced && ranges?.length ? ranges : undefined,
  };
}

function parked(stored: Service): Service {
  return { ...stored, spec: { ...stored.spec, selector: { ...CADDY_PODS, [PARKED_LABEL]: "true" } } };
}
