import { execFileSync } from "node:child_process";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { concurrencyVerdict } from "../../../../infra/cli/fleet/checks/account.ts";
import { fromOutside, throughRoutes, withinVpc } from "../../../../infra/cli/fleet/checks/eks-endpoint.ts";
import { checkServer } from "../../../../infra/cli/fleet/checks/server.ts";
import { discover } from "../../../../infra/cli/fleet/checks/subnets.ts";
import { helmCommand } from "../../../../infra/cli/fleet/helm.ts";
import { quoted } from "../../../../shared/runtime/phrases.ts";
import { MEMBERS } from "../../../support/members.ts";

describe("an EKS endpoint", () => {
  const PRIVATE = { endpointPrivateAccess: true, endpointPublicAccess: false, publicAccessCidrs: ["0.0.0.0/0"] };
  const open = (...publicAccessCidrs) => ({ endpointPublicAccess: true, publicAccessCidrs });

  test.for([
    [open("0.0.0.0/0", "::/0"), "ok"],
    [open("128.0.0.0/1", "0.0.0.0/1"), "ok"],
    [open(), "ok"],
    [open("0.0.0.0/1", "::/0"), "blocked"],
    [PRIVATE, "blocked"],
  ])("%j, from outside a VPC, is %s", ([endpoint, state]) => {
    expect(fromOutside(endpoint).state).toBe(state);
  });

  const to = (target, DestinationCidrBlock = "0.0.0.0/0") => ({ DestinationCidrBlock, ...target });
  const [nat, privateNat] = [to({ NatGatewayId: "nat-1" }), to({ NatGatewayId: "nat-2" })];
  const origin = (...tables) => ({
    securityGroupIds: ["sg-functions"],
    subnets: tables.map((routes, index) => ({
      id: `subnet-${index}`,
      range: `10.0.${index}.0/24`,
      routes: [to({ GatewayId: "local" }, "10.0.0.0/16"), { DestinationPrefixListId: "pl-s3" }, ...routes],
    })),
    natGateways: [
      { NatGatewayId: "nat-1", NatGatewayAddresses: [{ PublicIp: "192.0.2.7" }] },
      { NatGatewayId: "nat-2", NatGatewayAddresses: [{ PrivateIp: "10.0.9.9" }] },
    ],
  });

  test.for([
    ["an admitted NAT gateway", open("192.0.2.0/24"), [[nat]], "ok"],
    ["a NAT gateway that is not admitted", open("198.51.100.0/24"), [[nat]], "blocked"],
    ["a NAT gateway in only one of two subnets", open(), [[nat], []], "blocked"],
    ["an internet gateway", open(), [[to({ GatewayId: "igw-1" })]], "blocked"],
    ["a transit gateway", open("192.0.2.0/24"), [[to({ TransitGatewayId: "tgw-1" })]], "unchecked"],
    ["a NAT gateway, to a private one", PRIVATE, [[nat]], "blocked"],
    ["a private NAT gateway, to a private one", PRIVATE, [[privateNat]], "unchecked"],
    ["peering, to a private one", PRIVATE, [[nat, to({ VpcPeeringConnectionId: "pcx" }, "10.1.0.0/16")]], "unchecked"],
  ])("through %s", ([, endpoint, tables, state]) => {
    expect(throughRoutes(endpoint, origin(...tables)).state).toBe(state);
  });

  const tcp = (FromPort, ToPort, source) => ({ IpProtocol: "tcp", FromPort, ToPort, ...source });
  const from = (CidrIp) => ({ IpRanges: [{ CidrIp }] });

  test.for([
    ["the functions' group", tcp(443, 443, { UserIdGroupPairs: [{ GroupId: "sg-functions" }] }), "ok"],
    ["the whole VPC", tcp(0, 1024, from("10.0.0.0/16")), "ok"],
    ["another port", tcp(80, 80, from("10.0.0.0/16")), "blocked"],
    ["one subnet of two", tcp(443, 443, from("10.0.0.0/24")), "blocked"],
    ["a prefix list", tcp(443, 443, { PrefixListIds: [{ PrefixListId: "pl-1" }] }), "warning"],
  ])("in the same VPC, admitting %s", ([, rule, state]) => {
    expect(withinVpc(PRIVATE, origin([], []), [{ IpPermissions: [rule] }]).state).toBe(state);
  });
});

