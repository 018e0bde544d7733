import { createHash } from "node:crypto";
import type { RegistryEntry } from "../../shared/fleet/registry.ts";

export interface Account {
  partition: string;
  account: string;
  region: string;
}

/** The deployed control plane. */
export interface Home extends Account {
  stage: string;
  alarmTopic?: string;
}

export interface EksCluster extends Account {
  name: string;
}

/** Who may take the forwarder's role. */
export type ForwarderIdentity =
  | { type: "podIdentity" }
  | { type: "webIdentity"; issuer: string }
  | { type: "instance"; roleArn: string }
  | { type: "secret" };

/** All that is needed to describe a cluster's place in the fleet. */
export interface Member extends Pick<RegistryEntry, "server" | "certificateAuthority" | "serverName" | "namespace"> {
  name: string;
  home: Home;
  /** Absent for a cluster that is reached with a service-account token. */
  eks?: EksCluster;
  forwarder: ForwarderIdentity;
}

export interface RoleName {
  Path: string;
  RoleName: string;
  arn: string;
}

export const FORWARDER_ACCOUNT = "forecaddie-forwarder";

export function registryPath(stage: string): string {
  return `/forecaddie/${stage}/clusters`;
}

export function clusterStackName(stage: string, name: string): string {
  return `forecaddie-${stage}-cluster-${name}`;
}

export function tokenSecretName({ home, name }: Member): string {
  return `forecaddie/${home.stage}/clusters/${name}`;
}

/** Roles have fixed names, so that stacks in two accounts can refer to each other's before they exist. */
export function roleOf({ name, home, eks }: Member, purpose: "access" | "forwarder" | "pod"): RoleName {
  const { partition, account } = purpose === "forwarder" ? home : (eks ?? home);
  const unique = createHash("sha256").update([home.account, home.region, home.stage, name].join()).digest("hex");
  // The functions may assume the roles under clusters/, and no others.
  const Path = `/forecaddie/${home.region}/${home.stage}/${purpose === "access" ? "clusters" : "forwarders"}/`;
  const RoleName = `forecaddie-${name.slice(0, 32)}-${unique.slice(0, 8)}-${purpose}`;
  return { Path, RoleName, arn: `arn:${partition}:iam::${account}:role${Path}${RoleName}` };
}

export function entryOf(member: Member): RegistryEntry {
  const { server, certificateAuthority, serverName, namespace, eks } = member;
  const auth: RegistryEntry["auth"] = eks
    ? { type: "eks", clusterName: eks.name, region: eks.region, roleArn: roleOf(member, "access").arn }
    : { type: "token", secretId: tokenSecretName(member) };
  return { version: 1, server, certificateAuthority, serverName, namespace, auth };
}

/**
 * The chart's values. `chartAccount` leaves the functions' service account to the chart, and `second` is for a
 * cluster that has an installation already.
 */
export function valuesOf(member: Member, { chartAccount, second }: { chartAccount: boolean; second: boolean }): object {
  const { name, home, forwarder } = member;
  return {
    cluster: { name },
    aws: {
      region: home.region,
      bus: `forecaddie-${home.stage}`,
      credentials: forwarder.type,
      ...(forwarder.type !== "podIdentity" && { roleArn: roleOf(member, "forwarder").arn }),
    },
    functions: { createServiceAccount: chartAccount, createToken: chartAccount },
    ...(second && { options: { classNames: [name], classRequired: true } }),
  };
}
