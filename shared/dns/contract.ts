import type { ObjectReference } from "../kube/problem.ts";

/** A host that federation serves from several clusters. */
export interface FederatedHost {
  /** Lower case, with no trailing dot; it may start with `*.`. */
  host: string;
  ttl: number;
  /** The IngressDNSRecord: its owner mark names it, and problems are reported on it. */
  object: ObjectReference;
  /** None leaves the name exactly as it is, whoever holds it. */
  targets: FederatedTarget[];
}

export interface FederatedTarget {
  cluster: string;
  /** From 0 to 255. */
  weight: number;
  /** IP addresses or load balancer hostnames. */
  addresses: string[];
}

/** What was last seen of one host in one zone. */
export interface DnsName {
  host: string;
  /** Such as `example.com` or `example.com (private)`. */
  zone: string;
  /**
   * - `synced`: the records are as asked.
   * - `pending`: a change is under way.
   * - `waiting`: there is no address to point to, and any records stay as they are.
   * - `kept`: the records differ from what is asked, and the policy keeps them.
   * - `held`: their deletion waits for `--force`.
   * - `federated`: federation holds the name.
   * - `blocked`: the name is someone else's, or Route 53 refused the change.
   */
  state: "synced" | "pending" | "waiting" | "kept" | "held" | "federated" | "blocked";
  /** The records that are ours, a line each, such as `A 192.0.2.1 (TTL 300)`. */
  records: string[];
  /** What is wrong, if anything. */
  detail?: string;
}
