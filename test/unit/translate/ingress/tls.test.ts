import fc from "fast-check";
import { expect, test } from "vitest";
import { NO_OWNERS } from "../../../../shared/model/owners.ts";
import { parseOptions } from "../../../../shared/translate/ingress/options.ts";
import { planTls as planWithOwners } from "../../../../shared/translate/ingress/tls.ts";
import { ingress } from "../../../support/builders.ts";

const optionsOf = (data = {}) => parseOptions({ configFormats: "1", ...data }).options;
const planTls = (claims, options) => planWithOwners(claims, options, NO_OWNERS);
function claim(key, hosts, tls?) {
  const [namespace, name] = key.split("/");
  return { ingress: ingress(name, {}, { namespace, tls }), object: { namespace, name }, hosts };
}

function sources({ certificates }) {
  const describe = ({ object, source }) => (source.secret ? `${object.namespace}/${source.secret}` : source);
  return Object.fromEntries(certificates.map((entry) => [entry.host, describe(entry)]));
}

test("an entry with no hosts covers the Ingress's own, and one that names a host beats one that covers it", () => {
  const tls = [{ secretName: "all" }, { hosts: ["b.test"], secretName: "b" }];
  expect(sources(planTls([claim("x/one", ["a.test", "b.test"], tls)], optionsOf()))).toEqual({
    "a.test": "x/all",
    "b.test": "x/b",
  });
  expect(sources(planTls([claim("x/one", [""], [{ secretName: "any" }])], optionsOf()))).toEqual({ "": "x/any" });
});

test("a newer Ingress of the same namespace may add a certificate, but not replace one", () => {
  const entry = (secretName) => [{ hosts: ["a.test"], secretName }];
  const claims = [undefined, entry("first"), entry("first"), entry("second")].map((tls, index) =>
    claim(`x/i${index}`, ["a.test"], tls),
  );
  const plan = planTls(claims, optionsOf());
  expect(sources(plan)).toEqual({ "a.test": "x/first" });
  expect(plan.problems.map(({ object, message }) => [object.name, message.includes('"x/i1" came first')])).toEqual([
    ["i3", true],
  ]);
});

test("ACME takes the hosts that have no Secret, and under the first release's chart wildcards only on demand", () => {
  const claims = [claim("x/one", ["a.test", "*.b.test", "c.test", ""], [{ hosts: ["c.test"], secretName: "c" }])];
  const plan = planTls(claims, optionsOf({ email: "ops@example.com" }));
  expect(sources(plan)).toEqual({ "a.test": "acme", "c.test": "x/c" });
  expect(["a.test", "*.b.test", "c.test", ""].map(plan.secured)).toEqual([true, false, true, false]);
  expect(sources(planTls(claims, optionsOf({ acmeCA: "https://ca.test/dir", onDemandTLS: "true" })))["*.b.test"]).toBe(
    "acme",
  );
});

test("a wildcard's certificate is ordered, and its HTTP is redirected once that is asked for", () => {
  const claims = [claim("x/one", ["*.a.test", "*.b.test"], [{ hosts: ["*.b.test"] }])];
  const planWith = (more = {}) =>
    planTls(claims, optionsOf({ email: "ops@example.com", configFormats: "1,2", ...more }));
  expect(sources(planWith())).toEqual({ "*.a.test": "acme", "*.b.test": "acme" });
  expect(["*.a.test", "*.b.test"].map(planWith().secured)).toEqual([false, true]);
  expect(planWith({ acmeChallenge: "DNS-01" }).secured("*.a.test")).toBe(true);
});

test("a host with no secretName is redirected only if there is a default certificate", () => {
  const claims = [claim("x/one", ["a.test"], [{ hosts: ["a.test"] }]), claim("x/two", ["b.test"])];
  const secured = (data?) => ["a.test", "b.test"].map(planTls(claims, optionsOf(data)).secured);
  expect([secured(), secured({ defaultCertificate: "certs/default" })]).toEqual([
    [false, false],
    [true, false],
  ]);
});

test("a newer namespace never changes the certificate of a host that is served", () => {
  const hosts = fc.subarray(["a.test", "b.test", "*.test"]);
  const spec = fc.record({
    hosts,
    tls: fc.array(fc.record({ hosts, secretName: fc.constantFrom("s", "t", undefined) }), { maxLength: 2 }),
  });
  const property = fc.property(fc.array(spec, { maxLength: 3 }), spec, fc.boolean(), (older, newer, acme) => {
    const options = optionsOf(acme ? { email: "ops@example.com" } : {});
    const claims = older.map(({ hosts, tls }, index) => claim(`old/i${index}`, hosts, tls));
    const [before, after] = [claims, [...claims, claim("new/i", newer.hosts, newer.tls)]].map((all) =>
      sources(planTls(all, options)),
    );
    const effective = (all, host) => all[host] ?? all["*.test"] ?? "default";
    for (const host of older.flatMap((one) => one.hosts)) expect(effective(after, host)).toBe(effective(before, host));
  });
  fc.assert(property, { seed: 44, numRuns: 500 });
});

test.for([
  ["email", "{env.HOME}@example.com", "braces"],
  ["acmeCA", "ca.example.com", "URL"],
  ["acmeResolvers", "dns.example.com", "IP address"],
  ["ocspCheckInterval", "3600", "duration"],
  ["clientHeaderTimeout", "0s", "longer than zero"],
  ["proxyProtocolFrom", "10.0.0.0/33", "CIDR"],
  ["defaultCertificate", "a/b/c", "namespace/name"],
])("the option %s refuses %s", ([name, value, cause]) => {
  expect(() => optionsOf({ [name]: value })).toThrow(new RegExp(`${name}: .*${cause}`));
});

test("spare Secrets replace neither ACME nor a wildcard's certificate, and reach no other namespace's host", () => {
  const tls = ["a", "b", "c", "d", "e"].map((name) => ({ hosts: [`*.${name}.test`], secretName: name }));
  const claims = [
    claim("y/older", ["a.test"]),
    claim("x/wild", [], [{ hosts: ["*.org"], secretName: "org" }]),
    { ...claim("x/shop", ["a.test", "e.test", "shop.org"], tls), nginx: true },
  ];
  const sparesIn = ({ certificates }) => certificates.flatMap(({ host, spares }) => (spares ? [[host, spares]] : []));
  const plan = planTls(claims, optionsOf({ configFormats: "1,2" }));
  expect(sparesIn(plan)).toEqual([["e.test", ["e", "a", "b", "c"]]]);
  expect(["a.test", "e.test", "shop.org"].map(plan.secured)).toEqual([false, true, true]);
  expect(sparesIn(planTls(claims, optionsOf({ configFormats: "1,2", email: "ops@example.com" })))).toEqual([]);
  expect(sparesIn(planTls(claims, optionsOf()))).toEqual([]);
});
