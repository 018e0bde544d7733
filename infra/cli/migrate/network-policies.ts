// The NetworkPolicies that say who may reach the old controller, and whom it may reach.
import * as z from "zod";
import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import type { Workload } from "./controllers.ts";
import type { Flags } from "./flags.ts";
import { networkPolicies, type Objects } from "./objects.ts";
import type { Plan } from "./plan.ts";
import { listeningPort, SCHEMES, schemeAt } from "./ports.ts";
import { nameLabel, names, selects } from "./selectors.ts";

const peers = z.array(z.record(z.string(), z.unknown())).default([]);
const port = z.looseObject({ port: z.union([z.number(), z.string()]).optional(), endPort: z.number().optional() });
const ports = z.array(port).default([]);
const policySpec = z.object({
  podSelector: z.unknown().default({}),
  policyTypes: z.array(z.string()).optional(),
  ingress: z.array(z.object({ from: peers, ports })).default([]),
  egress: z.array(z.object({ to: peers, ports })).default([]),
});
type Peer = z.infer<typeof peers>[number];
type Policy = z.infer<typeof policySpec> & ObjectKey;

export async function planNetworkPolicies(
  plan: Plan,
  workload: Workload,
  flags: Flags,
  objects: Objects,
): Promise<void> {
  const all = await plan.list(networkPolicies, policySpec, objects, workload, true);
  for (const policy of all.filter((it) => admitsByName(it, workload))) {
    plan.needsChange(
      `NetworkPolicy ${keyOf(policy)}`,
      "It admits the old controller's pods. Have it admit Caddy's too.",
    );
  }
  // Policies do not act on pods in the node's own network.
  if (workload.pod.hostNetwork) return;
  const own = all.filter((it) => it.namespace === workload.namespace && selects(it.podSelector, workload.labels));
  const [from, egress] = [allowedClients(plan, own, workload, flags), allowedEgress(own, workload)];
  if (from || egress) plan.values.networkPolicy = { enabled: true, from, egress };
}

function admitsByName({ namespace, ingress }: Policy, workload: Workload): boolean {
  const isOld = ({ podSelector, namespaceSelector }: Peer): boolean =>
    namespaceSelector !== undefined &&
    (names(podSelector, workload.labels) ||
      (names(namespaceSelector, nameLabel(workload.namespace)) && selects(podSelector ?? {}, workload.labels)));
  return namespace !== workload.namespace && ingress.some(({ from }) => from.some(isOld));
}

/** Undefined for anyone. The chart has one list for both ports, so where the two differ, the narrower counts. */
function allowedClients(plan: Plan, policies: Policy[], workload: Workload, flags: Flags): Peer[] | undefined {
  const limiting = policies.filter(({ policyTypes }) => policyTypes?.includes("Ingress") ?? true);
  if (limiting.length === 0) return undefined;
  const rules = limiting.flatMap(({ ingress }) => ingress);
  const [http = [], https = []] = SCHEMES.map((scheme) => {
    const number = listeningPort(scheme, flags);
    const covers = ({ port, endPort = 0 }: z.infer<typeof ports>[number]): boolean =>
      port === undefined || schemeAt(port, workload, flags) === scheme || (Number(port) <= number && number <= endPort);
    return rules.filter((rule) => rule.ports.length === 0 || rule.ports.some(covers));
  });
  if (http.length === 0 && https.length > 0) closeHttp(plan);
  const byPort = [http, https].filter((found) => found.length > 0);
  const limited = byPort.filter((found) => found.every(({ from }) => from.length > 0));
  if (byPort.length > 0 && limited.length === 0) return undefined;
  const [first = [], second = first] = limited.map((found) =>
    found.flatMap(({ from }) => from).map((it) => JSON.stringify(it)),
  );
  const shared = [...new Set(first).intersection(new Set(second))].map((it) => atHome(JSON.parse(it), workload));
  if (shared.length > 0) return shared;
  plan.needsChange(
    `NetworkPolicy ${keyOf(limiting[0] as Policy)}`,
    "It lets no client reach both HTTP and HTTPS, so only pods of Caddy's own namespace may. Name the clients in networkPolicy.from.",
  );
  return [{ podSelector: {} }];
}

/** The chart's policy cannot close one of the two ports, so the Services and the nodes leave it out. */
function closeHttp(plan: Plan): void {
  plan.httpIsClosed = true;
  const { ports } = Object(plan.values.hostPort);
  if (ports?.https) ports.http = 0;
}

/** Undefined for anywhere. */
function allowedEgress(policies: Policy[], workload: Workload): object[] | undefined {
  const limiting = policies.filter(({ policyTypes, egress }) => policyTypes?.includes("Egress") ?? egress.length > 0);
  const rules = limiting.flatMap(({ egress }) => egress);
  if (rules.length === 0 || rules.some(({ to, ports }) => to.length + ports.length === 0)) return undefined;
  return rules.map(({ to, ports }) => ({ to: to.map((peer) => atHome(peer, workload)), ports }));
}

/** A peer with no namespace selector is in the policy's own namespace, which is another one from now on. */
function atHome(peer: Peer, { namespace }: Workload): Peer {
  return peer.podSelector && !peer.namespaceSelector
    ? { ...peer, namespaceSelector: { matchLabels: nameLabel(namespace) } }
    : peer;
}
