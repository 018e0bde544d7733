import { globSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { closes } from "../../../../../shared/model/verdict.ts";
import { annotationTable, NGINX, nameOf } from "../../../../../shared/translate/ingress/annotations/table.ts";
import { InvalidValue } from "../../../../../shared/translate/ingress/annotations/values.ts";
import { service } from "../../../../support/builders.ts";
import { modelOf, optionsOf, withNginx } from "../../../../support/routes.ts";

const assess = (annotations) => modelOf([withNginx("shop", annotations)]).model.verdicts[0].findings;
const warningsFor = (annotations) => modelOf([service("web"), withNginx("shop", annotations)]).warnings("shop");

test("every supported annotation is in a scenario that sends requests through Caddy", () => {
  const sources = globSync("test/scenario/{annotations,guards,routing}/*.ts").filter(
    (file) => !file.includes("awkward"),
  );
  const text = sources.map((file) => readFileSync(file, "utf8")).join();
  const supported = [...annotationTable].filter(([, { parse }]) => parse).map(([key]) => nameOf(key));
  expect(supported.filter((name) => !new RegExp(`[" /]${name}"?:`).test(text))).toEqual([]);
});

test.for([
  ["rewrite-taget", `${NGINX}rewrite-target`, false],
  ["Auth-URL", `${NGINX}auth-url`, true],
  ["whitelist_source_range", `${NGINX}whitelist-source-range`, true],
  ["ngnix.ingress.kubernetes.io/auth-secret", `${NGINX}auth-secret`, true],
  ["caddy.ingress.kubernetes.io/auth-url", `${NGINX}auth-url`, true],
  ["caddy.ingress.kubernetes.io/rewrite-too", "caddy.ingress.kubernetes.io/rewrite-to", false],
  ["cors-allow-origins", `${NGINX}cors-allow-origin`, false],
  ["forecaddie.io/waiver", "forecaddie.io/waive", false],
])("%s is a misspelling of %s", ([key, nearest, guard]) => {
  const [finding] = assess({ [key]: "x" });
  expect(finding).toMatchObject({ outcome: "unknown", guard, message: expect.stringContaining(`"${nearest}"`) });
});

test("tuning, other tools' annotations and values that ask for nothing raise no Warning", () => {
  const annotations = {
    "proxy-buffer-size": "128k",
    "proxy-buffering": "on",
    "enable-modsecurity": "false",
    "configuration-snippet": "",
    "ssl-redirect": " TRUE\r\n",
    "ingress.kubernetes.io/ssl-redirect": "true",
    "kubernetes.io/ingress.class": "caddy",
    "cert-manager.io/cluster-issuer": "letsencrypt",
    "external-dns.alpha.kubernetes.io/ttl": "60",
    "forecaddie.io/dns": "false",
  };
  expect(warningsFor(annotations)).toEqual([]);
});

test.for([
  [{ "limit-rate": "5" }, /limit-rate" is not supported.*cannot slow/],
  [{ "proxy-body-size": "8 megs" }, /"8 megs" is not a size/],
  [{ "cors-allow-origin": "https://a.test" }, /has no effect.*enable-cors/],
  [{ "permanent-redirect": "https://a.test/$geoip_city" }, /\$geoip_city is not supported/],
  [{ "auth-url": "https://ann:sesame@auth.test/" }, /^(?!.*sesame).*no user name.*503/],
  [{ "auth-url": "http://169.254.1.1/" }, /link-local/],
  [{ "auth-type": "digest", "auth-secret": "users" }, /auth-type.*503/],
  [{ "auth-type": "basic", "auth-secret": "other/users" }, /own namespace.*503/],
  [{ "denylist-source-range": "" }, /empty.*503/],
  [{ "denylist-source-range": "10.0.0.1,".repeat(8000) }, /limit of 65536 characters.*503/],
  [{ canary: "false", "auth-tls-secret": "ca", "auth-tls-match-cn": "(a{60}){60}" }, /RE2.*503/],
])("%j gives one Warning", ([annotations, message]) => {
  expect(warningsFor(annotations)).toEqual([expect.stringMatching(message)]);
});

test.for([
  ['more_set_headers "X-Frame-Options: deny; always";\n# deny all;\nproxy_set_header Upgrade $http_upgrade;', false],
  ["add_header A b; deny all;", true],
  ["add_header A b#c; deny all;", true],
  ['add_header A b"; deny all; add_header C d";', true],
  ["if ($http_x != 1) { return 403; }", true],
  ['proxy_set_header X-User "";', true],
  ["rewrite ^/admin /gone;", true],
])("whether the snippet %j closes its routes until the chart is upgraded", ([snippet, guard]) => {
  const { model } = modelOf([withNginx("shop", { "configuration-snippet": snippet })], { configFormats: [1] });
  expect(model.verdicts[0].findings).toMatchObject([{ outcome: "unsupported" }]);
  expect(model.verdicts[0].findings.some(closes)).toBe(guard);
});

test.for([
  [{ annotationDefaults: { "proxy-body-sise": "1m" } }, "proxy-body-size"],
  [{ annotationDefaults: { canary: true } }, "cannot have a default"],
  [{ annotationDefaults: { "auth-type": "basic" } }, "needs auth-secret"],
  [{ globalAuth: { signin: "https://login.test" } }, "url is missing"],
  [{ allowlistSourceRange: ["10.0.0/8"] }, "neither an IP address"],
])("the options %j are an error", ([values, message]) => {
  expect(() => optionsOf(values)).toThrow(message);
});

test("a parser refuses what it cannot read, and fails in no other way", () => {
  const parsers = [...annotationTable.values()].flatMap(({ parse }) => parse ?? []);
  const piece = fc.oneof(
    fc.string({ unit: "binary", maxLength: 4 }),
    fc.constantFrom(..."$/:?.%{}[]1", "https://", "$host", "::", "\udc00"),
  );
  const property = fc.property(fc.array(piece, { minLength: 1, maxLength: 8 }), (pieces) => {
    for (const parse of parsers) {
      try {
        parse(pieces.join(""));
      } catch (error) {
        if (!(error instanceof InvalidValue)) throw error;
      }
    }
  });
  expect(fc.check(property, { seed: 8, numRuns: 300 })).toMatchObject({ failed: false });
});
