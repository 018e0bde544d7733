import fc from "fast-check";
import { expect, test } from "vitest";
import { explain } from "../../../../../shared/inspect/reasons.ts";
import { filterOf } from "../../../../../shared/model/filters.ts";
import { annotationTable, nameOf } from "../../../../../shared/translate/ingress/annotations/table.ts";
import { ingress, service } from "../../../../support/builders.ts";
import { modelOf, specific, withNginx } from "../../../../support/routes.ts";

const SAMPLES = [
  ...["true", "false", "any", "all", "on", "off", "optional", "basic", "auth-map", "cookie", "persistent", "legacy"],
  ...["0", "1", "301", "404, 503", "POST", "HTTPS", "Strict", "users", "/in", "a.test b.test", "X-User, X-Groups"],
  ...["10.0.0.0/8, 192.0.2.1", "https://a.test, https://b.test", "https://login.test/", "X-A: 1", "return 403;"],
  "ewma",
];
const ITEMS = ["10.0.0.0/8", "192.0.2.1/32", "https://a.test", "https://b.test", "X-User", "GET", "POST", "other"];

/** Beside these, every annotation has an effect. */
const COMPANIONS = {
  "allowlist-source-range": "10.0.0.0/8",
  "auth-type": "basic",
  "auth-secret": "users",
  "auth-url": "https://login.test/",
  "auth-tls-secret": "ca",
  "enable-cors": "true",
  "backend-protocol": "HTTPS",
  "proxy-ssl-secret": "backend",
  affinity: "cookie",
  "default-backend": "web",
  "use-regex": "true",
};

/** Defaults as wide as can be, which an annotation that is left out would fall back to. */
const WIDE = { sslRedirect: false, annotationDefaults: { satisfy: "any", "enable-global-auth": "false" } };

const EVERYTHING = "the request falls to the open route";

/** All that a client may do on `/admin/7`, or that may be done to it. */
function exposure(annotations, options) {
  const { model } = modelOf(
    [
      service("web"),
      ingress("open", { "/": "web" }, { host: "shop.test" }),
      withNginx("shop", annotations, { "/admin/[0-9]": specific("web") }, { host: "shop.test", tls: "shop" }),
    ],
    options,
  );
  const { source, closed, filters } = explain(model, new URL("https://shop.test/admin/7")).winner;
  if (closed) return [];
  if (source.object.name === "open") return [EVERYTHING];
  const { allow, deny, orAuthenticated } = filterOf(filters, "addresses") ?? {};
  const { password, service: externalAuth } = filterOf(filters, "authentication") ?? {};
  const [client, cors, cookie] = ["clientCertificate", "cors", "cookieAffinity"].map((type) => filterOf(filters, type));
  const tls = filterOf(filters, "transport")?.tls;
  const among = (what: string, list) =>
    ITEMS.filter((item) => list?.includes(item) ?? true).map((it) => `${what} ${it}`);
  return [
    ...among("address", allow).filter((address) => !among("address", deny ?? []).includes(address)),
    ...among("forged header", undefined).filter(
      (it) => !among("forged header", externalAuth?.responseHeaders ?? []).includes(it),
    ),
    ...among("proxy", filterOf(filters, "trustProxies")?.ranges ?? []),
    ...(cors
      ? [...among("origin", cors.origins), ...among("method", cors.methods), ...among("header", cors.headers)]
      : []),
    ...[1, 2].filter((length) => length <= (client?.depth ?? Infinity)).map((length) => `chain of ${length}`),
    cors?.credentials && "credentials across origins",
    orAuthenticated && "one guard is enough",
    !password && "no password",
    !externalAuth && "no session",
    !externalAuth?.caSecret && "any authority vouches for auth-url",
    (!client || client.optional) && "no certificate",
    !client?.subjectPattern && "any subject",
    !filterOf(filters, "httpsRedirect") && "plain HTTP",
    tls?.verify === false && "unverified backend",
    tls?.verify && !tls.secret && "any authority vouches for the backend",
    cookie && !cookie.secure && "cookie in the clear",
  ].filter(Boolean);
}

function accepts({ parse }, text: string) {
  try {
    parse(text);
    return true;
  } catch {
    return false;
  }
}

