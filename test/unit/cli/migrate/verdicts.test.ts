import fc from "fast-check";
import { expect, test } from "vitest";
import { review } from "../../../../infra/cli/manifests/offline.ts";
import { annotationTable, NGINX, nameOf } from "../../../../shared/translate/ingress/annotations/table.ts";
import { service } from "../../../support/builders.ts";
import { configMap, ingressNginx, yamlOf } from "../../../support/cli.ts";
import { migration, nginx, subjects } from "../../../support/migrate.ts";

const notesOn = async (annotations, overrides?) =>
  (await migration([nginx("a", annotations, undefined, { tls: "a" })], overrides)).ingresses[0].notes;
const basic = { "auth-type": "basic", "auth-secret": "users" };
const inCluster = { "auth-url": "https://auth.default.svc.cluster.local/" };
const overTls = { "backend-protocol": "HTTPS", "proxy-ssl-verify": "on" };

/** An annotation, a value for which it works as before, one for which it does not, and what else the Ingress has. */
test.for([
  ["proxy-read-timeout", "3600", "5"],
  ["enable-access-log", "true", "false"],
  ["auth-url", "http://auth.example.net/", "https://auth.example.net/"],
  ["auth-method", "HEAD", "POST", inCluster],
  ["auth-always-set-cookie", "true", "false", inCluster],
  ["satisfy", "all", "any", { ...basic, "denylist-source-range": "10.0.0.1" }],
  ["affinity-mode", "persistent", "balanced", { affinity: "cookie" }],
  ["affinity-canary-behavior", "legacy", "sticky"],
  ["proxy-ssl-server-name", "on", "off", overTls],
  ["ssl-passthrough", "false", "true", { "backend-protocol": "HTTPS" }],
])("%s: %s is no difference, and %s is", async ([name, alike, unlike, others]) => {
  expect(await notesOn({ ...others, [name]: alike })).toEqual([]);
  expect(await notesOn({ ...others, [name]: unlike })).toMatchObject([{ subject: NGINX + name, verdict: "differs" }]);
});

test("a limit that the value does not run into is not reported", async () => {
  const annotations = {
    ...basic,
    "proxy-body-size": "64m",
    "use-regex": "true",
    "server-alias": "b.example.com",
    "auth-tls-secret": "ca",
    "auth-tls-verify-depth": "2",
    satisfy: "any",
    "proxy-ssl-protocols": "TLSv1.2 TLSv1.3",
    // It had no effect before either.
    "session-cookie-name": "id",
  };
  expect(await notesOn(annotations)).toEqual([]);
});

test("a row that differs for every value is a decision, and not an oversight", () => {
  const always = [...annotationTable].filter(([, { support, when }]) => support === "differs" && !when);
  expect(always.map(([key]) => nameOf(key)).sort()).toEqual(["custom-http-errors", "ssl-passthrough"]);
});

test.for([
  [{ "limit-rps": "many" }, true],
  [{ "limit-rate": "100" }, true],
  [{ "proxy-ssl-protocols": "TLSv1.3" }, true],
  [{ "ssl-ciphers": "ECDHE-RSA-AES256-GCM-SHA384" }, true],
  [{ "configuration-snippet": "access_by_lua_block { check() }" }, true],
  [{ "mirror-target": "https://copy.example.com/" }, false],
])("whether doing without %j loses a protection", async ([annotations, guard]) => {
  expect(await notesOn(annotations)).toMatchObject([{ verdict: "change", guard }]);
  const waived = await notesOn(annotations, { waivedAnnotations: Object.keys(annotations).join() });
  expect(waived).toMatchObject([{ verdict: "differs", guard: false }]);
});

test("an Ingress needs a change exactly where `check` finds an error, and differs where it says so", async () => {
  const names = [...annotationTable.keys()].filter((key) => key.startsWith(NGINX)).map(nameOf);
  const values = [
    "true",
    "false",
    "1",
    "0",
    "HTTPS",
    "POST",
    "web",
    "/a",
    "10.0.0.0/8",
    "https://a.test/",
    "deny all;",
    "?",
    "",
  ];
  const annotations = fc.oneof(
    fc.dictionary(fc.constantFrom(...names, "rewrite-taget"), fc.constantFrom(...values), { maxKeys: 3 }),
    fc.constantFrom({ "ssl-passthrough": "true", "backend-protocol": "HTTPS" }, { ...inCluster, "auth-method": "PUT" }),
  );
  const one = fc.record({
    annotations,
    host: fc.constantFrom("a.test", "b.test", "c.test", "d.test"),
    path: fc.constantFrom("/", "/x", "/y", "/z/*", "/(a|b)", "/(?<=a)"),
    target: fc.constantFrom("web", "web", "web:81", "absent"),
  });
  const seen = new Set();
  const property = fc.asyncProperty(
    fc.array(one, { minLength: 1, maxLength: 5 }),
    fc.boolean(),
    async (specs, whole) => {
      const objects = specs.map(({ annotations, host, path, target }, index) =>
        nginx(
          `i${index}`,
          annotations,
          { [path]: { service: target.split(":")[0], port: target.split(":")[1], pathType: "ImplementationSpecific" } },
          { host },
        ),
      );
      if (whole) objects.push(service("web"), configMap("default", "web", { "X-A": "b" }));
      const { ingresses, printed } = await migration(objects);
      const option = Object.entries(printed.options).map(
        ([name, it]) => `${name}=${typeof it === "string" ? it : JSON.stringify(it)}`,
      );
      const { findings } = review([{ file: "a.yaml", text: yamlOf(...objects) }], { namespace: "default", option });
      for (const { ingress, verdict, notes } of ingresses) {
        const own = findings.filter(({ object }) => object === `Ingress ${ingress}`);
        expect(verdict === "change").toBe(own.some(({ severity }) => severity === "error"));
        for (const { reason, message } of own) {
          if (reason === "AnnotationDiffers") expect(subjects(notes)).toContain(/"(.+?)"/.exec(message)[1]);
          if (reason === "RoutesClosed" && verdict === "change") expect(notes.some(({ guard }) => guard)).toBe(true);
        }
        seen.add(verdict);
      }
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 150 });
  expect(seen.size).toBe(3);
});

test("an annotation that ingress-nginx never had needs no change, unless it looks like a slip", async () => {
  expect(await notesOn({ "enable-websocket": "true", "set-real-ip-from": "10.0.0.0/8" })).toEqual([]);
  expect(await notesOn({ "rewrite-taget": "/" })).toMatchObject([{ verdict: "change", guard: false }]);
  expect(await notesOn({ "ip-whitelist": "10.0.0.1" })).toMatchObject([{ verdict: "change", guard: true }]);
});

test.for([
  ["v1.12.1", { "allow-cross-namespace-resources": "true" }, ["ops/users"]],
  ["v1.12.1", {}, undefined],
  ["v1.11.5", {}, ["ops/users"]],
  ["v1.11.5", { "allow-cross-namespace-resources": "false" }, undefined],
])("%s with %j shares the Secrets %j", async ([tag, keys, shared]) => {
  const controller = JSON.parse(JSON.stringify(ingressNginx(keys)).replace("mirror:1", `mirror:${tag}`));
  const { values, ingresses } = await migration([...controller, nginx("a", { ...basic, "auth-secret": "ops/users" })]);
  expect(values.options.sharedSecrets).toEqual(shared);
  expect(ingresses).toMatchObject([{ verdict: shared ? "same" : "change" }]);
});
