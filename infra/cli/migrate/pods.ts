// The old controller's pods: where they run, what they may use, and the ports that they hold on nodes.
import type { Workload } from "./controllers.ts";
import type { Flags } from "./flags.ts";
import type { Plan } from "./plan.ts";
import { listeningPort, SCHEMES } from "./ports.ts";
import { CADDY_PODS, names } from "./selectors.ts";

/** Caddy took up to 180 MB for 10,000 hosts, and more during a reload. */
const LEAST_MEMORY = 256 * 2 ** 20;
const MESH = /^(linkerd\.io|sidecar\.istio\.io|consul\.hashicorp\.com)\/(connect-)?inject$/;

export function planPods(plan: Plan, workload: Workload, flags: Flags): void {
  const { nodeSelector, tolerations, priorityClassName, affinity, topologySpreadConstraints } = workload.pod;
  const scheduling = {
    nodeSelector,
    tolerations,
    priorityClassName,
    affinity: retarget(affinity, workload, true),
    topologySpreadConstraints: retarget(topologySpreadConstraints, workload, false),
  };
  for (const [name, value] of Object.entries(scheduling)) {
    if (Object.keys(Object(value)).length > 0) plan.values[name] = value;
  }
  if (workload.kind === "DaemonSet") plan.values.kind = "DaemonSet";
  planResources(plan, workload);
  planHostPorts(plan, workload, flags);
  for (const [key, value] of Object.entries({ ...workload.labels, ...workload.annotations })) {
    if (!MESH.test(key) || /^(false|disabled)$/.test(String(value))) continue;
    plan.needsChange(
      key,
      "Caddy's pods are not in the service mesh, so requests reach backends without its TLS and identity.",
    );
  }
  for (const { name } of workload.pod.containers.filter((it) => it !== workload.container)) {
    plan.differs(`container ${name}`, "The chart runs no further container beside Caddy.");
  }
}

/** Points the selectors that named the old pods at Caddy's. Other affinity terms keep the namespace that they implied. */
function retarget(value: unknown, workload: Workload, isAffinity: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => retarget(item, workload, isAffinity));
  if (typeof value !== "object" || value === null) return value;
  if (!("labelSelector" in value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, retarget(item, workload, isAffinity)]));
  }
  const { namespaces, namespaceSelector, ...term } = value as Record<string, unknown>;
  const listed = Array.isArray(namespaces) ? namespaces : [];
  const implied = listed.length === 0 && !namespaceSelector;
  const atHome = implied || Boolean(namespaceSelector) || listed.includes(workload.namespace);
  if (atHome && names(term.labelSelector, workload.labels)) return { ...term, labelSelector: CADDY_PODS };
  return isAffinity && implied ? { ...value, namespaces: [workload.namespace] } : value;
}

function planResources(plan: Plan, { container }: Workload): void {
  const { limits } = container.resources;
  // Kubernetes takes a limit as the request, where the chart would fill in its own, which may be above the limit.
  const requests = { ...limits, ...container.resources.requests };
  if (Object.keys(requests).length === 0) return;
  plan.values.resources = Object.keys(limits).length > 0 ? { requests, limits } : { requests };
  if (bytesOf(limits.memory) < LEAST_MEMORY) {
    plan.differs("resources.limits.memory", `Caddy may need more than ${limits.memory}. Allow it 256Mi or more.`);
  }
}

/** Of a Kubernetes quantity such as `90Mi`. NaN for anything else. */
function bytesOf(quantity: unknown): number {
  const [, count, prefix = "", binary] = /^([\d.]+)(?:([kKMGT])(i)?)?$/.exec(String(quantity)) ?? [];
  return Number(count) * (binary ? 1024 : 1000) ** ["", "K", "M", "G", "T"].indexOf(prefix.toUpperCase());
}

function planHostPorts(plan: Plan, { pod, container }: Workload, flags: Flags): void {
  const held = SCHEMES.map((scheme) => {
    const port = listeningPort(scheme, flags);
    const declared = container.ports.find(({ containerPort, hostPort }) => containerPort === port && hostPort);
    return pod.hostNetwork === true ? { hostPort: port, hostIP: undefined } : declared;
  });
  const [http = 0, https = 0] = held.map((port) => port?.hostPort);
  if (!http && !https) return;
  const subject = pod.hostNetwork ? "hostNetwork" : "hostPort";
  const address = held.map((port) => port?.hostIP).find((it) => it && it !== "0.0.0.0" && it !== "::");
  if (address) return void leaveHostPortsOff(plan, "hostIP", address);
  plan.values.hostPort = { enabled: true, ports: { http, https } };
  plan.needsChange(
    subject,
    "Two pods cannot hold one port of a node, so Caddy's stay Pending where the old ones run. Give them other nodes or other hostPort.ports until then. Their namespace needs the Pod Security level privileged.",
  );
}

/** For an old controller that listens on only one of a node's addresses. */
export function leaveHostPortsOff(plan: Plan, subject: string, address: string): void {
  delete plan.values.hostPort;
  const message = `The chart's host ports are open on all of a node's addresses, not only on ${address}, so they are left off. Firewall the others before you set hostPort.enabled.`;
  plan.needsChange(subject, message, true);
}
