// The Services in front of the old controller. Their types, ports and source ranges decide who can reach every Ingress.
import { type Ingress, keyOf, type Service } from "../../../shared/kube/objects.ts";
import { balancerAnnotations, cannotShare } from "./balancer-annotations.ts";
import type { OldController, Workload } from "./controllers.ts";
import type { Flags } from "./flags.ts";
import type { Objects } from "./objects.ts";
import type { Plan } from "./plan.ts";
import { schemeAt } from "./ports.ts";
import { names } from "./selectors.ts";
import { planRedirects, planTlsOffload } from "./tls-offload.ts";

type Port = NonNullable<NonNullable<Service["spec"]>["ports"]>[number];

/** A Service that takes clients' requests. */
export interface Front {
  service: Service;
  http?: Port;
  https?: Port;
  /** The load balancer ends TLS, and sends the HTTPS port as plain HTTP. */
  endsTls: boolean;
  /** The HTTP port leads to a listener of its own, by custom one that only redirects to HTTPS. */
  onlyRedirects: boolean;
}

/** Labels that tools put on every object. Others may choose the load balancer's address pool. */
const TOOLS_LABEL =
  /^(app\.kubernetes\.io|helm\.sh|[-\w.]*(fluxcd|argoproj)\.io)\/|^(app|k8s-app|chart|component|heritage|release)$/;

export function planServices(plan: Plan, { workload, flags }: OldController, objects: Objects, own: Ingress[]): void {
  const fronts = workload ? frontsOf(workload, flags, objects) : [];
  const [main, ...others] = fronts;
  if (!main) {
    plan.values.service = { type: "ClusterIP" };
    if (plan.values.hostPort || (workload && objects.complete)) return;
    const message =
      "The controller's Service was not found, so nothing is exposed. Add it to the input, or set service.type yourself.";
    return void plan.differs("Service", message);
  }
  const hadProxyProtocol = plan.options.proxyProtocol;
  plan.values.service = serviceValues(plan, main);
  if (others.length > 0) {
    const prefix = `${main.service.metadata.name}-`;
    const nameOf = ({ metadata: { name } }: Service): string =>
      name.startsWith(prefix) ? name.slice(prefix.length) : name.slice(0, 52).replace(/-+$/, "");
    plan.values.extraServices = Object.fromEntries(others.map((it) => [nameOf(it.service), serviceValues(plan, it)]));
  }
  planRedirects(plan, fronts, own);
  const bare = fronts.find(({ endsTls, service }) => !endsTls && service.spec?.type === "LoadBalancer");
  if (bare && plan.options.proxyProtocol && !hadProxyProtocol) {
    const message =
      "Caddy now takes the PROXY protocol. Have this load balancer send it too, or its clients could send their own.";
    plan.needsChange(`Service ${keyOf(bare.service.metadata)}`, message, true);
  }
}

/** The one whose address is in Ingress status comes first, and then those that reach furthest. */
function frontsOf(workload: Workload, flags: Flags, { services }: Objects): Front[] {
  const rank = ({ service: { metadata, spec } }: Front): number =>
    keyOf(metadata) === flags.get("publish-service")
      ? 0
      : 3 - ["ClusterIP", "NodePort", "LoadBalancer"].indexOf(spec?.type ?? "");
  return services
    .filter(
      ({ metadata, spec }) =>
        metadata.namespace === workload.namespace && names({ matchLabels: spec?.selector }, workload.labels),
    )
    .map((service) => frontOf(service, workload, flags))
    .filter(({ http, https, onlyRedirects }) => https ?? (http && !onlyRedirects))
    .sort((a, b) => rank(a) - rank(b));
}

function frontOf(service: Service, workload: Workload, flags: Flags): Front {
  const ports = (service.spec?.ports ?? []).filter(({ protocol = "TCP" }) => protocol === "TCP");
  const at = ({ targetPort }: Port): string | undefined => schemeAt(targetPort, workload, flags);
  const usual = (name: string, number: number): Port[] => ports.filter((it) => it.port === number || it.name === name);
  const https = usual("https", 443).find(at) ?? ports.find((it) => at(it) === "https");
  const http = [...usual("http", 80), ...ports.filter((it) => at(it) === "http")].find((it) => it !== https);
  return {
    service,
    http,
    https,
    endsTls: Boolean(https && at(https) === "http"),
    onlyRedirects: Boolean(http && !at(http)),
  };
}

function serviceValues(plan: Plan, front: Front): object {
  const { service, http, https, endsTls } = front;
  const { metadata, spec = {} } = service;
  const subject = `Service ${keyOf(metadata)}`;
  const annotations = balancerAnnotations(plan, front);
  const gainsHeader = endsTls && planTlsOffload(plan, front, annotations);
  const held = {
    loadBalancerIP: spec.loadBalancerIP,
    externalIPs: spec.externalIPs?.join(", "),
    nodePorts: spec.type === "NodePort" && [http?.nodePort, https?.nodePort].filter(Boolean).join(", "),
  };
  for (const [field, value] of Object.entries(held).filter(([, value]) => value)) {
    plan.differs(subject, `${field} (${value}) is left out, ${cannotShare(String(value))}`);
  }
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !TOOLS_LABEL.test(key));
  const unless = <T>(usual: T, value: T | undefined): T | undefined => (value === usual ? undefined : value);
  const { type, loadBalancerClass, loadBalancerSourceRanges } = spec;
  // With `Cluster`, the PROXY header would come from a node's address, and not from the load balancer's.
  const externalTrafficPolicy = gainsHeader ? "Local" : spec.externalTrafficPolicy;
  const values = {
    ...{ type, externalTrafficPolicy, loadBalancerClass, loadBalancerSourceRanges },
    internalTrafficPolicy: unless("Cluster", spec.internalTrafficPolicy),
    ipFamilyPolicy: unless("SingleStack", spec.ipFamilyPolicy),
    ipFamilies: spec.ipFamilies?.includes("IPv6") ? spec.ipFamilies : undefined,
    enableHttp: unless(true, Boolean(http) && !(plan.httpIsClosed && https)),
    enableHttps: unless(true, Boolean(https)),
    httpPort: unless(80, http?.port),
    httpsPort: unless(443, https?.port),
    targetPorts: endsTls ? { https: "http" } : undefined,
    labels: labels.length > 0 ? Object.fromEntries(labels) : undefined,
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  };
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined));
}
