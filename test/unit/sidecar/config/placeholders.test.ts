// Each hostile config first goes to Caddy unchecked, to show that it does read the marker, and then through the sidecar.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test, vi } from "vitest";
import { parseDocument } from "../../../../infra/sidecar/config/assemble.ts";
import { dnsServer } from "../../../../infra/sidecar/dns/server.ts";
import type { Layout } from "../../../../infra/sidecar/flags.ts";
import { literal } from "../../../../shared/caddy/routes/json.ts";
import { startCaddy } from "../../../support/caddy.ts";
import { freePort, startBackend, temporaryDirectory } from "../../../support/index.ts";
import { assembleTables, layoutFor } from "../../../support/installer.ts";

const MARKER = "marker-9f3a";
const REFUSED = "which the sidecar does not allow";
const outside = temporaryDirectory();
writeFileSync(join(outside, "key"), MARKER);
const BAITS = [`{file.${join(outside, "key")}}`, "{env.MARKER}"];
const ASKED = "{http.request.header.Bait}";
const released = readFileSync(new URL("../../fixtures/formats/config-1.json", import.meta.url), "utf8");

const backendPort = await freePort();
let caddy: Awaited<ReturnType<typeof startCaddy>>;
let layout: Layout;
let loads = 0;

beforeAll(async () => {
  caddy = await startCaddy({ MARKER });
  layout = await layoutFor(caddy);
  const backend = await startBackend({ service: "web", address: "127.0.0.1", port: backendPort });
  const dns = dnsServer({ remote: async () => ["127.0.0.1"] }).listen(layout.internal.port, "127.0.0.1");
  await once(dns, "listening");
  return () => Promise.all([caddy.stop(), backend.close(), dns.close()]);
});

function documentOf(routes, edit = (_document) => {}) {
  const document = JSON.parse(released);
  const { http } = document.caddy.apps;
  http.shutdown_delay = "0s";
  http.servers.ingress = { routes, errors: { routes: [handle(say("{http.error.message}"))] } };
  edit(document);
  return JSON.stringify(document);
}

/** Loads the routes, and returns the answer of that very config: the old one listens a moment longer. */
async function ask(read, routes, bait = "", path = "/") {
  const load = String(++loads);
  const stamp = handle({ handler: "headers", response: { set: { Load: [load] } } });
  await caddy.load((await assembleTables(read(documentOf([stamp, ...routes])), layout, caddy.version)).config);
  const send = async () => {
    const answer = await caddy.get(`a.test${path}`, { headers: { bait } });
    expect(answer.headers.load).toBe(load);
    return answer;
  };
  return vi.waitFor(send, { timeout: 10_000, interval: 5 });
}
const leaks = async (...args) => JSON.stringify(await ask(...args)).includes(MARKER);

const handle = (...handlers) => ({ handle: handlers });
const say = (body) => ({ handler: "static_response", body });
const proxy = (fields) => ({
  handler: "reverse_proxy",
  upstreams: [{ dial: `tcp/127.0.0.1:${backendPort}` }],
  ...fields,
});
const setting = (response) => [handle({ handler: "headers", response }, say(""))];
const mapping = (fields) => [handle({ handler: "map", destinations: ["{table.x}"], ...fields }, say("{table.x}"))];

const WRITTEN = {
  "a body": (bait) => [handle(say(bait))],
  "an unknown placeholder's braces": (bait) => [handle(say(`{x${bait}}`))],
  "a listed placeholder's braces": (bait) => [handle(say(`{table.x${bait}}`))],
  "text after an escaped brace": (bait) => [handle(say(`\\{${bait}`))],
  "a field in another letter case": (bait) => [handle({ handler: "static_response", Body: bait })],
  "a header that is named like a pattern": (bait) => setting({ set: { pattern: [bait] } }),
  "a header's replacement": (bait) => setting({ set: { A: ["a"] }, replace: { A: [{ search: "a", replace: bait }] } }),
  "a variable that is named like a map's input": (bait) => [
    handle({ handler: "vars", input: bait }, say("{http.vars.input}")),
  ],
  "a map's default": (bait) => mapping({ defaults: [bait] }),
  "a map's output": (bait) => mapping({ mappings: [{ input: "", outputs: [bait] }] }),
  "a request's new body": (bait) => [handle({ handler: "request_body", set: bait }, proxy())],
  "an upstream": (bait) => [handle(proxy({ upstreams: [{ dial: `tcp/a:${bait}` }] }))],
  "a route for the backend's answer": (bait) => [handle(proxy({ handle_response: [{ routes: [handle(say(bait))] }] }))],
};