test.for([
  ["https://127.0.0.1:6443", true, "blocked"],
  ["https://10.1.2.3:6443", false, "blocked"],
  ["https://[fd00::1]:6443", false, "blocked"],
  ["https://10.1.2.3:6443", true, "unchecked"],
  ["https://192.0.2.1:6443", false, "ok"],
])("another cluster at %s, with the functions in a VPC: %s", async ([server, inVpc, state]) => {
  vi.stubEnv("AWS_ENDPOINT_URL", undefined);
  onTestFinished(() => vi.unstubAllEnvs());
  expect((await checkServer(server, inVpc)).state).toBe(state);
});

test.for([
  [1000, 25, {}, "ok"],
  [10, 1, {}, "warning"],
  [1000, 200, {}, "ok"],
  [1000, 200, { dnsZones: "Z1", hub: "a" }, "warning"],
  [0, 1, {}, "blocked"],
])("a concurrency of %i for %i clusters with %j is %s", ([free, clusters, parameters, state]) => {
  expect(concurrencyVerdict({ free, quota: free, region: "eu-west-1" }, { clusters, parameters }).state).toBe(state);
});

describe("the balancer's subnets", () => {
  const ELB = { "role/elb": "1" };
  /** Its zone is the first letter of its id. */
  const subnet = (SubnetId, tags = {}, further = {}) => ({
    SubnetId,
    AvailabilityZone: SubnetId[0],
    AvailableIpAddressCount: 8,
    Tags: Object.entries(tags).map(([key, Value]) => ({ Key: `kubernetes.io/${key}`, Value })),
    ...further,
  });
  const tables = [
    { Associations: [{ Main: true }], Routes: [{ NatGatewayId: "nat-1" }] },
    { Associations: [{ SubnetId: "a9" }], Routes: [{ GatewayId: "igw-1" }] },
  ];
  const found = (subnets, scheme = "public", ipFamily = "ipv4") =>
    discover({ subnets, tables }, { name: "main", kubernetesNetworkConfig: { ipFamily } }, scheme).map(
      ({ SubnetId }) => SubnetId,
    );

  test("are those with the scheme's tag, one a zone: the cluster's own first, then the lowest id", () => {
    const subnets = [
      ...[subnet("a2", ELB), subnet("a1", { "role/elb": "" }), subnet("a0", { "role/elb": "0" })],
      ...[subnet("b1", ELB), subnet("b2", { ...ELB, "cluster/main": "shared", "cluster/other": "shared" })],
      subnet("c1", { "role/internal-elb": "1" }),
    ];
    expect([found(subnets), found(subnets, "internal")]).toEqual([["a1", "b2"], ["c1"]]);
  });

  test("are never another cluster's, or nearly full", () => {
    const full = subnet("b1", ELB, { AvailableIpAddressCount: 7 });
    expect(found([subnet("a1", { ...ELB, "cluster/other": "owned" }), full, subnet("a9")])).toEqual([]);
  });

  test("follow the routes where none has the tag", () => {
    const subnets = [subnet("a1"), subnet("a9"), subnet("b1")];
    expect([found(subnets), found(subnets, "internal")]).toEqual([["a9"], ["a1", "b1"]]);
  });

  test("have an IPv6 range in an IPv6 cluster", () => {
    const range = (State) => ({
      Ipv6CidrBlockAssociationSet: [{ Ipv6CidrBlock: "2001:db8::/64", Ipv6CidrBlockState: { State } }],
    });
    const subnets = [subnet("a1", ELB, range("disassociated")), subnet("a2", ELB, range("associated"))];
    expect(found(subnets, "public", "ipv6")).toEqual(["a2"]);
  });
});

describe("the helm command", () => {
  const wordsOf = (command) =>
    execFileSync("sh", ["-c", `printf '%s\\n' ${command}`], { encoding: "utf8" })
      .trimEnd()
      .split("\n");

  test("asks for an internal, dual-stack balancer from Auto Mode", () => {
    const balancer = { scheme: "internal", subnetIds: ["a"], ranges: ["10.0.0.0/27"], ipv6: true, autoMode: true };
    expect(wordsOf(helmCommand(MEMBERS.eks, { installed: false, image: "example.com/own", balancer }))).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/values-nlb-internal.yaml$/),
        "image.repository=example.com/own",
        "options.proxyProtocolFrom={10.0.0.0/27}",
        String.raw`service.annotations.service\.beta\.kubernetes\.io/aws-load-balancer-ip-address-type=dualstack`,
        "service.ipFamilies={IPv6}",
        "service.loadBalancerClass=eks.amazonaws.com/nlb",
      ]),
    );
  });

  test("survives a folder with spaces and quotes", () => {
    expect(wordsOf(quoted("/home/o'neil/my $apps/chart"))).toEqual(["/home/o'neil/my $apps/chart"]);
  });
});
