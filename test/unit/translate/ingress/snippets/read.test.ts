import { BlockList } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import { confineRoutes } from "../../../../../infra/sidecar/config/placeholders.ts";
import { profileParts } from "../../../../../shared/caddy/hosts/parts.ts";
import { render } from "../../../../../shared/caddy/render.ts";
import { profileOf } from "../../../../../shared/caddy/routes/profile.ts";
import { RowData } from "../../../../../shared/caddy/routes/row-data.ts";
import { costOf } from "../../../../../shared/installation/budget/cost.ts";
import { draftOf } from "../../../../../shared/translate/ingress/parse.ts";
import { listsOf, withAccess } from "../../../../../shared/translate/ingress/snippets/access.ts";
import { service } from "../../../../support/builders.ts";
import { modelOf, withNginx } from "../../../../support/routes.ts";

const build = (annotations) =>
  modelOf([service("web", { spec: { clusterIP: "10.96.0.1" } }), withNginx("shop", annotations)]);

test.for(
  [
    ["configuration", "add_header A b;\n  sub_filter a  b;", "`sub_filter a b` on line 2 cannot be carried over"],
    ["configuration", "constructor a;", "`constructor a`"],
    ["configuration", "gzip on { deny all; }", "`gzip on`"],
    ["configuration", "add_header A $geoip_city;", "$geoip_city is not supported"],
    ["configuration", "add_header A b sometimes;", 'is not "always"'],
    ["configuration", "more_set_headers -t text/html 'A: b';", "the option -t"],
    ["configuration", "proxy_set_header Transfer-Encoding chunked;", "the proxy manages it"],
    ["configuration", "rewrite ^/a /b;", "must redirect"],
    ["configuration", "rewrite ^/a /b break; return 403;", "`return 403` on line 1"],
    ["configuration", "if ($http_a) { add_header A b; } return 204;", "must come before the if"],
    ["configuration", "if ($http_a) { deny all; }", "not supported in an if"],
    ["configuration", "if ($http_a) { if ($http_b) { return 403; } }", "`if ($http_b)`"],
    ["configuration", "if (-f $uri) { return 403; }", "a condition can test"],
    ["configuration", "if ($arg_a = 1) { return 403; }", "a condition can test"],
    ["configuration", "if ($http_a ~ (?!b)) { return 403; }", "look-ahead"],
    ["configuration", "if ($host != $server_name) { return 403; }", "plain text"],
    ["configuration", "location /a { deny all; }", "not supported in configuration-snippet"],
    ["configuration", "allow 10.0.0.0/33;", "CIDR"],
    ["configuration", "return 99;", "from 200 to 599"],
    ["configuration", "return 403; ".repeat(33), "limit of 32 steps"],
    [
      "configuration",
      `${"add_header A b; ".repeat(60)}${"if ($http_a) { return 403; } ".repeat(9)}`,
      "limit of 512 header edits",
    ],
    // A reader that backtracks, or compares each range with all others, does not finish these two.
    ["configuration", `rewrite [${"\\d".repeat(100)} /a permanent;`, "missing closing ]"],
    [
      "configuration",
      `${Array.from({ length: 999 }, (_, n) => `allow ${n + 1}::1;`).join("")} deny ::/0;`,
      "limit of 2000 address ranges",
    ],
    ["server", "location /a { proxy_pass http://b; }", "`proxy_pass http://b`"],
    ["server", "location /a { expires 1d; }", "must deny or return"],
    ["server", "location @a { return 403; }", "a plain path"],
    ["server", "return 301 /$1;", "$1 has no expression"],
    ["server", "rewrite ^/(.*) /a/$1 last;", "no variable, capture"],
    ["server", "location /a { deny all; } ".repeat(65), "limit of 64 locations"],
    ["auth", "deny all;", "not supported in auth-snippet"],
    ["auth", "if ($uri = /a) { return 200; }", "use $request_uri"],
  ].map(([place, text, message]) => ({ place, text, message })),
)("$place-snippet closes its routes: $message", ({ place, text, message }) => {
  const { model, warnings } = build({ [`${place}-snippet`]: text, "auth-url": "http://auth.test/" });
  expect(warnings("shop")).toEqual([expect.stringContaining(message)]);
  expect(model.hosts[0].routes.map(({ closed }) => closed)).toEqual([expect.stringContaining(`${place}-snippet`)]);
});

test("tuning, comments and an empty snippet leave a route as it was", () => {
  const tuning =
    "# nothing\r\nproxy_buffers 4 256k;\r\nlarge_client_header_buffers 4 32k; gzip_vary on; proxy_cache off;\r\n";
  const plain = render(build({}).model, build({}).options);
  for (const text of [tuning, "", "# deny all;"]) {
    const { model, options, problems } = build({ "configuration-snippet": text, "server-snippet": text });
    expect(problems).toEqual([]);
    expect(render(model, options)).toEqual(plain);
  }
});

