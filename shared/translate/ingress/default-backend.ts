import { type Service, services as serviceResource } from "../../kube/objects.ts";
import { referenceTo } from "../../kube/problem.ts";
import { filterOf } from "../../model/filters.ts";
import { ANY_HOST } from "../../model/model.ts";
import type { Options } from "../../options/options.ts";
import { parseIngress } from "./parse.ts";
import type { ParsedIngress } from "./rules.ts";
import { guardsHost } from "./snippets/annotations.ts";

/**
 * Parses the option `defaultBackend` as an Ingress with only a default backend, so that the guards that options set for
 * every Ingress apply to it too. Its route and its problems name the Service, since there is no Ingress to name.
 */
export function operatorsBackend(options: Options, services: Service[]): ParsedIngress | undefined {
  const [namespace, name, written] = options.defaultBackend?.split(/[/:]/) ?? [];
  if (!namespace || !name) return undefined;
  const service = services.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
  const first = service?.spec?.ports?.[0]?.port;
  const port = written && !/^\d+$/.test(written) ? { name: written } : { number: Number(written ?? first ?? 80) };
  const ingress = { metadata: { namespace, name }, spec: { defaultBackend: { service: { name, port } } } };
  const parsed = parseIngress({ ingress, nginx: false }, options);
  Object.assign(parsed.object, referenceTo(serviceResource, service ?? ingress));
  return parsed;
}

/**
 * The candidates to answer requests that match no rule of any host: the default backends of Ingresses that name no
 * host, or else the option `defaultBackend`, or else the oldest Ingress's default backend that suits any host.
 */
export function globalFallbacks(mains: ParsedIngress[], lastResort: ParsedIngress | undefined): ParsedIngress[] {
  const hostless = mains.filter(offersHostless);
  if (hostless.length > 0) return hostless;
  const last = lastResort ?? lendersIn(mains, lastResort)[0];
  return last ? [last] : [];
}

export function offersHostless({ ingress, hosts, fallback }: ParsedIngress): boolean {
  return fallback !== undefined && (!ingress.spec?.rules?.length || hosts.includes(ANY_HOST));
}

/** The Ingresses whose default backend could answer for other hosts than their own. */
export function lendersIn(ingresses: ParsedIngress[], lastResort: ParsedIngress | undefined): ParsedIngress[] {
  return lastResort ? [] : ingresses.filter((it) => it.fallback && !it.settings.canary && canLend(it));
}

/** Whether the default backend can serve other hosts. It cannot if it is closed, or a guard depends on the host. */
function canLend({ fallback, settings: { filters, passthrough, snippets } }: ParsedIngress): boolean {
  if (guardsHost(snippets)) return false;
  const url = filterOf(filters, "authentication")?.service?.url;
  return !filterOf(filters, "clientCertificate") && !(url && !url.host) && !passthrough && !fallback?.closed;
}
