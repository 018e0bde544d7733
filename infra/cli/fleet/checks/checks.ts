// The checks that `cluster add` runs before it changes anything.

import { type Cluster, EKSClient } from "@aws-sdk/client-eks";
import { endpointOf } from "../../../../shared/fleet/connect.ts";
import { KubeClient } from "../../../../shared/kube/client.ts";
import { quoted } from "../../../../shared/runtime/phrases.ts";
import { type EksCluster, entryOf, type Member } from "../../../aws/member.ts";
import { settingsOf } from "../../../aws/settings.ts";
import type { AwsConfig, Context } from "../../context.ts";
import type { Balancer } from "../helm.ts";
import { type ClusterAccountOptions, clusterAws, type Described } from "../member.ts";
import { checkConcurrency, checkProvider } from "./account.ts";
import { checkEksEndpoint } from "./eks-endpoint.ts";
import { checkAccessEntries, checkAgent, checkController, type EksView, hasAutoModeBalancer } from "./eks-parts.ts";
import { type Finding, named, unchecked } from "./finding.ts";
import { Network } from "./network.ts";
import { checkServer } from "./server.ts";
import { checkOccupants, findSubnets, isIpv6, rangesOf, type Scheme, subnetsVerdict } from "./subnets.ts";

export interface CheckOptions extends ClusterAccountOptions {
  loadBalancer?: Scheme | "none";
}

export interface Checked {
  findings: Finding[];
  balancer?: Balancer;
}

const ACCESS_ENTRIES = "access entries";
const PROVIDER = "OIDC provider";
/** From outside its VPC, a private endpoint never answers, so calls to the cluster need a timeout. */
const CLUSTER_TIMEOUT_MS = 8000;

/** The templates cannot be deployed if one of these checks fails. Any other failure can be fixed afterwards. */
export const blocksTemplates = ({ check }: Finding): boolean => check === ACCESS_ENTRIES || check === PROVIDER;

/** `clusters` is the fleet's size, with this cluster. */
export async function runChecks(
  context: Context,
  described: Described,
  { clusters, ...options }: CheckOptions & { clusters: number },
): Promise<Checked> {
  const { home, forwarder } = described.member;
  const [{ findings, balancer }, ...account] = await Promise.all([
    checkCluster(context, described, options),
    named("Lambda concurrency", checkConcurrency(context.aws, home, { clusters, parameters: described.parameters })),
    ...(forwarder.type === "webIdentity" ? [named(PROVIDER, checkProvider(context.aws, home, forwarder.issuer))] : []),
  ]);
  return { findings: [...findings, ...account], balancer };
}

async function checkCluster(context: Context, described: Described, options: CheckOptions): Promise<Checked> {
  const { member, description, parameters } = described;
  const { vpc } = settingsOf(parameters);
  if (!member.eks || !description) {
    return { findings: [await named("API endpoint", checkServer(member.server, vpc !== undefined))] };
  }
  const aws = { ...clusterAws(context, options), region: member.eks.region };
  const view = viewOf({ ...member, eks: member.eks }, description, aws);
  const networks = { home: new Network(context.aws), cluster: new Network(aws) };
  const [{ findings, balancer }, ...parts] = await Promise.all([
    checkBalancer(view, networks.cluster, options.loadBalancer),
    named(ACCESS_ENTRIES, checkAccessEntries(view)),
    ...(member.forwarder.type === "podIdentity" ? [named("Pod Identity agent", checkAgent(view))] : []),
    named("API endpoint", checkEksEndpoint(description.resourcesVpcConfig, vpc, networks)),
  ]);
  return { findings: [...parts, ...findings], balancer };
}

function viewOf(member: Member & { eks: EksCluster }, cluster: Cluster, aws: AwsConfig): EksView {
  const { name: clusterName, region } = member.eks;
  // With no role, the token is the caller's own, as from `aws eks get-token`.
  const endpoint = endpointOf({ ...entryOf(member), auth: { type: "eks", clusterName, region } }, aws);
  return {
    cluster,
    client: new EKSClient(aws),
    kube: new KubeClient(endpoint, AbortSignal.timeout(CLUSTER_TIMEOUT_MS)),
    flags: `--region ${region}${aws.profile ? ` --profile ${quoted(aws.profile)}` : ""}`,
  };
}

async function checkBalancer(view: EksView, network: Network, asked: CheckOptions["loadBalancer"]): Promise<Checked> {
  if (asked === "none") return { findings: [] };
  const { cluster } = view;
  const scheme = asked ?? "public";
  const controller = named("balancer's controller", checkController(view));
  const { subnets, verdict } = await findSubnets(cluster, network, scheme).then(
    (found) => ({ subnets: found, verdict: subnetsVerdict(found, cluster, scheme) }),
    (error: unknown) => ({ subnets: [], verdict: unchecked(error) }),
  );
  const findings = await Promise.all([
    controller,
    named("balancer's subnets", verdict),
    ...(subnets.length > 0 ? [named("who shares them", checkOccupants(view, network, subnets, scheme))] : []),
  ]);
  return {
    // Without --load-balancer, the user may expose Caddy in another way, so these checks only warn.
    findings: findings.map((it) => (it.state === "blocked" && !asked ? { ...it, state: "warning" } : it)),
    balancer: {
      scheme,
      subnetIds: subnets.flatMap(({ SubnetId }) => SubnetId ?? []),
      ranges: subnets.flatMap(rangesOf),
      ipv6: isIpv6(cluster),
      autoMode: hasAutoModeBalancer(cluster),
    },
  };
}
