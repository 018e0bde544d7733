import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { parseFlags } from "../../../../infra/cli/migrate/flags.ts";
import { toYaml } from "../../../../infra/cli/output.ts";
import { ingress, ingressClass } from "../../../support/builders.ts";
import { bareCli, configMap, deployment, ingressNginx, yamlOf } from "../../../support/cli.ts";
import { migration, migrations, nginx, subjects, verdicts } from "../../../support/migrate.ts";

describe("each Ingress", () => {
  test("works as is, works with a difference, or needs a change", async () => {
    const result = await migration([
      nginx("plain"),
      nginx(
        "rewritten",
        { "rewrite-target": "/$1", "proxy-buffer-size": "8k" },
        { "/a/(.*)": { service: "web", pathType: "ImplementationSpecific" } },
      ),
      nginx("quiet", { "enable-access-log": "false" }),
      nginx("misspelt", { "rewrite-taget": "/" }),
      nginx("lookahead", { "use-regex": "true" }, { "/(?=a)": { service: "web", pathType: "ImplementationSpecific" } }),
    ]);
    expect(verdicts(result)).toEqual({
      plain: "same",
      rewritten: "same",
      quiet: "differs",
      misspelt: "change",
      lookahead: "change",
    });
    expect(result).toMatchObject({ totals: { same: 2, differs: 1, change: 2 }, lostGuards: 0 });
    expect(result.ingresses.find(({ ingress }) => ingress.endsWith("misspelt")).notes).toMatchObject([
      { message: expect.stringContaining("rewrite-target") },
    ]);
  });

  test("one from a cluster is judged even if its class and its class annotation have come to differ", async () => {
    const stored = nginx("a", {}, { "/": "web" }, { annotations: { "kubernetes.io/ingress.class": "old" } });
    stored.metadata.uid = "1";
    expect((await migration([...ingressNginx(), stored])).ingresses).toMatchObject([{ ingress: "default/a" }]);
  });

  test("a guard that cannot be honoured is counted once, until it is waived", async () => {
    const guarded = [
      nginx("a", { "server-snippet": "valid_referers none;" }),
      nginx("b", { "whitelist-source-range": "10.0.0.0/33" }),
    ];
    expect(await migration(guarded)).toMatchObject({ lostGuards: 2, totals: { change: 2 } });
    expect(await migration(guarded, { waivedAnnotations: "server-snippet" })).toMatchObject({
      lostGuards: 1,
      totals: { differs: 1 },
    });
  });

  test("annotations under the controller's own prefix are not passed over", async () => {
    const own = ingress(
      "a",
      { "/": "web" },
      { className: "nginx", annotations: { "example.com/auth-url": "http://auth/" } },
    );
    expect(await migration([...ingressNginx({}, ["--annotations-prefix", "example.com"]), own])).toMatchObject({
      lostGuards: 1,
    });
  });

  test("one with no class stays unserved unless the old controller served it", async () => {
    const classless = ingress(
      "a",
      { "/api": { service: "web", pathType: "ImplementationSpecific" } },
      { className: null },
    );
    const ignored = await migration([...ingressNginx(), classless]);
    expect(ignored).toMatchObject({ ingresses: [], values: { options: { classRequired: true } } });
    expect(verdicts(await migration([...ingressNginx({}, ["--watch-ingress-without-class"]), classless]))).toEqual({
      a: "same",
    });
    const byDefault = ingressClass("nginx", { controller: "k8s.io/ingress-nginx", isDefault: true });
    expect(verdicts(await migration([...ingressNginx(), byDefault, classless]))).toEqual({ a: "same" });
  });
});

