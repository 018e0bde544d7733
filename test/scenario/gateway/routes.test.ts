import { once } from "node:events";
import http2 from "node:http2";
import https from "node:https";
import { listen } from "../../../infra/local/ports.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import {
  addressOf,
  backendRef,
  backendTlsPolicy,
  conditions,
  gateway,
  gatewayClass,
  grpcRoute,
  httpRoute,
  listener,
  listenerSet,
  referenceGrant,
  test,
  through,
} from "../../support/gateway.ts";
import { certificate, expect, ingress, service, slice, testAuthority, tlsSecret } from "../../support/index.ts";
import { reloadsOf, startLoad } from "../../support/traffic.ts";

const RESOLVED = { Accepted: "True", ResolvedRefs: "True" };

function authority(name: string, { cert }) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "default", name }, data: { "ca.crt": cert } };
}

/** A Service whose one pod is `server`. */
async function backedBy(cluster, name: string, server, port = {}) {
  const address = cluster.podAddress();
  await listen(server, 8080, address);
  const spec = { ports: [{ name: "http", port: 80, targetPort: 8080, ...port }] };
  return [service(name, { backend: false, spec }), slice(name, [address])];
}

test("one host has other routes on each Gateway and on the Ingress ports", async ({ cluster }) => {
  const [open, inner] = [gateway("open"), gateway("inner", [listener("http"), listener("other", { port: 8080 })])];
  const shop = { hostnames: ["shop.example.com"] };
  const edit = {
    type: "RequestHeaderModifier",
    requestHeaderModifier: { set: [{ name: "X-Tier", value: "{env.HOME}" }] },
  };
  const rewrite = {
    type: "URLRewrite",
    urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/v2" } },
  };
  const redirect = { type: "RequestRedirect", requestRedirect: { hostname: "new.example.com", statusCode: 308 } };
  const admin = httpRoute(
    "admin",
    "inner#other",
    [
      {
        matches: [{ path: { value: "/admin" }, method: "GET" }],
        filters: [edit, rewrite],
        backendRefs: [backendRef("admin")],
      },
      { matches: [{ queryParams: [{ name: "old", value: "1" }] }], filters: [redirect] },
    ],
    shop,
  );
  await cluster.apply(service("web"), service("admin"), service("legacy"), ingress("shop", { "/old": "legacy" }));
  await cluster.apply(gatewayClass(), open, inner, httpRoute("shop", "open", { "/": "web" }), admin);

  await expect(through(cluster, open, "shop.example.com/old")).toBeServedBy("web");
  await expect(through(cluster, inner, "shop.example.com:8080/admin/users")).toBeServedBy("admin");
  const { echo } = await through(cluster, inner, "shop.example.com:8080/admin/users");
  expect(echo).toMatchObject({ url: "/v2/users", headers: { "x-tier": "{env.HOME}" } });
  const location = "http://new.example.com:8080/a?old=1";
  await expect(through(cluster, inner, "shop.example.com:8080/a?old=1")).toAnswer(308, { location });
  await expect(cluster.get("shop.example.com/old")).toBeServedBy("legacy");
  expect(await through(cluster, open, "shop.example.com/admin")).toBeServedBy("web");
  expect(await through(cluster, inner, "shop.example.com/admin")).toAnswer(404);
  expect(await through(cluster, inner, "shop.example.com:8080/old")).toAnswer(404);
  expect(await cluster.get("shop.example.com/admin")).toAnswer(404);
  expect(await cluster.get("shop.example.com:8080/admin")).toAnswer(404);
});

test("another namespace gets in by its labels, and reaches a Service by a grant, until each is taken back", async ({
  cluster,
}) => {
  const shared = gateway("shared", [listener("http", { from: { gateway: "shared" } })]);
  const route = httpRoute("blog", "default/shared", { "/": "store/web" }, { namespace: "blog" });
  const label = (labels) => cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "blog", labels } });
  const [grant, blog] = [referenceGrant("store", "blog"), through(cluster, shared, "blog.example.com/")];
  await cluster.apply(gatewayClass(), shared, route);
  await expect(conditions(cluster, route)).toBecome({
    Accepted: "False NotAllowedByListeners",
    ResolvedRefs: "False RefNotPermitted",
  });
  await expect(blog).toAnswer(404);

  await label({ gateway: "shared" });
  await expect(blog).toAnswer(500);
  await cluster.apply(grant);
  await expect(conditions(cluster, route)).toBecome({ Accepted: "True", ResolvedRefs: "False BackendNotFound" });
  await cluster.apply(service("web", { namespace: "store" }));
  await expect(blog).toBeServedBy("web");
  await expect(conditions(cluster, route)).toBecome(RESOLVED);
  const zone = zoneAt(cluster.cloud.route53Endpoint, (await cluster.cloud.zones())[0].id);
  const resolved = [`A ${await addressOf(cluster, shared)} (TTL 300)`];
  await expect.poll(() => zone.answers("blog.example.com"), { interval: 400 }).toEqual(resolved);

  await cluster.delete(grant);
  await expect(blog).toAnswer(500);
  await expect(conditions(cluster, route)).toBecome({ Accepted: "True", ResolvedRefs: "False RefNotPermitted" });
  await label({});
  await expect(blog).toAnswer(404);
});

