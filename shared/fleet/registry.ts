import { GetParameterCommand, ParameterNotFound, paginateGetParametersByPath, SSMClient } from "@aws-sdk/client-ssm";
import { z } from "zod";
import { messageOf } from "../kube/errors.ts";
import { requiredVariable } from "../lambda/environment.ts";
import { namespaceName } from "../options/installation.ts";

export const registryEntry = z.object({
  version: z.literal(1),
  server: z.url({ protocol: /^https$/ }),
  /** PEM, in base64, as in a kubeconfig. */
  certificateAuthority: z.base64().min(1),
  namespace: namespaceName,
  auth: z.discriminatedUnion("type", [
    z.object({ type: z.literal("token"), secretId: z.string() }),
    z.object({ type: z.literal("eks"), clusterName: z.string(), region: z.string(), roleArn: z.string().optional() }),
  ]),
});

export type RegistryEntry = z.infer<typeof registryEntry>;

export class UnknownClusterError extends Error {
  override readonly name = "UnknownClusterError";
}

/** A resync wakes the whole fleet in the same second, which Parameter Store may throttle. */
const ssm = new SSMClient({ maxAttempts: 8 });

/** The names of the fleet's clusters, sorted. */
export async function listClusters(abortSignal?: AbortSignal): Promise<string[]> {
  const path = requiredVariable("FORECADDIE_REGISTRY");
  const names: string[] = [];
  for await (const page of paginateGetParametersByPath({ client: ssm }, { Path: path }, { abortSignal })) {
    for (const { Name } of page.Parameters ?? []) if (Name) names.push(Name.slice(path.length + 1));
  }
  return names.sort();
}

export async function readEntry(name: string, abortSignal?: AbortSignal): Promise<RegistryEntry> {
  const Name = `${requiredVariable("FORECADDIE_REGISTRY")}/${name}`;
  const { Parameter } = await ssm.send(new GetParameterCommand({ Name }), { abortSignal }).catch((error: unknown) => {
    if (!(error instanceof ParameterNotFound)) throw error;
    throw new UnknownClusterError(`Cluster "${name}" is not in the fleet: add it with "forecaddie cluster add"`);
  });
  try {
    return registryEntry.parse(JSON.parse(Parameter?.Value ?? ""));
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new Error(`The registry entry ${Name} is not valid: ${cause}`);
  }
}
