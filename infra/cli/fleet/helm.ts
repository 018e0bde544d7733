import { join } from "node:path";
import { quoted } from "../../../shared/runtime/phrases.ts";
import type { Member } from "../../aws/member.ts";
import { ROOT } from "../../aws/package.ts";

/** The Network Load Balancer that the chart will ask for. */
export interface Balancer {
  scheme: "public" | "internal";
  /** This and `ranges` are empty if the subnets could not be found. */
  subnetIds: string[];
  ranges: string[];
  ipv6: boolean;
  autoMode: boolean;
}

export interface Release {
  /** Whether the chart is in the cluster already. Absent if that is not known. */
  installed?: boolean;
  image?: string;
  balancer?: Balancer;
}

const CHART = join(ROOT, "infra", "chart");
const VALUES_FILE = { public: "values-nlb.yaml", internal: "values-nlb-internal.yaml" };

/** The command that installs or upgrades the chart from values.yaml, for a shell in any folder. */
export function helmCommand({ namespace, home }: Member, { installed, image, balancer }: Release): string {
  const target = ["forecaddie", CHART, "--namespace", namespace];
  const values = ["--values", "values.yaml"];
  // An installed release keeps its own values, since ours could turn an internal balancer into a public one. If it is
  // not known whether there is a release, the command is `helm install`, which refuses to touch one.
  const install = installed === undefined ? ["install"] : ["upgrade", "--install"];
  const lines = installed
    ? [["helm", "upgrade", ...target, "--reset-then-reuse-values"], values, image ? set("image.repository", image) : []]
    : [
        ["helm", ...install, ...target, "--create-namespace"],
        values,
        set("image.repository", image ?? defaultImage(home)),
        ...(balancer ? balancerFlags(balancer) : []),
      ];
  return lines.flatMap((words) => words.map(quoted).join(" ") || []).join(" \\\n  ");
}

/** The repository that docs/deploying.md creates. */
export function defaultImage({ account, region, partition }: Member["home"]): string {
  return `${account}.dkr.ecr.${region}.amazonaws.com${partition === "aws-cn" ? ".cn" : ""}/forecaddie`;
}

function balancerFlags({ scheme, subnetIds, ranges, ipv6, autoMode }: Balancer): string[][] {
  const annotation = (name: string, value: string): string[] =>
    set(String.raw`service.annotations.service\.beta\.kubernetes\.io/aws-load-balancer-${name}`, value);
  return [
    ["--values", join(CHART, VALUES_FILE[scheme])],
    ranges.length > 0 ? set("options.proxyProtocolFrom", `{${ranges.join()}}`) : [],
    // Naming the subnets keeps the balancer in the ranges that Caddy trusts, even if tags or the controller change.
    subnetIds.length > 0 ? annotation("subnets", subnetIds.join("\\,")) : [],
    ipv6 ? annotation("ip-address-type", "dualstack") : [],
    ipv6 ? set("service.ipFamilies", "{IPv6}") : [],
    autoMode ? set("service.loadBalancerClass", "eks.amazonaws.com/nlb") : [],
  ];
}

const set = (key: string, value: string): string[] => ["--set", `${key}=${value}`];