describe("ingress-nginx's settings", () => {
  test("do not carry over a PROXY header that any address may send", async () => {
    const valuesFor = async (data) => {
      const { values, lostGuards } = await migration(ingressNginx({ "use-proxy-protocol": "true", ...data }));
      return [/proxyProtocolFrom:\s+(.*)/.exec(toYaml(values))[1], lostGuards];
    };
    const asked = "[] # Required: the load balancer's subnets";
    expect(await valuesFor({})).toEqual([asked, 0]);
    expect(await valuesFor({ "use-forwarded-headers": "true" })).toEqual([asked, 0]);
    expect(await valuesFor({ "proxy-real-ip-cidr": "10.9.0.0/16" })).toEqual(["- 10.9.0.0/16", 0]);
  });

  test("carry over the statuses of rate limits, and report a limit that is not by address", async () => {
    const limited = nginx("a", { "limit-rps": "5", "limit-connections": "9" });
    const statuses = { "limit-req-status-code": "429", "limit-conn-status-code": "430" };
    const byAddress = ingressNginx({ ...statuses, "limit-conn-zone-variable": "$binary_remote_addr" });
    expect(await migration([...byAddress, limited])).toMatchObject({
      lostGuards: 0,
      totals: { same: 1 },
      values: { options: { rateLimitStatus: 429, connectionLimitStatus: 430 } },
    });
    const byKey = ingressNginx({ "limit-conn-zone-variable": "$http_x_api_key" });
    expect((await migration([...byKey, limited])).lostGuards).toBe(1);
    expect((await migration([...byKey, nginx("a")])).lostGuards).toBe(0);
  });

  test("become values, with its implicit defaults", async () => {
    const data = {
      "global-auth-signin": "https://login.example.com/start",
      "global-auth-url": "http://auth.example.com/check",
      "whitelist-source-range": "10.0.0.0/8, 192.0.2.1",
      "denylist-source-range": "10.1.0.0/16",
      "block-cidrs": "10.2.0.0/16",
      "hsts-preload": "True",
      "proxy-body-size": " 50m ",
      "use-forwarded-headers": "true",
      "proxy-real-ip-cidr": "10.9.0.0/16",
      "worker-processes": "4",
      "enable-modsecurity": "false",
    };
    const flags = [
      "--ingress-class=public",
      "--watch-namespace",
      "shop",
      "--default-ssl-certificate=$(POD_NAMESPACE)/any",
      "--update-status-on-shutdown=false",
    ];
    const { values, needless, lostGuards, settings } = await migration(ingressNginx(data, flags));
    expect(values.options).toEqual({
      updateStatus: false,
      classNames: [],
      nginxClasses: ["public"],
      classRequired: true,
      watchNamespaces: ["shop"],
      globalAuth: { url: data["global-auth-url"], signin: data["global-auth-signin"] },
      allowlistSourceRange: ["10.0.0.0/8", "192.0.2.1"],
      denylistSourceRange: ["10.1.0.0/16"],
      blockCidrs: ["10.2.0.0/16"],
      clientBodyTimeout: "60s",
      hsts: true,
      hstsMaxAge: 31_536_000,
      hstsPreload: true,
      annotationDefaults: {
        "proxy-body-size": "50m",
        "proxy-connect-timeout": "5",
        "proxy-read-timeout": "60",
        "proxy-send-timeout": "60",
      },
      trustedProxies: ["10.9.0.0/16"],
      defaultCertificate: "ingress-nginx/any",
      accessLogs: true,
    });
    expect({ needless, lostGuards }).toEqual({ needless: ["enable-modsecurity", "worker-processes"], lostGuards: 0 });
    expect(settings.filter(({ verdict }) => verdict === "change")).toEqual([]);
  });

  test.for([
    ["enable-modsecurity", "true"],
    ["block-user-agents", "~*(bot"],
    ["block-referers", "~^(?!https)"],
    ["http-snippet", "deny 10.0.0.1;"],
    ["whitelist-source-range", "10.0.0.0/8,office"],
    ["block-cidrs", "all"],
    ["global-auth-url", "not a url"],
    ["global-auth-snippet", "proxy_method PUT;"],
  ])("%s: %s is a guard that is lost", async ([key, value]) => {
    const { settings } = await migration(ingressNginx({ "global-auth-url": "http://auth.example.com/", [key]: value }));
    expect(subjects(settings.filter(({ guard }) => guard))).toEqual([key]);
  });

  test("a ConfigMap that was not given may hold a guard", async () => {
    expect(await migration(ingressNginx().slice(0, 1))).toMatchObject({ lostGuards: 1 });
  });

  test("an unknown key, and status that would be emptied, are reported", async () => {
    const { settings } = await migration(ingressNginx({ "brand-new": "1", constructor: "x", "use-http2": "false" }));
    expect(subjects(settings)).toEqual(
      expect.arrayContaining(["brand-new", "constructor", "use-http2", "--update-status-on-shutdown"]),
    );
  });

  test("are found by their usual names when the Deployment is not given", async () => {
    const { values, streams } = await migration([
      configMap("shop", "nginx-config", { "nginx.conf": "events {}" }),
      configMap("ingress-nginx", "ingress-nginx-controller", { hsts: "false" }),
      configMap("ingress-nginx", "udp-services", { 53: "kube-system/dns:53" }),
    ]);
    expect(values.options.hsts).toBe(false);
    expect(streams).toEqual([{ protocol: "UDP", port: "53", service: "kube-system/dns:53" }]);
  });

  test("two installations keep their own Ingresses", async () => {
    const all = await migrations([
      ...ingressNginx(),
      ...ingressNginx({}, ["--controller-class=example.com/internal"], "internal"),
      ingressClass("nginx", { controller: "k8s.io/ingress-nginx" }),
      ingressClass("private", { controller: "example.com/internal" }),
      nginx("a"),
      nginx("b", {}, { "/": "web" }, { className: "private" }),
    ]);
    expect(all.map((it) => [it.values.options.nginxClasses, verdicts(it)])).toEqual([
      [["nginx"], { a: "same" }],
      [["private"], { b: "same" }],
    ]);
  });
});