test.for(Object.entries(WRITTEN))("a placeholder in %s is refused", async ([, routesOf]) => {
  for (const bait of BAITS) {
    expect(await leaks(JSON.parse, routesOf(bait))).toBe(true);
    expect(() => parseDocument(documentOf(routesOf(bait)))).toThrow(REFUSED);
  }
});

const stored = handle({ handler: "vars", x: ASKED });
const dynamic = (port) => proxy({ upstreams: undefined, dynamic_upstreams: { source: "a", name: "pods.test.", port } });

/** None of these has a placeholder that reads anything. Caddy makes one from the request, or from escaped text. */
const EXPANDED_TWICE = {
  "a rewrite that ends in ?": () => [
    handle({ handler: "rewrite", uri: `/{http.vars.mark}${ASKED}?` }, say("{http.request.uri}")),
  ],
  "a proxy's rewrite that ends in ?": () => [handle(proxy({ rewrite: { uri: `/{http.vars.mark}${ASKED}?#a` } }))],
  "escaped braces in such a rewrite": (bait) => [
    handle({ handler: "rewrite", uri: `/{http.vars.mark}${literal(bait)}?` }, say("{http.request.uri}")),
  ],
  "vars_regexp on a bare name": () => [
    stored,
    {
      match: [{ not: [{ not: [{ vars_regexp: { x: { pattern: ".*", name: "x" } } }] }] }],
      ...handle(say("{http.regexp.x.0}")),
    },
  ],
  "the port of dynamic upstreams": () => [handle(dynamic(ASKED))],
  "escaped braces in that port": (bait) => [handle(dynamic(literal(bait)))],
};

test.for(Object.entries(EXPANDED_TWICE))("%s loads, and reads nothing", async ([, routesOf]) => {
  for (const bait of BAITS) {
    const routes = [handle({ handler: "vars", mark: "?" }), ...routesOf(bait)];
    // Later releases have mended some of these.
    if (caddy.version === "2.11.2") expect(await leaks(JSON.parse, routes, bait)).toBe(true);
    expect(await leaks(parseDocument, routes, bait)).toBe(false);
  }
});

test("the forms that are rewritten still do their work", async () => {
  const uriAfter = async (uri) =>
    (await ask(parseDocument, [handle({ handler: "rewrite", uri }, proxy())], "b", "/a?q=%7B&r")).echo.url;
  expect(await uriAfter(`/${ASKED}?`)).toBe("/b");
  expect(await uriAfter(`/${ASKED}`)).toBe("/b?q=%7B&r");
  expect(await uriAfter(`/${ASKED}?s=${ASKED}`)).toBe("/b?s=b");
  expect((await ask(parseDocument, [handle(dynamic(ASKED))], String(backendPort))).echo.service).toBe("web");
  const bare = [stored, { match: [{ vars: { x: ["b"] } }], ...handle(say("yes")) }];
  expect((await ask(parseDocument, bare, "b")).body).toBe("yes");
});

test("a request's text stays text in captures, variables, headers and errors", async () => {
  const routes = [
    stored,
    handle(
      {
        handler: "map",
        source: ASKED,
        destinations: ["{table.x}"],
        mappings: [{ input_regexp: "(.*)", outputs: ["$1"] }],
      },
      { handler: "map", destinations: ["{table.y}"], defaults: ["{table.x}"] },
      { handler: "headers", request: { set: { A: ["a"] }, replace: { A: [{ search_regexp: "a", replace: ASKED }] } } },
      { handler: "error", error: "{table.y} {http.vars.x} {http.request.header.A}" },
    ),
  ];
  for (const bait of BAITS) expect((await ask(parseDocument, routes, bait)).body).toBe([bait, bait, bait].join(" "));
});

