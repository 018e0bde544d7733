import fc from "fast-check";
import { expect, test } from "vitest";
import { optionTable } from "../../../shared/options/options.ts";
import { parseOptions } from "../../../shared/translate/ingress/options.ts";

const parse = (data) => parseOptions({ configFormats: "1, 2", ...data });

test("an emptied ConfigMap is an error, never the defaults", () => {
  expect(() => parseOptions({})).toThrow('"forecaddie-options" has invalid options: configFormats: required');
});

test.each(["a,b", " a , b ", "a b", "a\r\nb\r\n", '["a", "b"]', "[a, b]", "- a\r\n- b\r\n", "\uFEFFa,b,"])(
  "a list can be written as %j",
  (classNames) => expect(parse({ classNames }).options.classNames).toEqual(["a", "b"]),
);

test("names that YAML would take for numbers or truth values stay text", () => {
  expect(parse({ watchNamespaces: "[007, true]" }).options.watchNamespaces).toEqual(["007", "true"]);
});

test.each(["False", " no ", "OFF", "0"])("a flag can be switched off with %j", (updateStatus) => {
  expect(parse({ updateStatus }).options.updateStatus).toBe(false);
});

test("every invalid value is named at once", () => {
  expect(() => parse({ updateStatus: "maybe", statusAddresses: "http://x" })).toThrow(
    /updateStatus: "maybe".*statusAddresses: "http:\/\/x": neither an IP address nor a host name/,
  );
});

test("an unknown option is a warning that names the nearest", () => {
  expect(parse({ clasNames: "x" }).warnings).toEqual([
    'Unknown option "clasNames" is ignored. The nearest is "classNames".',
  ]);
});

test("any text for any option parses, or is refused by the option's name", () => {
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.json(),
    fc.string({ unit: fc.constantFrom(..."[]{}-:, \n&*a1") }),
  );
  const property = fc.property(fc.constantFrom(...Object.keys(optionTable)), text, (name, value) => {
    try {
      return name in parse({ [name]: value }).options;
    } catch (error) {
      return error.message.includes(`${name}: `);
    }
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
});

test("an option's name counts in any letter case, and with hyphens or underscores", () => {
  const typed = { allowListSourceRange: "192.0.2.0/24", DnsPolicy: "upsert-only", "watch-namespaces": "Shop" };
  expect(parse(typed)).toMatchObject({
    options: { allowlistSourceRange: ["192.0.2.0/24"], dnsPolicy: "upsert-only", watchNamespaces: ["shop"] },
    warnings: [],
  });
  expect(() => parse({ ...typed, dnsPolicy: "sync" })).toThrow("dnsPolicy: is set twice");
});

test.each([
  "allowlistSourceRanges",
  "whitelist-source-range",
  "denyList",
  "global-auth-url",
  "watchNamespace",
  "sharedHost",
  "hostOwner",
  "hostsGraceSeconds",
  "dnsPolcy",
  "dnsDomain",
  "policy",
  "domainFilters",
])("the misspelt safeguard %s is refused", (key) => {
  expect(() => parse({ [key]: "x" })).toThrow(`${key}: no such option`);
});

test("no slip of one letter in a safeguard's name is ignored", () => {
  for (const name of ["allowlistSourceRange", "globalAuth", "annotationDefaults", "dnsSync", "dnsPolicy"]) {
    for (let at = 0; at < name.length; at++) {
      for (const typed of ["", "q", `q${name[at]}`]) {
        const key = name.slice(0, at) + typed + name.slice(at + 1);
        expect(() => parse({ [key]: "x" }), key).toThrow(`${key}: no such option`);
      }
    }
  }
});

test.each(["caching", "dnsWeightedSets", "mirrorEndpoint"])("a newer chart's option %s is a warning", (key) => {
  expect(parse({ [key]: "x" }).warnings).toEqual([expect.stringContaining(`Unknown option "${key}"`)]);
});

test.each([
  ["nginxClasses", "NGINX", ["nginx"]],
  ["classNames", '["caddy,web"]', ["caddy", "web"]],
  ["classNames", '"caddy", "web" # ours', ["caddy", "web"]],
  ["classNames", "# ours\r\n- caddy # the default\r\n- web", ["caddy", "web"]],
  ["statusAddresses", "1.2.3.example.com 2001:DB8::1", ["1.2.3.example.com", "2001:db8::1"]],
  ["annotationDefaults", "{auth-realm: 1.10, ssl-redirect: false}", { "auth-realm": "1.10", "ssl-redirect": "false" }],
  ["sharedHosts", "A.Test.: Shop, 007\nb.test:", { "a.test": ["shop", "007"], "b.test": [] }],
  ["hostOwners", "{'*.A.test': 1e3}", { "*.a.test": "1e3" }],
  ["defaultBackend", " Shop/Errors:HTTP\n", "shop/errors:http"],
])("%s: %j gives the clean value", (name, text, value) => {
  expect(parse({ [name]: text }).options[name]).toEqual(value);
});

test.each([
  ["statusAddresses", "192.0.2.256"],
  ["statusAddresses", "192.0.2"],
  ["statusAddresses", "192.0.2.010"],
  ["statusAddresses", "192.0.2.l"],
  ["statusAddresses", "fe80::1%eth0"],
  ["classNames", "caddy;web"],
  ["allowlistSourceRange", ","],
  ["allowlistSourceRange", '[""]'],
  ["allowlistSourceRange", "# 192.0.2.0/24"],
  ["annotationDefaults", "{auth-realm: null}"],
  ["sharedHosts", "{a.test: shop, blog}"],
  ["sharedHosts", "{a.test:shop}"],
  ["sharedHosts", "[a.test]"],
  ["hostOwners", "{a.test: 'shop, blog'}"],
  ["hostOwners", "{https://a.test: shop}"],
  ["hostGraceSeconds", "10m"],
  ["defaultBackend", "errors"],
])("%s: %j is refused", (name, text) => {
  expect(() => parse({ [name]: text })).toThrow(`${name}: ${JSON.stringify(text)}`);
});

test("the PROXY protocol needs its senders named, except under a chart that did not ask for them", () => {
  const newer = { configFormats: "[1,2]", proxyProtocol: "true" };
  expect(() => parse(newer)).toThrow("proxyProtocol: needs the load balancer's addresses");
  for (const more of [{ configFormats: "[1]" }, { proxyProtocolFrom: "10.0.0.0/24" }, { trustedProxies: "10.0.0.1" }]) {
    expect(parse({ ...newer, ...more }).options.proxyProtocol).toBe(true);
  }
});

test("what the first chart let pass is only a Warning until that chart is upgraded", () => {
  const { warnings } = parse({
    configFormats: "1",
    allowlistSourceRanges: "10.0.0.0/8",
    statusAddresses: "192.0.2.256",
  });
  expect(warnings).toEqual(Array(2).fill(expect.stringContaining("Once the chart is upgraded, this is an error")));
});
