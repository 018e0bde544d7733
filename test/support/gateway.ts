// Gateway API's objects, and the one stack on which all of its scenarios run.
import { testWith } from "./fixtures.ts";
import { request } from "./http.ts";
import { probe } from "./probe.ts";

export * from "./gateway-objects.ts";

export const test = testWith({ gatewayApi: true, dnsZones: ["example.com"], proxy: true });

export async function addressOf(cluster, target): Promise<string> {
  const address = (await cluster.read(target))?.status?.addresses?.[0]?.value;
  if (!address) throw new Error(`The Gateway ${target.metadata.name} has no address`);
  return address;
}

/** A request to the address in a Gateway's status, on the URL's port. It reads like `cluster.get`. */
export function through(cluster, target, url: string, options?: object) {
  const port = Number(/^(?:https?:\/\/)?[^/]*:(\d+)/.exec(url)?.[1]);
  return probe(async () => {
    const address = await addressOf(cluster, target);
    return request({ address, http: port || 80, https: port || 443, caddyLog: () => cluster.caddyLog() }, url, options);
  });
}

/**
 * An object's conditions for its present generation, as `{ Accepted: "True", ResolvedRefs: "False BackendNotFound" }`.
 * `part` picks a listener, a parent or an ancestor from the status; by default it is the first parent or ancestor.
 */
export function conditions(cluster, target, part = (status) => status.parents?.[0] ?? status.ancestors?.[0] ?? status) {
  return probe(async () => {
    const { metadata, status = {} } = await cluster.read(target);
    const current = (part(status)?.conditions ?? []).filter((it) => it.observedGeneration === metadata.generation);
    return Object.fromEntries(
      current.map((it) => [it.type, it.status === "True" ? "True" : `${it.status} ${it.reason}`]),
    );
  });
}
