// The keys of ingress-nginx's ConfigMap that belong to no feature of ours.
import { expect, test } from "vitest";
import { ingressNginx } from "../../../support/cli.ts";
import { guards, ingressNginxWith, migration, nginx } from "../../../support/migrate.ts";

/** What the report makes of the first key. */
async function outcomeOf(data) {
  const [key] = Object.keys(data);
  const { settings, needless } = await migration(ingressNginx(data));
  const notes = settings
    .filter(({ subject }) => subject === key)
    .map(({ guard, verdict }) => (guard ? "guard" : verdict));
  return notes.join() || (needless.includes(key) ? "needless" : "carried");
}

test.for([
  ["use-http2", "True", "false"],
  ["http-redirect-code", "308", "301"],
  ["ssl-reject-handshake", "false", "true"],
  ["ignore-invalid-headers", "true", "false"],
  ["no-auth-locations", "/.well-known/acme-challenge", "/.well-known/acme-challenge, /ping"],
  ["access-log-path", "/dev/stdout", "/logs/access.log"],
  ["proxy-next-upstream", "error timeout", "error http_502"],
])("%s: %s needs nothing, and %s is reported", async ([key, alike, unlike]) => {
  expect(await outcomeOf({ [key]: alike })).toBe("needless");
  expect(await outcomeOf({ [key]: unlike })).toMatch(/^(differs|change)$/);
});

const forwarded = { "use-forwarded-headers": "true", "proxy-real-ip-cidr": "10.0.0.0/24" };

test.for([
  [{ "compute-full-forwarded-for": "true" }, "needless"],
  [{ "compute-full-forwarded-for": "true", ...forwarded }, "differs"],
  [{ "forwarded-for-header": "CF-Connecting-IP", ...forwarded }, "differs"],
  [{ "forwarded-for-header": "X-Edge-Client", ...forwarded }, "guard"],
  [{ "enable-modsecurity": "true", "modsecurity-snippet": "SecRuleEngine DetectionOnly" }, "needless"],
  [{ "enable-modsecurity": "true", "modsecurity-snippet": "# SecRuleEngine Off\nSecRuleEngine On" }, "guard"],
  [{ "enable-owasp-modsecurity-crs": "true" }, "needless"],
  [{ plugins: "bouncer" }, "guard"],
  [{ "bind-address": "0.0.0.0" }, "needless"],
  [{ "enable-ocsp": "true" }, "carried"],
  [{ "main-snippet": "env REGION;" }, "needless"],
  [{ "main-snippet": "load_module /m/tracer.so;" }, "differs"],
  [{ "main-snippet": "load_module /m/ngx_waf.so;" }, "guard"],
  [{ "http-snippet": "server { listen 2443; return 308 https://$host; } map $a $b { default 0; }" }, "needless"],
  [{ "http-snippet": "server { listen 443 ssl; server_name a.test; deny all; }" }, "guard"],
  [{ "http-snippet": "limit_req_zone $host zone=z:1m rate=1r/s; limit_req zone=z;" }, "guard"],
  [{ "server-snippet": "location = /ping { access_log off; return 200 ok; }" }, "change"],
  [{ "server-snippet": "location /metrics { deny all; }" }, "guard"],
  [{ "server-snippet": "if ($a) {" }, "guard"],
  [{ "location-snippet": "add_header X-Country $geoip2_country_code;" }, "guard"],
  [{ "location-snippet": "# nothing yet" }, "needless"],
])("%j is %s", async ([data, outcome]) => {
  expect(await outcomeOf(data)).toBe(outcome);
});

test("the header edits of the controller's snippets become options", async () => {
  const { printed, lostGuards } = await migration(
    ingressNginx({
      "hide-headers": "X-Runtime",
      "http-snippet": 'more_set_headers "X-Frame-Options: DENY"; proxy_set_header X-Unused 1;',
      "server-snippet": "more_clear_headers X-Debug; proxy_hide_header X-Powered-By;",
      "location-snippet":
        'add_header Referrer-Policy no-referrer always; proxy_set_header X-Id $req_id; proxy_set_header X-User "";',
    }),
  );
  expect(printed.options).toMatchObject({
    responseHeaders: { set: { "X-Frame-Options": "DENY", "Referrer-Policy": "no-referrer" }, remove: ["X-Debug"] },
    hideHeaders: ["X-Runtime", "X-Powered-By"],
  });
  expect([printed.options.requestHeaders, lostGuards]).toEqual([{ set: { "X-Id": "$req_id" }, remove: ["X-User"] }, 0]);
});

test("a value that is not valid never lets more in", async () => {
  const data = {
    "ssl-redirect": "yes",
    hsts: "on",
    "proxy-body-size": "8 MB",
    "whitelist-source-range": "10.0.0.0/8, office",
  };
  const { options } = (await migration(ingressNginx(data))).printed;
  expect(options).toMatchObject({
    hsts: true,
    annotationDefaults: { "proxy-body-size": "1m" },
    allowlistSourceRange: ["10.0.0.0/8"],
  });
  expect(options.sslRedirect).toBeUndefined();
  const none = await migration(ingressNginx({ "whitelist-source-range": "office" }));
  expect([none.printed.options.allowlistSourceRange, none.lostGuards]).toEqual([["0.0.0.0/32"], 1]);
});

test("a client's chain of certificates stays as short as ingress-nginx had it by default", async () => {
  const { annotationDefaults } = (await migration([nginx("a", { "auth-tls-secret": "ca" })])).printed.options;
  expect(annotationDefaults["auth-tls-verify-depth"]).toBe("1");
});

test("host ports stay off where nginx listened on one of the node's addresses", async () => {
  const result = await migration(
    ingressNginxWith({ data: { "bind-address": "10.0.0.5" }, pod: { hostNetwork: true } }),
  );
  expect([result.printed.hostPort, guards(result)]).toEqual([undefined, ["bind-address"]]);
});

test("the default backend takes unknown requests, and renders custom errors", async () => {
  const flags = ["--default-backend-service=ingress-nginx/pages"];
  const { options } = (await migration(ingressNginx({ "custom-http-errors": "404,503" }, flags))).printed;
  expect(options).toMatchObject({
    defaultBackend: "ingress-nginx/pages",
    annotationDefaults: { "default-backend": "ingress-nginx/pages" },
  });
  expect(await outcomeOf({ "custom-http-errors": "404" })).toContain("differs");
});

test.for([
  ["1.12.8", undefined],
  ["1.13.0", ["10.0.0.0/24"]],
])("beside the PROXY protocol, X-Forwarded-For is believed only if release %s did", async ([release, trusted]) => {
  const container = { image: `registry.k8s.io/ingress-nginx/controller:v${release}` };
  const { printed } = await migration(
    ingressNginxWith({ data: { ...forwarded, "use-proxy-protocol": "true" }, container }),
  );
  expect([printed.options.proxyProtocolFrom, printed.options.trustedProxies]).toEqual([["10.0.0.0/24"], trusted]);
});
