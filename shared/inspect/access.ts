import pMap from "p-map";
import { namespaceScopes } from "../kube/client.ts";
import { type Cluster, readConfigMap } from "../kube/cluster.ts";
import { ignoreStatus } from "../kube/errors.ts";
import { GATEWAY_RESOURCES, namespaces, referenceGrants } from "../kube/gateway.ts";
import { CONFIG_NAME, OPTIONS_NAME, PROBE_NAME, SERVICE_NAME } from "../kube/names.ts";
import * as kinds from "../kube/objects.ts";
import type { Options } from "../options/options.ts";
import { awaitsUpgrade } from "../options/upgrade.ts";
import { parseOptions } from "../translate/ingress/options.ts";

/** What the caller's identity may do in a cluster. */
export interface Access {
  /** The options can be read, so the chart is installed. */
  installed: boolean;
  /** The chart has never been installed. Never set with `--local`. */
  awaitsChart?: boolean;
  /** What the functions need and may not do, such as `list ingresses in all namespaces`. */
  denied: string[];
  /** The identity can read Secrets, which the functions should never be allowed. */
  readsSecrets: boolean;
}

interface Permission {
  verb: string;
  resource: kinds.Resource;
  subresource?: string;
  namespace?: string;
  name?: string;
}

/** Asks with SelfSubjectAccessReviews, which need no RBAC. Throws if the API server cannot be reached. */
export async function readAccess(cluster: Cluster): Promise<Access> {
  const { namespace } = cluster;
  const stored = await readConfigMap(cluster, OPTIONS_NAME).catch(ignoreStatus(403));
  const options = scopeOptions(stored?.data ?? {});
  const needed = neededPermissions(namespace, options);
  const allowed = await pMap(needed, (permission) => isAllowed(cluster, permission), { concurrency: 10 });
  const secretsIn = [namespace, ...options.watchNamespaces];
  const excess = secretsIn.flatMap((it) => each("get list", { resource: kinds.secrets, namespace: it }));
  return {
    installed: stored !== undefined,
    denied: needed.filter((_, index) => !allowed[index]).map(describe),
    readsSecrets: (await pMap(excess, (it) => isAllowed(cluster, it), { concurrency: 10 })).includes(true),
  };
}

/** Parses only the options that decide which rights are needed, so that another invalid option does not matter. */
function scopeOptions(data: Record<string, string>): Options {
  const { configFormats = "1", watchNamespaces = "", updateStatus = "", gatewayApi = "" } = data;
  try {
    return parseOptions({ configFormats, watchNamespaces, updateStatus, gatewayApi }).options;
  } catch {
    return scopeOptions({});
  }
}

function each(verbs: string, target: Omit<Permission, "verb">): Permission[] {
  return verbs.split(" ").map((verb) => ({ verb, ...target }));
}

function neededPermissions(namespace: string, options: Options): Permission[] {
  const { watchNamespaces, updateStatus } = options;
  const inWatched = (watched: string | undefined): Permission[] => [
    ...each("get list", { resource: kinds.ingresses, namespace: watched }),
    ...(updateStatus ? each("patch", { resource: kinds.ingresses, subresource: "status", namespace: watched }) : []),
    ...each("get list", { resource: kinds.services, namespace: watched }),
    ...(awaitsUpgrade(options) ? [] : each("get", { resource: kinds.configMaps, namespace: watched })),
  ];
  return [
    ...each("list", { resource: kinds.ingressClasses }),
    ...namespaceScopes(watchNamespaces).flatMap(inWatched),
    ...namespaceScopes(watchNamespaces, namespace).flatMap((it) =>
      each("list create update delete", { resource: kinds.kubeEvents, namespace: it }),
    ),
    ...each("get", { resource: kinds.configMaps, namespace, name: OPTIONS_NAME }),
    ...each("get update", { resource: kinds.configMaps, namespace, name: CONFIG_NAME }),
    ...each("get update", { resource: kinds.configMaps, namespace, name: PROBE_NAME }),
    ...(awaitsUpgrade(options) ? [] : each("get list update delete", { resource: kinds.configMaps, namespace })),
    ...each("create", { resource: kinds.configMaps, namespace }),
    ...each("get", { resource: kinds.services, namespace, name: SERVICE_NAME }),
    ...each("list", { resource: kinds.leases, namespace }),
    ...each("list", { resource: kinds.endpointSlices, namespace }),
    ...(options.gatewayApi ? gatewayPermissions(namespace, options) : []),
  ];
}

function gatewayPermissions(namespace: string, { watchNamespaces }: Options): Permission[] {
  const inScope = GATEWAY_RESOURCES.flatMap((resource) =>
    (resource.namespaced ? namespaceScopes(watchNamespaces) : [undefined]).map((it) => ({ resource, namespace: it })),
  );
  return [
    ...inScope.flatMap((target) => each("get list", target)),
    ...inScope.flatMap((it) =>
      it.resource === referenceGrants ? [] : each("patch", { ...it, subresource: "status" }),
    ),
    ...each("get list", { resource: namespaces }),
    ...each("list create update delete", { resource: kinds.services, namespace }),
  ];
}

async function isAllowed({ kube }: Cluster, { resource, ...rest }: Permission): Promise<boolean> {
  const group = resource.apiVersion.split("/").at(-2) ?? "";
  const review = await kube.call<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { spec: { resourceAttributes: { ...rest, group, resource: resource.plural } } },
  });
  return review.status.allowed;
}

function describe({ verb, resource, subresource, namespace, name }: Permission): string {
  const what = [resource.plural, subresource ?? name].filter(Boolean).join("/");
  return `${verb} ${what}${resource.namespaced ? ` in ${namespace ?? "all namespaces"}` : ""}`;
}
