import * as z from "zod";
import { CLUSTER_NAME } from "../events/contract.ts";
import { PREFIX } from "../kube/names.ts";
import { compareText, type KubeObject, keyOf, type Resource } from "../kube/objects.ts";
import { type ObjectReference, referenceTo } from "../kube/problem.ts";
import type { Address } from "../status/addresses.ts";

export interface RecordStatus {
  dns: { cluster: string; loadBalancer: { ingress?: Address[] } }[];
  /** For the printer column, which cannot join a list. */
  serving: string;
}

export interface IngressDNSRecord extends KubeObject {
  spec?: { hosts?: string[]; recordTTL?: number };
  status?: RecordStatus;
}

export const ingressDnsRecords: Resource<IngressDNSRecord> = {
  apiVersion: "multiclusterdns.kubefed.io/v1alpha1",
  kind: "IngressDNSRecord",
  plural: "ingressdnsrecords",
  namespaced: true,
};

export const WEIGHTS = `${PREFIX}/weights`;
export const DEFAULT_WEIGHT = 100;
const HIGHEST_WEIGHT = 255;
const LONGEST_WEIGHTS = 8192;
const DEFAULT_TTL = 180;
const HOST = /^(?=.{1,253}$)(\*\.)?(\w([-\w]{0,61}\w)?\.)+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** What federation needs of a record, kept outside the hub so that it outlives the hub. */
export const recordCopy = z.object({
  namespace: z.string(),
  name: z.string(),
  uid: z.string().optional(),
  /** Valid, and claimed by no older record. */
  hosts: z.array(z.string()),
  ttl: z.number(),
  weights: z.record(z.string(), z.number()),
  faults: z.array(z.object({ reason: z.string(), message: z.string() })),
});

export type RecordCopy = z.infer<typeof recordCopy>;

export function referenceToRecord({ namespace, name, uid }: RecordCopy): ObjectReference {
  return referenceTo(ingressDnsRecords, { metadata: { namespace, name, uid } });
}

/** Oldest first. A record whose weights turn invalid keeps those in `previous`. */
export function copyRecords(objects: IngressDNSRecord[], previous: RecordCopy[]): RecordCopy[] {
  const before = new Map(previous.map((record) => [record.uid, record.weights]));
  const owners = new Map<string, string>();
  const age = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp} ${keyOf(metadata)}`;
  return objects
    .toSorted((a, b) => compareText(age(a), age(b)))
    .map(({ metadata, spec }) => {
      const { namespace = "default", name, uid } = metadata;
      const { hosts, faults } = claimHosts(spec?.hosts ?? [], keyOf(metadata), owners);
      const { weights = before.get(uid) ?? {}, fault } = parseWeights(metadata.annotations?.[WEIGHTS] ?? "");
      if (fault) {
        const message = `Annotation ${WEIGHTS}: ${fault}. Write it as "eu=100,us=20". The last valid weights stay in use.`;
        faults.push({ reason: "InvalidWeights", message });
      }
      return { namespace, name, uid, hosts, ttl: spec?.recordTTL || DEFAULT_TTL, weights, faults };
    });
}

function claimHosts(asked: string[], key: string, owners: Map<string, string>): Pick<RecordCopy, "hosts" | "faults"> {
  const hosts: string[] = [];
  const faults: RecordCopy["faults"] = [];
  for (const host of new Set(asked.map((text) => text.trim().toLowerCase().replace(/\.$/, "")).filter(Boolean))) {
    const owner = owners.get(host);
    if (!HOST.test(host)) {
      faults.push({ reason: "InvalidHost", message: `${JSON.stringify(host)} in spec.hosts is not a DNS name.` });
    } else if (owner) {
      const message = `Host "${host}" belongs to the older IngressDNSRecord ${owner}. Remove it from one of them.`;
      faults.push({ reason: "HostConflict", message });
    } else {
      owners.set(host, key);
      hosts.push(host);
    }
  }
  return { hosts: hosts.sort(), faults };
}

/** Pairs such as `eu=100`, separated by commas or white space. A flat YAML or JSON mapping reads the same. */
export function parseWeights(text: string): { weights?: Record<string, number>; fault?: string } {
  if (text.length > LONGEST_WEIGHTS) return { fault: `it is longer than ${LONGEST_WEIGHTS} characters` };
  const pairs = text
    .toLowerCase()
    .replace(/[{}"']/g, "")
    .replace(/\s*[=:]\s*/g, "=")
    .split(/[\s,;]+/)
    .filter(Boolean);
  const weights = new Map<string, number>();
  for (const pair of pairs) {
    const [, cluster = "", weight] = /^(.*)=(\d+)$/.exec(pair) ?? [];
    if (!CLUSTER_NAME.test(cluster) || Number(weight) > HIGHEST_WEIGHT) {
      return { fault: `"${pair.slice(0, 80)}" is not a cluster with a whole weight from 0 to ${HIGHEST_WEIGHT}` };
    }
    if (weights.has(cluster)) return { fault: `"${cluster}" is named twice` };
    weights.set(cluster, Number(weight));
  }
  return { weights: Object.fromEntries(weights) };
}
