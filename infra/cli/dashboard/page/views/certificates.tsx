import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { HostCertificate } from "../../../../../shared/inspect/certificates.ts";
import { compareText } from "../../../../../shared/kube/objects.ts";
import { addressOf } from "../address.ts";
import { gather, useEach, versionOf } from "../data.ts";
import { useChosenClusters } from "../fleet.ts";
import { Bar, Card } from "../parts/basics.tsx";
import { certificateTone, daysLeft, describeOrigin, Expiry } from "../parts/expiry.tsx";
import { ClusterChoice, Search, searched } from "../parts/filters.tsx";
import { Answered, Empty } from "../parts/states.tsx";
import { figure, Table } from "../parts/table.tsx";

/** A certificate with this long to live has a full bar. */
const FULL_DAYS = 90;

export function Certificates(): VNode {
  const readings = useEach("status", useChosenClusters());
  const all = useMemo(() => {
    const urgency = ({ missing, expiresAt = "never" }: HostCertificate): string => (missing ? "" : expiresAt);
    const certificates = gather(readings, (status) => status.certificates);
    return certificates.sort((a, b) => compareText(urgency(a), urgency(b)));
  }, [versionOf(readings)]);
  const hasWords = searched();
  const found = all.filter(({ host, secret, issuer }) => hasWords([host, secret, issuer].join(" ").toLowerCase()));
  const empty =
    all.length > 0 ? (
      <Empty title="No certificate matches" />
    ) : (
      <Empty icon="lock" title="No host has a certificate yet">
        <p>Name a Secret in an Ingress or a listener, or turn on automatic certificates.</p>
      </Empty>
    );
  return (
    <>
      <div class="toolbar">
        <Search label="Search hosts, Secrets and issuers" />
        <ClusterChoice />
      </div>
      <Answered readings={readings}>
        <Card title={`${figure(found.length)} ${found.length === 1 ? "certificate" : "certificates"}, by expiry`}>
          <Table
            rows={found}
            empty={empty}
            keyOf={({ cluster, host, secret }) => `${cluster} ${host} ${secret}`}
            columns={{
              Host: ({ cluster, host }) => (
                <a href={addressOf("/routes", { cluster, q: host.replace("*", "") })}>{host}</a>
              ),
              Validity: (certificate) => <Expiry certificate={certificate} />,
              Expires: (certificate) =>
                certificate.expiresAt &&
                !certificate.missing && (
                  <span class="share">
                    <Bar part={daysLeft(certificate) / FULL_DAYS} tone={certificateTone(certificate)} />
                    <time dateTime={certificate.expiresAt}>{certificate.expiresAt.slice(0, 10)}</time>
                  </span>
                ),
              Cluster: ({ cluster }) => <span class="whole">{cluster}</span>,
              From: describeOrigin,
              Issuer: ({ issuer }) => issuer,
            }}
          />
        </Card>
      </Answered>
    </>
  );
}