test("Argo Rollouts' shifts of weight reload nothing and lose no request", async ({ cluster }) => {
  const edge = gateway("edge");
  // Its plugin rewrites both weights, and for a header route adds a rule, by replacing the whole HTTPRoute.
  const preview = {
    matches: [{ headers: [{ name: "X-Canary", type: "RegularExpression", value: "y.*" }] }],
    backendRefs: [backendRef("canary")],
  };
  const shifted = (weight: number, ...rules) => {
    const backendRefs = [backendRef("stable", { weight: 100 - weight }), backendRef("canary", { weight })];
    return httpRoute("shop", "edge", [{ backendRefs }, ...rules]);
  };
  const shop = (options?: object) => through(cluster, edge, "shop.example.com/", options);
  const servers = async () =>
    new Set((await Promise.all(Array.from({ length: 40 }, () => shop()))).map((it) => it.echo.service));
  await cluster.apply(service("stable", { pods: 1 }), service("canary", { pods: 1 }), gatewayClass(), edge, shifted(0));
  await expect(shop()).toBeServedBy("stable");
  await cluster.settled();
  const reloads = reloadsOf(cluster);
  const load = startLoad({ address: await addressOf(cluster, edge), http: 80 }, "shop.example.com/", { pauseMs: 20 });

  await cluster.apply(shifted(0, preview));
  await expect(shop({ headers: { "x-canary": "yes" } })).toBeServedBy("canary");
  expect(await servers()).toEqual(new Set(["stable"]));
  for (const [weight, expected] of [
    [50, ["stable", "canary"]],
    [100, ["canary"]],
    [0, ["stable"]],
  ]) {
    const [route] = await cluster.apply(shifted(weight));
    await expect.poll(servers).toEqual(new Set(expected));
    await expect(conditions(cluster, route)).toBecome(RESOLVED);
  }
  expect((await load.stop()).lost).toEqual([]);
  expect(reloadsOf(cluster)).toBe(reloads);
});

test("a ListenerSet's HTTPS checks its clients, and goes on by TLS and by gRPC", async ({
  cluster,
  onTestFinished,
}) => {
  const clients = certificate("clients", { ca: true });
  const validation = { caCertificateRefs: [{ group: "", kind: "ConfigMap", name: "clients" }] };
  const spec = { allowedListeners: { namespaces: { from: "Same" } }, tls: { frontend: { default: { validation } } } };
  const edge = gateway("edge", [listener("http")], { spec });
  const set = listenerSet("vault", "edge", [listener("https", { hostname: "vault.example.com", secret: "vault" })]);
  const policy = backendTlsPolicy("vault", "vault.internal", "backends");
  const vault = https.createServer(certificate("vault.internal"), (_, response) => response.end("opened"));
  const rpc = http2.createServer(
    (request, response) => response.addTrailers({ "grpc-status": "0" }) ?? response.end(request.url),
  );
  onTestFinished(() => void [vault, rpc].map((server) => server.close()));
  await cluster.apply(
    await backedBy(cluster, "vault", vault),
    await backedBy(cluster, "rpc", rpc, { appProtocol: "kubernetes.io/h2c" }),
    [authority("clients", clients), authority("backends", testAuthority()), tlsSecret("vault", "vault.example.com")],
    [gatewayClass(), edge, set, policy],
    httpRoute("vault", { kind: "ListenerSet", name: "vault" }, { "/": "vault" }),
    grpcRoute("rpc", "edge", [{ matches: [{ method: { service: "shop.Cart" } }], backendRefs: [backendRef("rpc")] }]),
  );
  const { cert, key } = certificate("alice", { client: true, issuer: clients });
  const opened = through(cluster, edge, "https://vault.example.com/", { cert, key });
  await expect(opened).toMention("opened");
  await expect(through(cluster, edge, "https://vault.example.com/").read()).rejects.toThrow();
  await expect(conditions(cluster, set)).toBecome({ Accepted: "True", Programmed: "True" });
  await expect(conditions(cluster, policy)).toBecome(RESOLVED);
  await expect.poll(async () => (await cluster.read(edge)).status.attachedListenerSets).toBe(1);

  const session = http2.connect(`http://${await addressOf(cluster, edge)}`);
  onTestFinished(() => session.destroy());
  const headers = { ":method": "POST", ":authority": "rpc.example.com", "content-type": "application/grpc" };
  const call = session
    .request({ ...headers, ":path": "/shop.Cart/Add" })
    .end()
    .resume();
  expect((await once(call, "trailers"))[0]).toMatchObject({ "grpc-status": "0" });

  await cluster.apply(authority("backends", clients));
  await expect(opened).toAnswer(502);
});
