import {
  DeleteParameterCommand,
  GetParameterCommand,
  ParameterNotFound,
  PutParameterCommand,
  paginateGetParametersByPath,
  SSMClient,
} from "@aws-sdk/client-ssm";
import { type KubeObject, type ObjectKey, objectReconciler } from "forecaddie";

interface Parameter extends KubeObject {
  spec: { value: string };
  status?: { path: string; observedGeneration?: number };
}

const ssm = new SSMClient();

/** Mirrors each Parameter of each cluster to /mirror/CLUSTER/NAMESPACE/NAME in Parameter Store. */
export const handler = objectReconciler<Parameter>({
  kind: "example.com/v1/Parameter",
  maxRetries: 2,

  async process({ metadata, spec }, { cluster, signal: abortSignal, setStatus }): Promise<void> {
    const Name = pathOf(cluster, metadata);
    const stored = await ssm.send(new GetParameterCommand({ Name }), { abortSignal }).catch(ignoreNotFound);
    // The resync calls this every minute, so it writes only what differs.
    if (stored?.Parameter?.Value !== spec.value) {
      const put = new PutParameterCommand({ Name, Value: spec.value, Type: "String", Overwrite: true });
      await ssm.send(put, { abortSignal });
    }
    await setStatus({ path: Name, observedGeneration: metadata.generation });
  },

  async onDelete(key, { cluster, signal: abortSignal }): Promise<void> {
    await ssm.send(new DeleteParameterCommand({ Name: pathOf(cluster, key) }), { abortSignal }).catch(ignoreNotFound);
  },

  // With this, the resync also finds a deletion whose event was lost.
  async known({ cluster, signal: abortSignal }): Promise<ObjectKey[]> {
    const folder = { Path: `/mirror/${cluster}`, Recursive: true };
    const keys: ObjectKey[] = [];
    for await (const page of paginateGetParametersByPath({ client: ssm }, folder, { abortSignal })) {
      for (const { Name = "" } of page.Parameters ?? []) {
        const [namespace, name] = Name.split("/").slice(3);
        if (name) keys.push({ namespace, name });
      }
    }
    return keys;
  },
});

function pathOf(cluster: string, { namespace, name }: ObjectKey): string {
  return `/mirror/${cluster}/${namespace}/${name}`;
}

function ignoreNotFound(error: unknown): undefined {
  if (!(error instanceof ParameterNotFound)) throw error;
  return undefined;
}