test("the file matcher finds nothing outside the run folder", async () => {
  writeFileSync(join(layout.runDirectory, "inside"), "");
  const finding = (...try_files) => [
    { match: [{ file: { root: outside, try_files } }], ...handle(say("{http.matchers.file.relative}")) },
  ];
  const up = `${"../../".repeat(8)}${outside}/key`;
  const climbs = [up, `${outside}/k*`, up.replaceAll("..", "\\.\\."), up.replaceAll("..", ".?"), `/pods/${ASKED}`];
  expect((await ask(parseDocument, finding(...climbs, "/in*"), up)).body).toBe("/inside");
});

const [FILE] = BAITS;
const acme = (settings) => (document) => Object.assign(document.tls, { acme: settings });
const matching = (matcher) => (document) => document.caddy.apps.http.servers.ingress.routes.push({ match: [matcher] });
const handling = (handler) => (document) => document.caddy.apps.http.servers.ingress.routes.push(handle(handler));

test.for(
  Object.entries({
    "the ACME account's address": acme({ email: FILE }),
    "the ACME directory": acme({ directory: `https://a.test/${FILE}` }),
    "the ACME key's id": acme({ externalAccount: { keyId: FILE, secret: { name: "a" } } }),
    "the on-demand question": acme({ onDemand: { ask: `https://a.test/${FILE}` } }),
    "a certificate's host": ({ tls }) => Object.assign(tls.certificates[0], { host: FILE }),
    "a client authority's host": ({ tls }) => tls.clientAuth.push({ host: FILE }),
    "the namespace of passwords": handling({ handler: "forecaddie_basic_auth", secret: { namespace: FILE } }),
    "a backend's TLS name": handling(proxy({ transport: { protocol: "http", tls: { server_name: FILE } } })),
    "a log field": handling({ handler: "log_append", key: "a", value: FILE }),
    "a variable's name": handling({ handler: "vars", [FILE]: "a" }),
    "a header's name": handling({ handler: "headers", request: { set: { [FILE]: ["a"] } } }),
    "a header's name of two placeholders": handling({
      handler: "headers",
      request: { add: { [ASKED + FILE]: ["a"] } },
    }),
    "a header to delete": handling({ handler: "headers", response: { delete: [FILE] } }),
    "a retry's matcher": handling(proxy({ load_balancing: { retry_match: [{ vars: { [FILE]: ["a"] } }] } })),
    "an address range": matching({ client_ip: { ranges: [FILE] } }),
    "a key of two placeholders": matching({ vars_regexp: { [ASKED + ASKED]: { pattern: "a" } } }),
    "a field that takes none": matching({ host: [ASKED] }),
    "the sidecar's own name": handling({ handler: "map", destinations: ["{sidecar.port.0}"] }),
    "a key that Caddy would cut out of the JSON": handling({ handler: "vars", 'a"@id': "b" }),
  }),
)("a placeholder or brace in %s is refused", ([, edit]) => {
  expect(() => parseDocument(documentOf([], edit))).toThrow(REFUSED);
});

test("of any texts, those that pass read nothing, and escaped ones always pass", async () => {
  const pieces = fc.constantFrom(..."{}\\a?", "\\{", "\\}", "{table.", "env.MARKER", "env.MARKER}", BAITS[1], ASKED);
  const texts = fc.sample(fc.string({ unit: pieces, maxLength: 5 }), { seed: 1, numRuns: 1500 });
  const passes = (text) => {
    try {
      return Boolean(parseDocument(documentOf([handle(say(text))])));
    } catch {
      return false;
    }
  };
  const passed = texts.filter(passes);
  expect(passed.length).toBeGreaterThan(300);
  expect(texts.map(literal).filter((text) => !passes(text))).toEqual([]);
  // A header leaves unknown placeholders as they are, and a static response's header drops them.
  const routes = [
    handle(
      { handler: "headers", response: { set: { A: passed } } },
      { ...say(""), headers: { B: [...new Set(passed)].slice(0, 500) } },
    ),
  ];
  expect(await leaks(parseDocument, routes, BAITS[1])).toBe(false);
});
