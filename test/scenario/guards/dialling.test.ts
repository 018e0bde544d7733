// Whom Caddy dials and believes, given a name that an Ingress or a Service chose.
import { writeFileSync } from "node:fs";
import http2 from "node:http2";
import https from "node:https";
import { join } from "node:path";
import { listen } from "../../../infra/local/ports.ts";
import { podAddress } from "../../support/http.ts";
import * as support from "../../support/index.ts";
import { test, withNginx } from "../../support/routes.ts";

const { certificate, expect, freePort, ingress, secret, service, slice, startBackend, temporaryDirectory } = support;

const external = (name: string, externalName: string) =>
  service(name, { spec: { type: "ExternalName", externalName, ports: [] } });

test("a name that is local, or resolves to a local address, is not dialled", async ({ routes }) => {
  const [port, far] = [await freePort(), podAddress()];
  const local = await startBackend({ service: "local", address: "127.0.0.1", port });
  const remote = await startBackend({ service: "remote", address: far, port });
  routes.names.set("near.test", ["127.0.0.1", "::ffff:127.0.0.1"]).set("far.test", [far]);
  routes.names.set("both.test", ["127.0.0.1", far]).set("any.test", ["0.0.0.0"]).set("listed.test", [far]);
  routes.layout.hostsFile = join(temporaryDirectory(), "hosts");
  writeFileSync(routes.layout.hostsFile, "127.0.1.1\tnode Listed.test # far.test\r\n10.0.0.1 both.test\n");
  const names = [
    "far.test",
    "both.test",
    "near.test",
    "any.test",
    "listed.test",
    "localhost",
    "127.0.0.1",
    "2130706433",
  ];
  const objects = names.flatMap((name, n) => [
    external(`e${n}`, name),
    ingress(`e${n}`, { "/": `e${n}:${port}` }),
    withNginx(`a${n}`, { "auth-url": `http://${name}:${port}/` }),
  ]);
  const { warnings } = await routes.serve([
    ...objects,
    service("web"),
    withNginx("wild", { "auth-url": `http://$host:${port}/` }, undefined, { host: "*.0.0.1" }),
    withNginx("errors", { "default-backend": "near" }, { "/": "gone" }),
    service("near", { port, targetPort: port, spec: { type: "ExternalName", externalName: "near.test" } }),
  ]);
  const outcomes = (kind: string) => Promise.all(names.map((_, n) => routes.outcome(`${kind}${n}.example.com/`)));
  expect(
    await Promise.all([
      outcomes("e"),
      outcomes("a"),
      routes.status("127.0.0.1/"),
      routes.status("errors.example.com/"),
    ]),
  ).toEqual([
    ["remote", "remote", 502, 502, 502, 503, 503, 503],
    ["web", "web", 500, 500, 500, 503, 503, 503],
    500,
    502,
  ]);
  expect(local.requests).toBe(0);
  expect(warnings("a5")).toEqual([expect.stringContaining("needs the option allowLocalBackends")]);

  await routes.serve([...objects, service("web")], { allowLocalBackends: true });
  expect([await routes.outcome("e5.example.com/"), await routes.outcome("a6.example.com/")]).toEqual(["local", "web"]);
  await Promise.all([local.close(), remote.close()]);
});

test("a ClusterIP may be named, even where it is a loopback address", async ({ routes }) => {
  const web = service("web");
  await routes.serve([web]);
  const { clusterIP } = web.spec;
  await routes.serve([
    web,
    external("alias", clusterIP),
    withNginx("shop", { "auth-url": `http://${clusterIP}/` }, { "/": "alias" }),
  ]);
  expect(await routes.outcome("shop.example.com/")).toBe("web");
});

