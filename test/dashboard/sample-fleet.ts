// Three clusters that serve a little of everything, with a few things wrong.
import { ingress, secret, service, tlsSecret } from "../support/builders.ts";
import { certificate } from "../support/certificates.ts";
import { nginxAnnotations } from "../support/cli.ts";
import { dnsRecord, federationOf } from "../support/federation.ts";
import { backendRef, gateway, gatewayClass, httpRoute } from "../support/gateway-objects.ts";
import { HASHES } from "../support/passwords.ts";
import { startStack } from "../support/stack.ts";

const tls = (name: string, days: number) => tlsSecret(name, certificate(`${name}.example.com`, { days }));

const shop = () => [
  gatewayClass(),
  service("web", { pods: 3 }),
  service("cart", { pods: 2 }),
  tls("shop", 74),
  ingress("shop", { "/": "web", "/cart": "cart" }, { tls: "shop" }),
];

const admin = () => [
  tls("admin", 6),
  secret("staff", { auth: `ann:${Object.values(HASHES)[0]}` }),
  ingress(
    "admin",
    { "/console": "web" },
    {
      tls: "admin",
      annotations: nginxAnnotations({
        "auth-type": "basic",
        "auth-secret": "staff",
        "whitelist-source-range": "10.0.0.0/8",
        "limit-rps": "20",
        "rewrite-target": "/",
      }),
    },
  ),
];

const api = () => [
  gateway("edge"),
  service("orders", { pods: 4 }),
  service("orders-next", { pods: 1 }),
  httpRoute("api", "edge", [
    {
      matches: [{ path: { type: "PathPrefix", value: "/orders" } }],
      backendRefs: [backendRef("orders", { weight: 90 }), backendRef("orders-next", { weight: 10 })],
    },
    {
      matches: [
        { path: { type: "PathPrefix", value: "/orders" }, method: "POST", headers: [{ name: "x-beta", value: "1" }] },
      ],
      backendRefs: [backendRef("orders-next")],
    },
  ]),
];

export async function startSampleFleet() {
  const stack = await startStack({ clusters: 3, dnsZones: ["example.com"], gatewayApi: true });
  try {
    const [first, second, third] = stack.clusters;
    await Promise.all([
      first.apply(shop(), admin(), dnsRecord("shop", { weights: "local=75, local-2=25" })),
      second.apply(shop(), api()),
      third.apply(shop(), ingress("blog", { "/": "wordpress" })),
    ]);
    await federationOf(stack);
    await stack.cloud.invoke("federate", { cluster: third.name, request: { drained: true } });
    await stack.cloud.invoke("resync");
    await stack.cloud.idle();
    await Promise.all(stack.clusters.map((cluster) => cluster.loaded()));
    return stack;
  } catch (error) {
    await stack.stop();
    throw error;
  }
}

/** 20,000 routes: 20 namespaces, each with 100 hosts of 10 paths. */
export function manyRoutes() {
  const numbers = (length: number) => Array.from({ length }, (_, index) => index);
  const paths = Object.fromEntries(numbers(10).map((path) => [`/part-${path}`, "app"]));
  return numbers(20).flatMap((team) => {
    const namespace = `team-${team}`;
    const hosts = numbers(100).map((site) => `site-${site}.${namespace}.test`);
    return [service("app", { namespace, pods: 1 }), ingress("sites", paths, { namespace, hosts })];
  });
}
