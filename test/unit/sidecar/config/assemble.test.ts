import { readFileSync } from "node:fs";
import { parseDocument } from "../../../../infra/sidecar/config/assemble.ts";
import { parseFlags } from "../../../../infra/sidecar/flags.ts";
import { renewLinks } from "../../../../infra/sidecar/pods/expiring-links.ts";
import { PodTable } from "../../../../infra/sidecar/pods/pod-table.ts";
import { ABSENT } from "../../../../infra/sidecar/secrets/secret.ts";
import { decodeReport, encodeReport } from "../../../../shared/protocol/report.ts";
import {
  expect,
  freePort,
  secret,
  slice,
  startBackend,
  temporaryDirectory,
  test,
  tlsSecret,
} from "../../../support/index.ts";
import { assembleTables, layoutFor } from "../../../support/installer.ts";
import { HASHES, PASSWORD } from "../../../support/passwords.ts";

const fixture = (name) => readFileSync(new URL(`../../fixtures/formats/${name}`, import.meta.url), "utf8");
const layoutOf = (...args) => parseFlags(["--namespace=forecaddie", "--pod-name=pod", ...args]).layout;

async function assembled(
  json,
  layout = layoutOf(`--run-dir=${temporaryDirectory()}`),
  byName = {},
  version = "2.11.2",
) {
  return assembleTables(parseDocument(json), layout, version, ({ name }) => byName[name] ?? ABSENT);
}

/** Loads a stored document into Caddy, with one pod behind the Service `web`. */
async function serve(json, { caddy, onTestFinished }) {
  const layout = await layoutFor(caddy);
  const pod = await startBackend({ service: "web", address: "127.0.0.1", port: await freePort() });
  onTestFinished(pod.close);
  const pods = new PodTable(layout.runDirectory);
  pods.view.putSlice(slice("web", [pod]));
  await pods.watched("slices", undefined, { type: "synced" });
  await pods.add(parseDocument(json).backends);
  const renewal = setInterval(() => renewLinks(layout.runDirectory, Date.now()), 100);
  onTestFinished(() => clearInterval(renewal));

  const secrets = {
    shop: tlsSecret("shop", "shop.example.com"),
    staff: secret("staff", { auth: `ann:${HASHES.bcrypt}` }),
  };
  await caddy.load((await assembled(json, layout, secrets, caddy.version)).config);
}

test("a document of format 1 still serves, an IPv6 Service's pods included", async ({ caddy, onTestFinished }) => {
  await serve(fixture("config-1.json"), { caddy, onTestFinished });
  await expect(caddy.get("https://shop.example.com/")).toBeServedBy("web");
  await expect(caddy.get("staff.example.com/")).toAnswer(401);
  await expect(caddy.get("staff.example.com/", { auth: `ann:${PASSWORD}` })).toBeServedBy("web");
});

const proxy = (fields) => ({ handler: "reverse_proxy", upstreams: [{ dial: "tcp/10.0.0.1:80" }], ...fields });
const inRoute = (route) => (config) => config.apps.http.servers.ingress.routes.push(route);
const handling = (handler) => inRoute({ handle: [handler] });
const FILES = { handle: [{ handler: "file_server" }] };

const FORBIDDEN = {
  "an admin endpoint": (config) => Object.assign(config, { admin: { listen: ":2019" } }),
  "another app": (config) => Object.assign(config.apps, { pki: {} }),
  "another server": (config) => Object.assign(config.apps.http.servers, { other: {} }),
  "connection policies": (config) => Object.assign(config.apps.http.servers.ingress, { tls_connection_policies: [] }),
  "a file server in a named route": (config) =>
    Object.assign(config.apps.http.servers.ingress.named_routes, { x: FILES }),
  "a file server in a subroute's errors": handling({ handler: "subroute", errors: { routes: [FILES] } }),
  "a file server for a response": handling(proxy({ handle_response: [{ routes: [FILES] }] })),
  "a file server for an intercepted answer": handling({ handler: "intercept", handle_response: [{ routes: [FILES] }] }),
  "a span that is named after a file": handling({ handler: "tracing", span: "{file./etc/passwd}" }),
  "a field in another letter case": inRoute({ Handle: FILES.handle }),
  "an expression": inRoute({ match: [{ not: [{ expression: "true" }] }] }),
  "a unix socket": handling(proxy({ upstreams: [{ dial: "unix//run/forecaddie/admin.sock" }] })),
  "an upstream that a placeholder could turn into one": handling(
    proxy({ upstreams: [{ dial: "{http.request.header.To}" }] }),
  ),
  "SRV upstreams": handling(proxy({ dynamic_upstreams: { source: "srv" } })),
  FastCGI: handling(proxy({ transport: { protocol: "fastcgi" } })),
  "a key file of its own choice": handling(
    proxy({ transport: { protocol: "http", tls: { client_certificate_key_file: "/x" } } }),
  ),
  "a backend that names a path": (_, document) => Object.assign(document.backends, { "../x:80": "default/web:" }),
};

test.for(Object.entries(FORBIDDEN))("a config with %s is refused", async ([, edit]) => {
  const document = JSON.parse(fixture("config-1.json"));
  edit(document.caddy, document);
  await expect(assembled(JSON.stringify(document))).rejects.toThrow("which the sidecar does not allow");
});

test("a Secret's content goes into certificate and authentication fields alone", async () => {
  const secrets = {
    shop: tlsSecret("shop", "shop.example.com"),
    staff: secret("staff", { auth: `ann:${HASHES.bcrypt}`, other: "hush" }),
  };
  const holders = new Set();
  JSON.stringify((await assembled(fixture("config-1.json"), undefined, secrets)).config, (field, value) => {
    if (typeof value === "string" && /PRIVATE KEY|\$2y\$|hush/.test(value)) holders.add(field);
    return value;
  });
  expect(holders).toEqual(new Set(["key", "password"]));
});

test("a report of version 1 still reads, and goes stale", () => {
  const lease = JSON.parse(fixture("report-1.json"));
  const report = { digest: "aa", error: "Config bb was refused", refusedDigest: "bb", probe: "ping", formats: [1] };
  const now = new Date(lease.spec.renewTime);
  expect(decodeReport(lease, now)).toMatchObject({ ...report, pod: "forecaddie-0", stale: false });
  expect(decodeReport(lease, new Date(now.getTime() + 3600_000)).stale).toBe(true);
  expect(decodeReport(encodeReport({ namespace: "n", name: "p" }, report, now), now)).toMatchObject(report);
  expect(decodeReport({ metadata: { name: "p" } }, now).error).toContain("cannot be read");
});

test("a bad flag is named", () => {
  expect(() => layoutOf("--http-address=8080")).toThrow('--http-address "8080" is not HOST:PORT');
  expect(() => parseFlags([])).toThrow("--namespace and --pod-name are required");
  expect(layoutOf("--http-address=[::1]:80").http).toEqual({ host: "::1", port: 80 });
});

test("underscoreHeaders is refused on the releases of Caddy that cannot let such headers through", async () => {
  const naming = (...underscoreHeaders) =>
    JSON.stringify({ ...JSON.parse(fixture("config-1.json")), underscoreHeaders });
  await expect(assembled(naming("api_key"), undefined, {}, "2.11.3")).rejects.toThrow("Caddy is 2.11.3 or 2.11.4");
  expect(await assembled(naming("x.trace"), undefined, {}, "2.11.3")).toHaveProperty("config");
});
