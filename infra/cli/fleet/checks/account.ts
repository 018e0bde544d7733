// Checks of the control plane's AWS account.
import { GetOpenIDConnectProviderCommand, IAMClient, NoSuchEntityException } from "@aws-sdk/client-iam";
import { GetAccountSettingsCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { count } from "../../../../shared/runtime/phrases.ts";
import { providerArn } from "../../../aws/cluster-roles.ts";
import type { Home } from "../../../aws/member.ts";
import type { AwsConfig } from "../../context.ts";
import { ok, type Verdict } from "./finding.ts";

export interface Load {
  /** The fleet's size, with the cluster that is being added. */
  clusters: number;
  /** The stack's parameters. */
  parameters: Record<string, string>;
}

/** A new account's quota is below this, and one burst of changes uses it up. */
const ENOUGH_CONCURRENCY = 100;

export async function checkConcurrency(aws: AwsConfig, { region }: Home, load: Load): Promise<Verdict> {
  const { AccountLimit } = await new LambdaClient(aws).send(new GetAccountSettingsCommand());
  const free = AccountLimit?.UnreservedConcurrentExecutions;
  if (free === undefined) throw new Error("Lambda did not report the account's concurrency");
  return concurrencyVerdict({ free, quota: AccountLimit?.ConcurrentExecutions ?? free, region }, load);
}

export function concurrencyVerdict(
  { free, quota, region }: { free: number; quota: number; region: string },
  { clusters, parameters }: Load,
): Verdict {
  const resync = 1 + clusters * (2 + Number("dnsZones" in parameters) + Number("hub" in parameters));
  const detail = `The account can run ${count(free, "function")} at once, and each minute's resync runs ${resync}`;
  // Twice the resync's count, because changes in the clusters can start as many invocations while it runs.
  const needed = Math.max(ENOUGH_CONCURRENCY, 2 * resync);
  if (free >= needed) return ok(detail);
  // Service Quotas takes only a request above the default of 1,000.
  const wanted = Math.max(quota, 1000) + needed;
  return {
    state: free === 0 ? "blocked" : "warning",
    detail: `${detail}. A change that Lambda throttles can wait five minutes`,
    remedy: `Ask for more: aws service-quotas request-service-quota-increase --region ${region} --service-code lambda --quota-code L-B99A9384 --desired-value ${wanted}`,
  };
}

/** IAM accepts a role that trusts a provider which does not exist, and the forwarder would fail much later. */
export async function checkProvider(aws: AwsConfig, home: Home, issuer: string): Promise<Verdict> {
  const request = new GetOpenIDConnectProviderCommand({ OpenIDConnectProviderArn: providerArn(home, issuer) });
  try {
    await new IAMClient(aws).send(request);
    return ok(`The stack's account trusts https://${issuer}`);
  } catch (error) {
    if (!(error instanceof NoSuchEntityException)) throw error;
    return {
      state: "blocked",
      detail: `The stack's account has no OIDC provider for https://${issuer}`,
      remedy: `Create it: aws iam create-open-id-connect-provider --url https://${issuer} --client-id-list sts.amazonaws.com`,
    };
  }
}
