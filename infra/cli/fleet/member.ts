import { GetOpenIDConnectProviderCommand, IAMClient, NoSuchEntityException } from "@aws-sdk/client-iam";
import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { parseEntry, type Registry } from "../../../shared/fleet/registry.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import { loadKubeConfig } from "../../../shared/kube/kubeconfig.ts";
import { DEFAULT_NAMESPACE } from "../../../shared/kube/names.ts";
import { providerArn } from "../../aws/cluster-roles.ts";
import { entryOf, type ForwarderIdentity, type Home, type Member } from "../../aws/member.ts";
import { deployedParameters } from "../../aws/settings.mjs";
import type { AwsConfig, Context } from "../context.ts";
import { CliError, EXIT } from "../errors.ts";
import { accountOf, findEks } from "./eks.ts";
import { serverOf } from "./service-account.ts";
import { outputsOf, Stacks } from "./stacks.ts";

export interface ClusterAccountOptions {
  clusterProfile?: string;
  clusterRegion?: string;
}

export interface MemberOptions extends ClusterAccountOptions {
  namespace: string;
  eks?: string;
  irsa?: boolean;
  kubeconfig?: string;
  context?: string;
  server?: string;
  oidcIssuer?: string;
  instanceRole?: string;
  replace?: boolean;
}

/** The most that a parameter holds. */
const ENTRY_BYTES = 8192;

/** AWS as the owner of an EKS cluster sees it. */
export function clusterAws({ aws }: Context, { clusterProfile, clusterRegion }: ClusterAccountOptions): AwsConfig {
  return { ...aws, profile: clusterProfile ?? aws.profile, region: clusterRegion ?? aws.region };
}

export function kubeConfigOf({ kubeconfig, context }: MemberOptions): KubeConfig {
  try {
    return loadKubeConfig(kubeconfig, context);
  } catch (error) {
    throw new CliError(messageOf(error), EXIT.usage);
  }
}

/** Finds out what the options describe. It changes nothing. */
export async function describeMember(context: Context, name: string, options: MemberOptions): Promise<Member> {
  if (!options.eks && !options.kubeconfig && !options.context) {
    const remedy = "Pass --eks NAME for an EKS cluster, or --context or --kubeconfig for any other.";
    throw new CliError(`Which cluster is "${name}"?`, EXIT.usage, remedy);
  }
  const home = await findHome(context);
  const { issuer, ...found } = options.eks
    ? await findEks(options.eks, clusterAws(context, options))
    : { ...serverOf(kubeConfigOf(options)), issuer: undefined };
  const forwarder = forwarderOf(options, issuer);
  if (forwarder.type === "webIdentity") await requireProvider(context, providerArn(home, forwarder.issuer));
  const server = (options.server ?? found.server).replace(/\/+$/, "");
  const member = { ...found, server, name, home, forwarder, namespace: options.namespace };
  const text = JSON.stringify(entryOf(member));
  const entry = parseEntry(name, text);
  if (entry instanceof Error) throw new CliError(entry.message, EXIT.usage);
  if (text.length > ENTRY_BYTES) {
    const remedy = "Keep only the cluster's own CA in the kubeconfig.";
    throw new CliError(`The registry entry takes ${text.length} bytes, over ${ENTRY_BYTES}`, EXIT.usage, remedy);
  }
  return member;
}

/** Refuses an entry that clashes with the fleet's. Returns whether it is a further installation in its cluster. */
export async function checkFleet(registry: Registry, member: Member, { replace }: MemberOptions): Promise<boolean> {
  const { server, namespace } = member;
  const fleet = (await registry.list()).flatMap(({ name, entry }) =>
    entry instanceof Error ? [] : { name, ...entry },
  );
  const before = fleet.find(({ name }) => name === member.name);
  if (before && !replace && (before.server !== server || before.namespace !== namespace)) {
    const message = `"${member.name}" is already the namespace ${before.namespace} of ${before.server}`;
    throw new CliError(message, EXIT.usage, "Choose another name, or pass --replace to point this one elsewhere.");
  }
  const neighbours = fleet.filter((other) => other.name !== member.name && other.server === server);
  const twin = neighbours.find((other) => other.namespace === namespace);
  if (twin) {
    const message = `The namespace ${namespace} of ${server} is in the fleet already, as "${twin.name}"`;
    throw new CliError(message, EXIT.usage, "A second installation needs a --namespace of its own.");
  }
  return neighbours.length > 0 && namespace !== DEFAULT_NAMESPACE;
}

async function findHome({ aws, stack, stage }: Context): Promise<Home> {
  const found = await new Stacks(aws).describe(stack);
  if (!found) {
    const remedy = "Check --stage and --region, or deploy it with `serverless deploy`.";
    throw new CliError(`There is no stack "${stack}"`, EXIT.unavailable, remedy);
  }
  const { alarmTopic } = deployedParameters(outputsOf(found).ParametersInUse);
  return { ...accountOf(found.StackId), stage, alarmTopic };
}

function forwarderOf({ eks, irsa, oidcIssuer, instanceRole }: MemberOptions, eksIssuer?: string): ForwarderIdentity {
  const issuer = irsa ? eksIssuer : oidcIssuer;
  if (irsa && !issuer) throw new CliError("--irsa needs an EKS cluster with an OIDC issuer", EXIT.usage);
  if (issuer) return { type: "webIdentity", issuer: issuer.replace(/^https:\/\/|\/+$/g, "") };
  if (instanceRole) return { type: "instance", roleArn: instanceRole };
  return { type: eks ? "podIdentity" : "secret" };
}

/** IAM accepts a role that trusts a provider which does not exist, and the forwarder would fail much later. */
async function requireProvider({ aws }: Context, arn: string): Promise<void> {
  const request = new GetOpenIDConnectProviderCommand({ OpenIDConnectProviderArn: arn });
  await new IAMClient(aws).send(request).catch((error: unknown) => {
    if (!(error instanceof NoSuchEntityException)) throw error;
    const url = arn.replace(/^.*?:oidc-provider\//, "https://");
    const remedy = `Create it: aws iam create-open-id-connect-provider --url ${url} --client-id-list sts.amazonaws.com`;
    throw new CliError(`The stack's account has no OIDC provider for ${url}`, EXIT.usage, remedy);
  });
}
