import type { ObjectReference, Problem } from "../../../kube/problem.ts";
import type { HostOwners } from "../../../model/owners.ts";
import type { FieldPath } from "../../../model/route.ts";
import { plainHost } from "../../../options/addresses.ts";
import type { Options } from "../../../options/options.ts";
import { SHARE_HOSTS } from "../annotations/table.ts";
import type { ParsedIngress } from "../rules.ts";

/** Whether any of an Ingress's rules is for a host that it may use. One that has none gets no route and no status. */
export function isAdmitted(parsed: ParsedIngress, owners: HostOwners, options: Options): boolean {
  const { object, hosts, refusedHosts, refusal, settings } = parsed;
  if (refusal?.keeps === "") return false;
  if (hosts.length === 0 || (settings.canary && options.crossNamespaceCanaries)) return true;
  return hosts.some((host) => !refusedHosts?.has(host) && owners.admitsRules(host, object.namespace));
}

/** An Ingress without its rules for other namespaces' hosts. A canary is judged later, by the route that it joins. */
export function withoutHeldHosts(parsed: ParsedIngress, owners: HostOwners): ParsedIngress {
  const { object, ingress, hosts, rules, settings } = parsed;
  const lost = settings.canary ? [] : hosts.filter((host) => !owners.admitsRules(host, object.namespace));
  if (lost.length === 0) return parsed;
  const fieldOf = (host: string): FieldPath => {
    const index = ingress.spec?.rules?.findIndex((rule) => plainHost(rule.host ?? "") === host);
    return ["spec", "rules", index ?? 0, "host"];
  };
  return {
    ...parsed,
    hosts: hosts.filter((host) => !lost.includes(host)),
    rules: rules.filter(({ host }) => !lost.includes(host)),
    excluded: rules.filter(({ host }) => lost.includes(host)),
    // Aliases are further names for the first host. If that is lost, they must not become names for the second.
    settings: lost.includes(hosts.find(Boolean) ?? "") ? { ...settings, aliases: [] } : settings,
    problems: [...parsed.problems, ...lost.map((host) => hostHeld(object, host, owners, fieldOf(host)))],
  };
}

export function hostHeld(object: ObjectReference, host: string, owners: HostOwners, field: FieldPath): Problem {
  const through = owners.record.has(host) ? "" : " through its wildcard";
  const message = `Host "${host}" is not served for this Ingress: namespace "${owners.ownerOf(host)}" holds it${through}. Ask that namespace to annotate its Ingress with ${SHARE_HOSTS}: "${object.namespace}", or the operator to set the option sharedHosts or hostOwners.`;
  return { object, reason: "HostHeld", message, field };
}
