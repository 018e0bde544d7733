import { isIP } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isHostName, parseHost } from "../../../../shared/options/addresses.ts";
import { normaliseName } from "../../../../shared/options/domain.ts";
import { translateDns } from "../../../../shared/translate/dns/desired.ts";
import { parseOptions } from "../../../../shared/translate/ingress/options.ts";
import { externalDns, inputsOf, NLB, published } from "../../../support/dns/builders.ts";

const HOST = "app.example.com";
const PREFIXES = ["external-dns.kubernetes.io/", "external-dns.alpha.kubernetes.io/"];
const dnsOf = (ingresses) => translateDns(inputsOf(ingresses));
const annotated = (values, prefix?) => dnsOf([published("app", undefined, externalDns(values, prefix))]);
const addressesOf = ({ desiredByHost }) => desiredByHost.get(HOST).sets.flatMap(({ addresses }) => addresses);
const messages = ({ problems }) => problems.map(({ message }) => message);

test.each(PREFIXES)("hostname, target and ttl are read under %s, as people type them", (prefix) => {
  const hostname = "\uFEFF WWW.Example.com. ,\r\n*.example.com,, bücher.example.com\n";
  const dns = annotated({ hostname, target: "192.0.2.8, 2001:0DB8::0001", ttl: " 1h30m " }, prefix);
  expect([...dns.desiredByHost.keys()]).toEqual([
    HOST,
    "www.example.com",
    "*.example.com",
    "xn--bcher-kva.example.com",
  ]);
  expect(dns.desiredByHost.get(HOST)).toMatchObject({ ttl: 5400, sets: [{ addresses: ["192.0.2.8", "2001:db8::1"] }] });
  expect(dns.problems).toEqual([]);
});

test("the newer prefix wins", () => {
  const annotations = { [`${PREFIXES[1]}ttl`]: "10", [`${PREFIXES[0]}ttl`]: "20" };
  expect(dnsOf([published("app", undefined, { annotations })]).desiredByHost.get(HOST).ttl).toBe(20);
});

test.each(["0", "-5", "soon", "5 parsecs", "1e3", "2147483648", "10ms"])(
  "the ttl %s is reported, and a new record gets 300",
  (ttl) => {
    const dns = annotated({ ttl });
    expect([dns.desiredByHost.get(HOST).ttl, messages(dns)]).toEqual([
      300,
      [expect.stringContaining(`/ttl" is "${ttl}"`)],
    ]);
  },
);

test.each([
  externalDns({ target: "192.0.2.300" }),
  externalDns({ target: "https://lb.example.net" }),
  externalDns({ "set-identifier": "blue" }),
  externalDns({ "set-identifier": "blue", "aws-weight": "5", "aws-health-check-id": "1" }),
  { annotations: { "forecaddie.io/dns": "nope" } },
])("%j is reported, and leaves the records as they are", (more) => {
  const dns = dnsOf([published("app", undefined, more)]);
  expect([addressesOf(dns), messages(dns)]).toEqual([[], [expect.stringContaining("stay as they are")]]);
});

test("a bad hostname or an unsupported annotation is reported, and the rest works", () => {
  const dns = annotated({ hostname: "a..example.com,b.example.com", "aws-weight": "5" });
  expect([...dns.desiredByHost.keys()]).toEqual([HOST, "b.example.com"]);
  expect(messages(dns)).toEqual([expect.stringContaining("a..example.com"), expect.stringContaining("aws-weight")]);
});

test.each([
  [{ annotations: { "forecaddie.io/dns": " False " } }, []],
  [externalDns({ controller: "someone-else" }), []],
  [externalDns({ controller: "dns-controller" }), [HOST]],
  [externalDns({ hostname: "b.example.com", "ingress-hostname-source": "annotation-only" }), ["b.example.com"]],
  [externalDns({ hostname: "b.example.com", "ingress-hostname-source": "defined-hosts-only" }), [HOST]],
  [{ hosts: ["", undefined, HOST, HOST] }, [HOST]],
])("%j asks for %j", (more, hosts) => {
  expect([...dnsOf([published("app", undefined, more)]).desiredByHost.keys()]).toEqual(hosts);
});

test("a load balancer with both is reached by its IP addresses", () => {
  expect(addressesOf(dnsOf([published("app", [NLB, "192.0.2.1"])]))).toEqual(["192.0.2.1"]);
});

test("status addresses add up on a shared host, and a newer Ingress cannot redirect it", () => {
  const sharing = (name, addresses, more = {}) => published(name, addresses, { hosts: [HOST], ...more });
  const all = [
    sharing("a-newer", [], { ...externalDns({ target: "198.51.100.1" }), created: "2026-06-01T00:00:00Z" }),
    sharing("b-waiting", []),
    sharing("c", ["192.0.2.2"]),
    sharing("d", ["192.0.2.1"], externalDns({ ttl: "60" })),
  ];
  const dns = dnsOf(all);
  expect(dns.desiredByHost.get(HOST)).toEqual({
    resource: "ingress/default/c",
    ttl: 60,
    sets: [{ addresses: ["192.0.2.1", "192.0.2.2"] }],
  });
  expect(dns.problems).toMatchObject([{ object: { name: "a-newer" }, reason: "DnsTargetConflict" }]);
  expect(dnsOf(all.toReversed())).toMatchObject({ desiredByHost: dns.desiredByHost, problems: dns.problems });
});

test("an Ingress past the limit of hosts is reported, and affects no other", () => {
  const hosts = Array.from({ length: 1001 }, (_, n) => `h${n}.example.com`);
  const dns = dnsOf([published("big", undefined, { hosts }), published("app")]);
  expect([addressesOf(dns), dns.desiredByHost.get(hosts[0]).sets]).toEqual([["192.0.2.1"], []]);
  expect(messages(dns)).toEqual([expect.stringContaining("1001 hosts")]);
});

test("whatever the annotations hold, only clean names, addresses and TTLs come out", () => {
  const piece = fc.constantFrom(
    "a",
    "B",
    ".",
    "*",
    ",",
    " ",
    "-",
    "_",
    ":",
    "1",
    "%",
    "\\",
    '"',
    "ü",
    "。",
    "\n",
    "m",
    ".example.com",
    "192.0.2.1",
    "::",
  );
  const text = fc.oneof(fc.string({ unit: piece }), fc.string({ unit: "binary" }));
  const isClean = (name) => /^[a-z0-9_.-]+$/.test(name) && normaliseName(name) === name;
  const isRoutable = (host) => isHostName(host.replace(/^\*\./, "")) && parseHost(host) === host;
  const property = fc.property(fc.record({ hostname: text, target: text, ttl: text }), (values) => {
    for (const [host, { ttl, sets }] of annotated(values).desiredByHost) {
      expect(isRoutable(host) && Number.isInteger(ttl) && ttl > 0).toBe(true);
      expect(sets.flatMap(({ addresses }) => addresses).filter((value) => !isIP(value) && !isClean(value))).toEqual([]);
    }
  });
  fc.assert(property, { seed: 53, numRuns: 2000 });
});

test("options are read as people type them", () => {
  const typed = {
    dnsPolicy: "Upsert-Only",
    dnsDomains: "Example.com., example.org",
    dnsZoneIds: "/hostedzone/Z1",
    dnsTxtPrefix: "%{record_type}-TXT.",
  };
  expect(parseOptions({ configFormats: "1", ...typed }).options).toMatchObject({
    dnsPolicy: "upsert-only",
    dnsDomains: ["example.com", "example.org"],
    dnsZoneIds: ["Z1"],
    dnsTxtPrefix: "%{record_type}-txt.",
  });
});
