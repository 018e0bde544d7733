// What ingress-nginx does without being asked, and its users have come to rely on.
import { serviceAddress } from "../../support/http.ts";
import { certificate, expect, ingress, service, startBackend, tlsSecret } from "../../support/index.ts";
import { test, withCaddy } from "../../support/routes.ts";

const nginx = { className: "nginx" };

test("with an nginx class, X-Forwarded-Scheme and X-Scheme say what X-Forwarded-Proto does", async ({ routes }) => {
  const objects = [
    service("web"),
    tlsSecret("shop", "shop.example.com"),
    ingress("shop", { "/": "web" }, { ...nginx, tls: "shop" }),
    withCaddy("trusting", { "trusted-proxies": "127.0.0.0/8" }),
  ];
  const schemes = async (url: string, proto: string) => {
    const sent = { "x-forwarded-proto": proto, "x-scheme": "x", "x-forwarded-scheme": "x", connection: "x-scheme" };
    const { headers } = await routes.echo(url, { headers: sent });
    return [headers["x-forwarded-proto"], headers["x-forwarded-scheme"], headers["x-scheme"]].join();
  };
  const options = { nginxClasses: ["nginx"], sslRedirect: false };
  await routes.serve(objects, options);
  expect(await schemes("shop.example.com/", "https")).toBe("http,http,http");
  expect(await schemes("https://shop.example.com/", "http")).toBe("https,https,https");
  expect(await schemes("trusting.example.com/", "https")).toBe("https,https,https");
  await routes.serve(objects, { ...options, trustedProxies: ["127.0.0.0/8"] });
  expect(await schemes("shop.example.com/", "https")).toBe("https,https,https");
});

test("an ExternalName is dialled on its targetPort", async ({ routes }) => {
  const externalName = serviceAddress();
  const backends = await Promise.all(
    [8080, 9100].map((port) => startBackend({ service: `at-${port}`, address: externalName, port })),
  );
  const outside = (name: string, targetPort) =>
    service(name, { port: 8080, targetPort, spec: { type: "ExternalName", externalName } });
  const paths = { "/number": "far:8080", "/name": "far:http", "/unlisted": "far:9100", "/named-target": "odd:8080" };
  await routes.serve([outside("far", 9100), outside("odd", "web"), ingress("shop", paths)], {
    allowLocalBackends: true,
  });
  const outcomes = Object.keys(paths).map((path) => routes.outcome(`shop.example.com${path}`));
  expect(await Promise.all(outcomes)).toEqual(["at-9100", "at-9100", "at-9100", "at-8080"]);
  await Promise.all(backends.map((backend) => backend.close()));
});

test("in an nginx class, a rule may name a Service's port by its targetPort", async ({ routes }) => {
  const paths = { "/number": "web:8080", "/name": "named:app" };
  await routes.serve([
    service("web"),
    service("named", { targetPort: "app" }),
    ingress("theirs", paths, nginx),
    ingress("ours", paths),
  ]);
  const urls = ["theirs.example.com/number", "theirs.example.com/name", "ours.example.com/number"];
  expect(await Promise.all(urls.map((url) => routes.outcome(url)))).toEqual(["web", "named", 503]);
});

test("a host that spec.tls does not list gets the Ingress's certificate, if that covers it", async ({ routes }) => {
  const names = ["*.a.test", "a.test", "theirs.test"];
  const [wide, renewed, narrow] = [names, names, ["*.b.test"]].map((all) => certificate(all));
  const tls = [
    { hosts: ["*.b.test"], secretName: "narrow" },
    { hosts: ["*.a.test"], secretName: "wide" },
  ];
  const objectsWith = (pair, className: string) => [
    service("web"),
    tlsSecret("wide", pair),
    tlsSecret("narrow", narrow),
    ingress("theirs", { "/": "web" }, { host: "theirs.test", namespace: "other" }),
    ingress("shop", { "/": "web" }, { hosts: ["a.test", "b.test", "theirs.test"], tls, className }),
  ];
  const served = async (host: string) => {
    const { serialNumber } = (await routes.get(`https://${host}/`, { rejectUnauthorized: false })).certificate;
    return (
      Object.entries({ wide, renewed, narrow }).find(([, { serial }]) => serial === serialNumber)?.[0] ?? "default"
    );
  };
  await routes.serve(objectsWith(wide, "caddy"));
  expect(await Promise.all(["a.test", "b.test", "theirs.test"].map(served))).toEqual(["wide", "default", "default"]);
  expect(await routes.status("a.test/")).toBe(200);

  const reloads = routes.reloads();
  // As the worker does. From now on a new key pair is tried at once, and so can replace a good one.
  await routes.installer.tls.loaded(() => {});
  await routes.serve(objectsWith(renewed, "nginx"));
  expect([await served("a.test"), await routes.status("a.test/"), routes.reloads()]).toEqual(["renewed", 308, reloads]);
});