test("a directive that has an annotation does what that does", () => {
  const filtersOf = (annotations) =>
    build({ "backend-protocol": "HTTPS", ...annotations }).model.hosts[0].routes[0].filters;
  const text = "client_max_body_size 8m; proxy_read_timeout 2m; proxy_ssl_name a.test; proxy_cookie_path /a /b;";
  expect(filtersOf({ "configuration-snippet": text })).toEqual(
    filtersOf({
      "proxy-body-size": "8m",
      "proxy-read-timeout": "120",
      "proxy-ssl-name": "a.test",
      "proxy-cookie-path": "/a /b",
    }),
  );
});

test("allow and deny become lists that decide as the first match does", () => {
  const family = (address: string) => (address.includes(":") ? "ipv6" : "ipv4");
  const holds = (ranges: string[], address: string) => {
    const list = new BlockList();
    for (const [start, bits] of ranges.map((it) => it.split("/"))) list.addSubnet(start, Number(bits), family(start));
    return list.check(address, family(address));
  };
  const address = (last: number, six: boolean) => (six ? `fd00::${last.toString(16)}` : `10.0.0.${last}`);
  const range = fc
    .tuple(fc.nat(15), fc.nat(5), fc.boolean())
    .map(([last, free, six]) => `${address(last, six)}/${(six ? 128 : 32) - free}`);
  const directive = fc.tuple(
    fc.constantFrom("allowed", "denied"),
    fc.oneof({ arbitrary: range, weight: 6 }, fc.constant("all")),
  );
  const property = fc.property(
    fc.array(directive, { minLength: 1, maxLength: 8 }),
    fc.nat(17),
    fc.boolean(),
    (directives, last, six) => {
      const client = address(last, six);
      const { allow, deny = [] } = listsOf(
        directives.reduce((access, [list, text]) => withAccess(access, list, [text]), undefined),
      );
      const [first = "allowed"] = directives.find(([, text]) => text === "all" || holds([text], client)) ?? [];
      expect(!holds(deny, client) && (!allow || holds(allow, client))).toBe(first === "allowed");
    },
  );
  fc.assert(property, { seed: 18, numRuns: 1000 });
});

test("any mix of directives gives closed routes, or profiles that the sidecar accepts", () => {
  const text = fc.constantFrom(
    "a",
    "/a",
    "'{env.HOME}'",
    "'/{$1}\\\\'",
    "$uri",
    "https://$1$request_uri?",
    "''",
    "'\\n'",
    "/~//~$args",
    "(",
  );
  const pattern = fc.constantFrom("^", "^/(a)(.*)$", "'a{2}|^b'", "(", "\\.a$", "[$]");
  const words = (...parts) =>
    fc.tuple(...parts.map((it) => (typeof it === "string" ? fc.constant(it) : it))).map((all) => all.join(" "));
  const simple = fc.oneof(
    words(
      fc.constantFrom("add_header A", "proxy_set_header A", "return 200", "return 301", "return 403", "default_type"),
      text,
      ";",
    ),
    words("rewrite", pattern, text, fc.constantFrom("", "last", "break", "redirect"), ";"),
    fc.constantFrom("deny all;", "allow 10.0.0.0/8;", "return 444;", "expires max;", "more_clear_headers A*;"),
  );
  const opener = fc.oneof(
    words(
      "if (",
      fc.constantFrom("$uri", "$request_uri", "$http_a"),
      fc.constantFrom("=", "!~", "~*"),
      fc.oneof(pattern, text),
      ")",
    ),
    words(
      "location",
      fc.oneof(words(fc.constantFrom("~", "~*"), pattern), words(fc.constantFrom("", "=", "^~"), text)),
    ),
  );
  const snippet = fc
    .array(fc.oneof(simple, words(opener, "{", simple, "}")), { maxLength: 2 })
    .map((all) => all.join("\n"));
  let open = 0;
  const property = fc.property(fc.constantFrom("configuration", "server", "auth"), snippet, (place, written) => {
    const { model, options, served } = build({ [`${place}-snippet`]: written, "auth-url": "http://auth.test/" });
    expect(Object.values(costOf(draftOf(served[0], options))).every(Number.isInteger)).toBe(true);
    for (const route of model.hosts[0].routes.filter(({ closed }) => !closed)) {
      open++;
      const { parts } = profileParts(profileOf(route, new RowData(route, false)), options);
      for (const part of Object.values(parts)) confineRoutes(structuredClone(part.profile ?? part.shared));
    }
  });
  fc.assert(property, { seed: 18, numRuns: 400 });
  expect(open).toBeGreaterThan(130);
});

test("a server's snippet is charged for its rows, expressions, ranges and copies", () => {
  const costFor = (text: string) => {
    const { served, options } = build({ "server-snippet": text });
    return costOf(draftOf(served[0], options));
  };
  const count = (cost, kind: string) => Object.keys(cost).filter((key) => key.startsWith(kind)).length;
  const cost = costFor(
    "if ($http_a ~ b+) { return 403; } location ~ c+ { allow 10.0.0.0/8; deny all; } location /d { return 204; }",
  );
  expect([cost.rows, count(cost, "expression:"), count(cost, "ranges:"), count(cost, "profile:")]).toEqual([
    4, 2, 1, 4,
  ]);
  expect(count(costFor("add_header A b;"), "takes:")).toBe(0);
  expect(count(costFor(`add_header A ${"b".repeat(4000)};`), "takes:")).toBe(1);
});