const junk = fc.constantFrom("c.example.com:8443", "10.0.0.0/33", "é", "{", "a\u0000b", "(?=x)", "https://", "$nope");

test.for([...annotationTable].filter(([, { parse }]) => parse))(
  "%s lets no more in with an invalid part",
  ([key, row]) => {
    const valid = SAMPLES.filter((text) => accepts(row, text));
    expect(valid, "a sample that is valid").not.toEqual([]);
    const { [nameOf(key)]: _, ...companions } = COMPANIONS;
    const verifying = key.includes("verify") ? {} : { "proxy-ssl-verify": "on" };
    const known = new Map();
    const exposureWith = (text: string, options) => {
      const id = JSON.stringify([text, options]);
      if (!known.has(id)) known.set(id, exposure({ ...companions, ...verifying, [key]: text }, options));
      return known.get(id);
    };
    const property = fc.property(
      fc.constantFrom(...valid),
      junk,
      fc.constantFrom("V, J", "J,V", "V J", "VJ", "V, * J"),
      fc.constantFrom({}, WIDE),
      (value, part, form, options) => {
        const spoilt = form.replace(/[VJ]/g, (letter) => (letter === "V" ? value : part));
        if (accepts(row, spoilt)) return;
        const [meant, got] = [value, spoilt].map((text) => exposureWith(text, options));
        expect(
          got.filter((fact) => !meant.includes(fact) && !meant.includes(EVERYTHING)),
          spoilt,
        ).toEqual([]);
      },
    );
    fc.assert(property, { seed: 13, numRuns: 40 });
  },
);

test("the rest of a list stays in force, and the Warning says so", () => {
  const annotations = { "enable-cors": "true", "cors-allow-origin": "c.example.com:8443, https://a.example.com" };
  const { model, warnings } = modelOf([
    service("web"),
    withNginx("shop", { ...annotations, "server-alias": "a.test, b_c" }),
  ]);
  expect(model.hosts.map(({ host }) => host)).toEqual(["a.test", "shop.example.com"]);
  expect(filterOf(model.hosts[1].routes[0].filters, "cors").origins).toEqual(["https://a.example.com"]);
  expect(warnings("shop")).toEqual([
    expect.stringMatching(/"c.example.com:8443" is not an origin.* Only the list's valid items count\.$/),
    expect.stringContaining('"b_c" is not a host name'),
  ]);
});

test("a misspelt list of origins does not allow them all", () => {
  const annotations = { "enable-cors": "true", "cors-allow-origins": "https://a.example.com" };
  const { model, warnings } = modelOf([service("web"), withNginx("shop", annotations)]);
  expect(filterOf(model.hosts[0].routes[0].filters, "cors").origins).toEqual(["https://a.example.com"]);
  expect(warnings("shop")).toEqual([expect.stringContaining("is unknown")]);
});

test("another controller's annotation is not a misspelt guard", () => {
  const outcome = (key: string, value: string) => {
    const { model, warnings } = modelOf([service("web"), withNginx("shop", { [key]: value })]);
    return [model.hosts[0].routes[0].closed ? 503 : "served", warnings("shop").length];
  };
  expect(outcome("alb.ingress.kubernetes.io/auth-type", "none")).toEqual(["served", 0]);
  for (const prefix of ["alb.ingress.kubernetes.io", "haproxy.org", "traefik.ingress.kubernetes.io", "nginx.org"])
    expect(outcome(`${prefix}/auth-type`, "basic"), prefix).toEqual(["served", 1]);
  for (const prefix of ["ingress.kubernetes.io", "ngnix.ingress.kubernetes.io", "nginx.ingress.k8s.io"])
    expect(outcome(`${prefix}/auth-type`, "basic"), prefix).toEqual([503, 1]);
});

test("an auth-method that Caddy cannot always honour has a Warning", () => {
  const warningsFor = (method: string) =>
    modelOf([service("web"), withNginx("shop", { "auth-url": "http://a.test/", "auth-method": method })]).warnings(
      "shop",
    );
  expect(warningsFor("post")).toEqual([expect.stringContaining("is checked with GET, not POST")]);
  expect(warningsFor("HEAD")).toEqual([]);
});
