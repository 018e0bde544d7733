import { KubeClient } from "../../shared/kube/client.ts";

/** Returns a function that calls the core API as one of the chart's parts, and gives the status. */
export async function callerAs(cluster, part: string) {
  const { agent } = await cluster.kube.endpoint.requestOptions();
  const headers = { authorization: `Bearer ${await cluster.tokenFor("forecaddie", `forecaddie-${part}`)}` };
  const kube = new KubeClient({ server: cluster.server, requestOptions: async () => ({ agent, headers }) });
  return (path, query?, method = "GET", body = undefined) =>
    kube.call({ method, path: `/api/v1${path}`, query, body }).then(
      () => 200,
      ({ status }) => status,
    );
}