test("an https auth-url outside the cluster gets nothing until its certificate is trusted", async ({ routes }) => {
  const [address, authority, asked] = [podAddress(), certificate("Private", { ca: true }), []];
  const server = https.createServer(certificate("login.test", { issuer: authority }), ({ headers }, response) => {
    asked.push(headers.host);
    response.end();
  });
  await listen(server, 443, address);
  for (const name of ["login.test", "other.test"]) routes.names.set(name, [address]);
  const trusting = { "forecaddie.io/auth-ca-secret": "private" };
  const objects = [
    service("web"),
    service("auth", { port: 443, spec: { clusterIP: address } }),
    secret("private", { "ca.crt": authority.cert }),
    withNginx("public", { "auth-url": "https://login.test/" }),
    withNginx("private", { "auth-url": "https://login.test/", ...trusting }),
    withNginx("misnamed", { "auth-url": "https://other.test/", ...trusting }),
    withNginx("lost", { "auth-url": "https://login.test/", "forecaddie.io/auth-ca-secret": "gone" }),
    withNginx("inside", { "auth-url": "https://auth.default.svc/" }),
    withNginx("strict", { "auth-url": "https://auth.default.svc/", ...trusting }),
    service("web", { namespace: "other" }),
    ingress("global", { "/": "web" }, { namespace: "other" }),
    withNginx(
      "thief",
      { "auth-url": "https://login.test/", "forecaddie.io/auth-ca-secret": "default/private" },
      undefined,
      { namespace: "other" },
    ),
  ];
  await routes.serve(objects, { globalAuth: { url: "https://login.test/", "ca-secret": "default/private" } });
  const expected = {
    public: 500,
    private: 200,
    misnamed: 500,
    lost: 500,
    inside: 200,
    strict: 500,
    global: 200,
    thief: 503,
  };
  for (const [name, status] of Object.entries(expected))
    expect(await routes.status(`${name}.example.com/`), name).toBe(status);
  expect(asked).toEqual(["login.test", "auth.default.svc", "login.test"]);
  server.close();
});

test("a port whose appProtocol is h2c is spoken to in HTTP/2", async ({ routes }) => {
  const address = podAddress();
  const server = http2.createServer(({ url }, response) =>
    response.writeHead(url === "/lost" ? 404 : 200).end(`h2c ${url}`),
  );
  await listen(server, 80, address);
  await routes.serve([
    service("web"),
    service("h2c", { spec: { clusterIP: address, ports: [{ port: 80, appProtocol: "kubernetes.io/h2c" }] } }),
    ingress("main", { "/": "h2c" }),
    withNginx("checked", { "auth-url": "http://h2c.default.svc/" }),
    withNginx("errors", { "default-backend": "h2c" }, { "/": "gone" }),
    ingress("stable", { "/": "web" }),
    withNginx("next", { canary: "true", "canary-weight": "100" }, { "/": "h2c" }, { host: "stable.example.com" }),
  ]);
  for (const name of ["main", "errors", "stable"])
    expect((await routes.get(`${name}.example.com/a`)).body, name).toBe("h2c /a");
  expect(await routes.outcome("checked.example.com/")).toBe("web");
  server.close();
});

test("each port of a headless Service leads to its own target", async ({ cluster }) => {
  const address = podAddress();
  const pods = [
    await startBackend({ service: "public", address, port: 8080 }),
    await startBackend({ service: "admin", address, port: 80 }),
  ];
  const ports = [
    { name: "public", port: 80, targetPort: "web" },
    { name: "admin", port: 9000, targetPort: 80 },
  ];
  await cluster.apply(
    service("app", { backend: false, spec: { clusterIP: "None", ports } }),
    {
      ...slice("app", [address]),
      ports: [
        { name: "public", port: 8080 },
        { name: "admin", port: 80 },
      ],
    },
    ingress("public", { "/": "app:80" }),
    ingress("staff", { "/": "app:9000" }),
  );
  await expect(cluster.get("staff.example.com/")).toBeServedBy("admin");
  await expect(cluster.get("public.example.com/")).toBeServedBy("public");
  await Promise.all(pods.map((pod) => pod.close()));
});
