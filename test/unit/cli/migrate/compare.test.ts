import { expect, test } from "vitest";
import { parseAddress } from "../../../../infra/cli/migrate/compare/address.ts";
import { differencesOf } from "../../../../infra/cli/migrate/compare/differences.ts";
import { samplesOf, textMatching } from "../../../../infra/cli/migrate/compare/samples.ts";
import { nginx } from "../../../support/migrate.ts";

test.for([
  ["lb.example.com", "lb.example.com", { http: 80, https: 443 }],
  ["192.0.2.1:8080:8443", "192.0.2.1", { http: 8080, https: 8443 }],
  ["[2001:db8::1]:8080", "2001:db8::1", { http: 8080 }],
  ["2001:db8::1", "2001:db8::1", { http: 80, https: 443 }],
  ["HTTPS://lb/", "lb", { https: 443 }],
  ["lb:443", "lb", { https: 443 }],
  ["http://lb:81", "lb", { http: 81 }],
])("the address %s", ([text, host, ports]) => {
  expect(parseAddress(text)).toEqual({ text, host, ports });
});

test.for(["", "lb:0", "lb:70000", "ftp://lb", "http://lb/path", "https://ann:pw@lb", "http://lb:1:2"])(
  "%j is no address",
  (text) => {
    expect(() => parseAddress(text)).toThrow("is not a load balancer's address");
  },
);

test.for([
  "/api(/|$)(.*)",
  "/v[0-9]+/(users|teams)/\\d{3}",
  "/(?!admin).*",
  "/[^/]+\\.(png|jpe?g)$",
  "/a{0}\\w{2,}",
  "/()(.*)",
])("the sample for %s matches it", (expression) => {
  expect(textMatching(expression)).toMatch(new RegExp(`^(?:${expression})`));
});

test("an expression that is huge, or is PCRE's own, still gets a short sample", () => {
  expect(textMatching("/((a{999}){999}){999}")).toHaveLength(1024);
  expect([textMatching("(?i)/(?P<id>\\d+)"), textMatching("/files/a*+(")]).toEqual(["/1", "/files/a"]);
});

test("each host and path gets one sample", () => {
  const specific = { service: "web", pathType: "ImplementationSpecific" };
  const samples = samplesOf([
    nginx("shop", { "rewrite-target": "/$2", "server-alias": "alias.test" }, { "/api(/|$)(.*)": specific }),
    nginx(
      "twin",
      {},
      { "/b+": specific, "/b+ ü?": { service: "web", pathType: "Exact" } },
      { host: "shop.example.com" },
    ),
    nginx("wild", {}, { "/files/*": specific }, { host: "*.example.com" }),
    nginx("www", { "from-to-www-redirect": "true" }, { "/": "web" }, { host: "www.a.test" }),
    nginx("canary", { canary: "true" }, { "/": "web" }, { host: "www.a.test" }),
    nginx("rest", {}, {}, { defaultBackend: "web" }),
  ]);
  expect(samples.map(({ host, path, ingress }) => `${host}${path} ${ingress.slice(8)}`)).toEqual([
    "a.test/ www",
    "alias.test/api/a shop",
    "sample.example.com/files/sample wild",
    "sample.invalid/ rest",
    "sample.invalid/sample rest",
    "shop.example.com/api/a shop",
    "shop.example.com/b twin",
    "shop.example.com/b+%20%C3%BC%3F twin",
    "www.a.test/ www",
  ]);
});

test("spelling, cookies' values and what changes with each request are no difference", () => {
  const answer = (headers, status = 302) => ({ status, headers, ports: [8443] });
  const between = (first, again?) =>
    differencesOf(
      "http://a.test/x",
      first.map((it) => answer(it)),
      again?.map((it) => answer(it)),
    );
  expect(
    between([
      { location: "/in", "cache-control": "no-store, Private", "set-cookie": ["id=1; Path=/; Expires=Mon; HttpOnly"] },
      {
        location: "http://a.test:8443/in",
        "cache-control": "private,no-store",
        "set-cookie": ["id=2; httponly; path=/"],
      },
    ]),
  ).toEqual([]);
  expect(between([{ "set-cookie": ["id=hush; Secure"] }, { "set-cookie": ["id=hush"] }])).toEqual([
    { field: "set-cookie", old: "id=…; secure", new: "id=…" },
  ]);
  const signIn = (host, state) => ({ location: `https://${host}/?state=${state}`, "x-took": state });
  expect(between([signIn("a", "1"), signIn("a", "2")], [signIn("a", "3"), signIn("a", "4")])).toEqual([]);
  expect(between([signIn("a", "1"), signIn("b", "2")], [signIn("a", "3"), signIn("b", "4")])).toMatchObject([
    { field: "redirect" },
  ]);
});