test("caddyserver/ingress: its options carry over, its key is not printed, and its paths are compared", async () => {
  const specific = (path) => ({ [path]: { service: "web", pathType: "ImplementationSpecific" } });
  const result = await migration([
    deployment("caddy", "mycaddy", "caddy/ingress:v0.2.1", ["-config-map=settings", "-class-name=edge", "-verbose"], 1),
    configMap("caddy", "settings", {
      EMAIL: "a@example.com",
      acmeCA: "",
      onDemandTLS: "true",
      metrics: "false",
      acmeEABKeyId: "id",
      acmeEABMacKey: "hush",
    }),
    ingress(
      "classless",
      { "/": "web" },
      { className: null, annotations: { "caddy.ingress.kubernetes.io/disable-ssl-redirect": "true" } },
    ),
    ingress("tail", specific("/a/*"), { className: "edge" }),
    ingress("middle", specific("/*/a"), { className: "edge" }),
    ingress("narrow", specific("/a"), { className: "edge" }),
  ]);
  expect(result.values).toEqual({
    options: {
      updateStatus: false,
      classNames: ["edge"],
      trailingWildcards: true,
      email: "a@example.com",
      onDemandTLS: true,
      acmeEABKeyId: "id",
      acmeImportFrom: "caddy",
      debug: true,
    },
    replicaCount: 1,
    service: { type: "ClusterIP" },
  });
  expect(verdicts(result)).toEqual({ classless: "same", tail: "same", middle: "change", narrow: "differs" });
  expect(JSON.stringify(result)).not.toContain("hush");
  expect(subjects(result.settings)).toContain("acmeEABMacKey");
});

test("flags in every form", () => {
  expect(Object.fromEntries(parseFlags(["/bin", "--a=1=2", "-b", "2", "--c", "--d=", "--e f"]))).toEqual({
    a: "1=2",
    b: "2",
    c: "true",
    d: "",
    e: "f",
  });
});

test("the command reports totals and TCP services, and fails only on a lost guard", async () => {
  const old = [
    ...ingressNginx({}, ["--tcp-services-configmap=ingress-nginx/tcp"]),
    configMap("ingress-nginx", "tcp", { 5432: "db/postgres:5432" }),
    ingress("other", { "/": "web" }, { className: "alb" }),
  ];
  const [safe, unsafe] = [
    yamlOf(...old, nginx("shop")),
    yamlOf(...old, nginx("shop", { "server-snippet": "valid_referers none;" })),
  ];
  const [report, strict, failed, values, empty] = await Promise.all([
    bareCli(["migrate", "-"], { input: safe }),
    bareCli(["migrate", "-", "--strict"], { input: safe }),
    bareCli(["migrate", "-"], { input: unsafe }),
    bareCli(["migrate", "-", "--values"], { input: unsafe }),
    bareCli(["migrate", "-"]),
  ]);
  expect(report.stdout).toMatch(
    /default\/other: class "alb".*default\/shop: works as is.*TCP +5432 +db\/postgres:5432.*nginxClasses.*1 Ingress: 1 as is/s,
  );
  expect(failed.stdout).toMatch(/shop: needs a change\n +GUARD +\S+server-snippet.*1 guard cannot be carried over/s);
  expect(parse(values.stdout).options.nginxClasses).toEqual(["nginx"]);
  expect(values.stderr).toContain("server-snippet");
  expect([report, strict, failed, values, empty].map(({ code }) => code)).toEqual([0, 1, 1, 1, 2]);
});
