// Works out a cluster's answer for each IngressDNSRecord: whether it serves the hosts, and where they should point.
import type { Answer, Answers, HostAnswer } from "../../shared/federation/member.ts";
import type { RecordCopy } from "../../shared/federation/record.ts";
import { sortedAddresses } from "../../shared/installation/addresses.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { type ClusterDns, decidingRequest, servingOf } from "../../shared/translate/dns/desired.ts";
import type { DnsRequest } from "../../shared/translate/dns/request.ts";

export function answersTo(records: RecordCopy[], dns: ClusterDns): Answers {
  const requests = new Map(
    dns.requests.filter(({ claimant }) => claimant).map((request) => [keyOf(request.object), request]),
  );
  const answerTo = (record: RecordCopy): Answer | null => {
    const request = requests.get(keyOf(record));
    if (!request) return null;
    return {
      status: sortedAddresses(request.claimant?.ingress.status?.loadBalancer?.ingress ?? []),
      hosts: Object.fromEntries(record.hosts.map((host) => [host, hostAnswerOf(request, host, dns)])),
    };
  };
  return Object.fromEntries(records.map((record) => [keyOf(record), answerTo(record)]));
}

/** If several Ingresses name the host, the one that decides for the cluster's own sync also decides here. */
function hostAnswerOf(own: DnsRequest, host: string, dns: ClusterDns): HostAnswer {
  const serving = servingOf(own, host, dns);
  if (serving !== "serves") return { out: serving };
  const sharing =
    dns.named.get(host)?.filter(({ object, claimant }) => claimant && object.namespace === own.object.namespace) ?? [];
  const { unclear, targets, alias, weighting } = (own.weighting ? own : decidingRequest([...sharing, own])) ?? own;
  if (unclear) return { unclear };
  return {
    ...(targets.length > 0 && { targets }),
    ...(alias && { alias }),
    ...(weighting && { weight: weighting.weight }),
  };
}
