import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test, vi } from "vitest";
import { explain } from "../../../../shared/inspect/reasons.ts";
import { admit, ledgerKeyOf } from "../../../../shared/installation/budget/admit.ts";
import { compile } from "../../../../shared/installation/compile.ts";
import { translateDns } from "../../../../shared/translate/dns/desired.ts";
import { LIMITS } from "../../../../shared/translate/ingress/limits.ts";
import { isAdmitted } from "../../../../shared/translate/ingress/ownership/admission.ts";
import { decideOwners } from "../../../../shared/translate/ingress/ownership/decide.ts";
import { parseIngresses } from "../../../../shared/translate/ingress/parse.ts";
import { ingress, service } from "../../../support/builders.ts";
import { optionsOf, specific, withNginx } from "../../../support/routes.ts";

const web = { "/": "web" };
const GUARD = { "allowlist-source-range": "192.0.2.0/24" };
const services = ["default", "other"].map((namespace) => {
  const object = service("web", { namespace });
  return { ...object, spec: { ...object.spec, clusterIP: "10.0.0.1" } };
});
const many = (length, make) => Array.from({ length }, (_, n) => make(n));
const pathsOf = (length, path, target = "web") => Object.fromEntries(many(length, (n) => [path(n), target]));

/** An installation that keeps its ledger. An Ingress is as old as its name's first appearance. */
function installation(values = {}) {
  const [ledger, ages] = [new Map(), new Map()];
  let record = new Map();
  const selectedOf = (objects) =>
    objects.map((object) => {
      const key = ledgerKeyOf({ ingress: object, nginx: false });
      if (!ages.has(key)) ages.set(key, new Date(ages.size * 1000).toISOString());
      const metadata = { ...object.metadata, creationTimestamp: ages.get(key) };
      return { ingress: { ...object, metadata }, nginx: object.spec.ingressClassName === "nginx" };
    });
  const store = (changes) => {
    for (const [key, entry] of changes) {
      if (entry) ledger.set(key, JSON.parse(JSON.stringify(entry)));
      else ledger.delete(key);
    }
  };
  const serve = (objects, { inherits = false, ...more } = {}) => {
    const options = optionsOf({ ...values, ...more });
    const { served, changes } = admit(selectedOf(objects), options, { ledger, isWhole: () => true, inherits });
    store(changes);
    const parsed = parseIngresses(served, options);
    const owners = decideOwners(record, parsed, options, new Date());
    record = owners.record;
    const built = compile({ served, services, options, owners });
    return {
      ...built,
      owners,
      changes,
      dns: () => [...translateDns({ served, options, owners }).named.keys()],
      refused: served.filter(({ refusal }) => refusal).map((it) => it.ingress.metadata.name),
      withStatus: parsed.filter((it) => isAdmitted(it, owners, options)).map(({ object }) => object.name),
      warning: (name) => built.problems.flatMap((it) => (it.object.name === name ? it.message : [])).join("\n"),
      /** The name of the Ingress that answers, or else the status. */
      answer(url) {
        const { winner } = explain(built.model, new URL(`http://${url}`));
        return winner ? (winner.closed ? 503 : winner.source.object.name) : 404;
      },
    };
  };
  return { serve, ledger, selectedOf, store };
}

test("past the budget the newest are refused by name, and gain no host, certificate, status or DNS name", () => {
  const hostname = { "external-dns.alpha.kubernetes.io/hostname": "extra.example.com" };
  const result = installation({ budget: { hosts: 2 } }).serve([
    ingress("a", web),
    ingress("b", web),
    ingress("c", web, { tls: "cert", annotations: hostname }),
    ingress("d", web, { namespace: "other" }),
  ]);
  expect(result.refused).toEqual(["c"]);
  expect(result.warning("c")).toMatch(
    /not served: namespace "default" .* budget of 2 hosts.* "hosts" .* namespaceBudgets/,
  );
  const names = ["a.example.com", "b.example.com", "d.example.com"];
  expect([[...result.hosts.keys()], [...result.owners.record.keys()], result.dns()]).toEqual([names, names, names]);
  expect(result.withStatus).toEqual(["a", "b", "d"]);
});

test("an Ingress that waits is served once there is room, or the operator raises the budget", () => {
  const { serve } = installation({ budget: { hosts: 1 } });
  const [a, b, c] = ["a", "b", "c"].map((name) => ingress(name, web));
  expect(serve([a, b, c]).refused).toEqual(["b", "c"]);
  expect(serve([b, c]).refused).toEqual(["c"]);
  expect(serve([b, c], { namespaceBudgets: { default: { hosts: "2e+00" } } }).refused).toEqual([]);
});

test("an old Ingress that grows keeps what it served, and pushes out no younger one", () => {
  const { serve } = installation({ budget: { hosts: 2 } });
  const young = ingress("young", web);
  serve([ingress("old", { "/a": "web" }, { tls: "cert" }), young]);
  const hosts = ["old.example.com", "more.example.com"];
  const result = serve([ingress("old", { "/a": "web", "/b": "web" }, { hosts, tls: "cert" }), young]);
  const urls = ["old.example.com/a", "young.example.com/", "old.example.com/b", "more.example.com/a"];
  expect(urls.map(result.answer)).toEqual(["old", "young", 404, 404]);
  expect(result.model.certificates.map(({ host }) => host)).toEqual(["old.example.com"]);
  expect(result.warning("old")).toContain("new hosts and paths are not served");
  expect(result.withStatus).toEqual(["old", "young"]);
});

test("neither a lower budget nor an upgrade drops anything, and a served path can still get a guard", () => {
  const objects = many(5, (n) => ingress(`app-${n}`, web));
  const lowered = installation();
  lowered.serve(objects);
  const budget = { hosts: 1, profiles: 1 };
  expect(lowered.serve(objects, { budget })).toMatchObject({ refused: [], changes: new Map() });
  const guarded = [withNginx("app-0", GUARD), ...objects.slice(1), ingress("new", web)];
  expect(lowered.serve(guarded, { budget }).refused).toEqual(["new"]);

  const upgraded = installation({ budget });
  upgraded.serve(objects, { inherits: true });
  expect(upgraded.serve([...objects, ingress("new", web)]).refused).toEqual(["new"]);
});

test("a served Ingress whose annotations grow past twice the budget answers 503, and keeps its hosts", () => {
  const { serve } = installation();
  const paths = pathsOf(2000, (n) => `/p${n}`);
  serve([ingress("app", paths)]);
  const long = (path) => `https://auth.example.com/${path.repeat(3000)}`;
  const result = serve([withNginx("app", { "auth-url": long("a"), "auth-signin": long("b") }, paths)]);
  expect([result.answer("app.example.com/p7"), result.owners.ownerOf("app.example.com")]).toEqual([503, "default"]);
  expect(result.warning("app")).toMatch(/paths answer 503.* characters/);
});

const regex = { "use-regex": "true" };
const big = (name) => pathsOf(2000, (n) => `/${name}${n}/[a-z0-9]{1,1000}`, specific("web"));
const openHosts = (name) => ingress(name, { "/x": "web" }, { hosts: many(1000, (n) => `${name}${n}.example.com`) });
const ranges = (from) => many(3000, (n) => `10.${from}.${n >> 8}.${n & 255}`).join();

test.for<[string, string, () => object[]]>([
  [
    "50,000 names in spec.tls",
    "hosts",
    () => [ingress("a", web, { tls: [{ hosts: many(50_000, (n) => `h${n}.test`) }] })],
  ],
  [
    "22 Ingresses of 1,000 long paths",
    "rows",
    () =>
      many(22, (i) =>
        ingress(
          `a${i}`,
          pathsOf(1000, (n) => `/${n}-${"x".repeat(100)}`),
        ),
      ),
  ],
  ["long expressions", "expressionSteps", () => [withNginx("a", regex, big("x")), withNginx("b", regex, big("y"))]],
  [
    "paths that another Ingress turns into expressions",
    "expressionSteps",
    () => [
      withNginx("a", regex, web, { className: "nginx" }),
      ingress("b", big("x"), { className: "nginx", host: "a.example.com" }),
    ],
  ],
  [
    "long expressions in annotations",
    "expressionSteps",
    () =>
      many(110, (n) =>
        withNginx(`a${n}`, {
          canary: "true",
          "canary-by-header": "x",
          "canary-by-header-pattern": `${n}[a-z]{1,1000}`,
        }),
      ),
  ],
  ["a profile each", "profiles", () => many(260, (n) => withNginx(`a${n}`, { "proxy-body-size": `${n + 1}k` }))],
  [
    "long address lists",
    "addressRanges",
    () => many(18, (n) => withNginx(`a${n}`, { "allowlist-source-range": ranges(n) })),
  ],
  [
    "hostless paths that 1,000 hosts would repeat",
    "repeatedRows",
    () => [
      openHosts("a"),
      ingress(
        "b",
        pathsOf(200, (n) => `/p${n}`),
        { host: "" },
      ),
    ],
  ],
  [
    "hosts that would repeat a large wildcard",
    "repeatedRows",
    () => [
      ingress(
        "a",
        pathsOf(200, (n) => `/p${n}`),
        { host: "*.example.com" },
      ),
      openHosts("b"),
    ],
  ],
])("%s: only that namespace is refused, for its %s", ([, measure, make]) => {
  const { selectedOf, ledger } = installation();
  const compiling = vi.spyOn(RE2JS, "compile");
  const selected = selectedOf([...make(), ingress("innocent", web, { namespace: "other" })]);
  const options = optionsOf();
  const { served } = admit(selected, options, { ledger, isWhole: () => true });
  const refused = served.filter(({ refusal }) => refusal);
  expect(served.slice(-2).map(({ refusal }) => refusal?.why)).toEqual([
    expect.stringContaining(`"${measure}"`),
    undefined,
  ]);
  expect(parseIngresses(refused, options).flatMap(({ rules }) => rules.filter(({ closed }) => !closed))).toEqual([]);
  expect(compiling.mock.calls.filter(([text]) => text.startsWith("/"))).toEqual([]);
  compiling.mockRestore();
});

test("a server-snippet is charged for the profiles that it makes of other Ingresses' routes", () => {
  const hosts = many(4, (n) => `h${n}.test`);
  const paths = many(4, (n) =>
    withNginx(`path-${n}`, { "proxy-body-size": `${n + 2}m` }, { [`/${n}`]: "web" }, { hosts }),
  );
  const snippets = (textOf) =>
    hosts.map((host, n) => withNginx(`snippet-${n}`, { "server-snippet": textOf(n) }, web, { host }));
  const differing = snippets((n) => `deny 192.0.2.${n};`);
  const refusedOf = (budget, objects) => installation({ budget }).serve(objects).refused;
  // The paths have four profiles. Each snippet adds one for each of them, and two for its own routes.
  expect(refusedOf({ profiles: 18 }, [...paths, ...differing])).toEqual(["snippet-2", "snippet-3"]);
  expect(refusedOf({ profiles: 18 }, [...differing, ...paths])).toEqual(["path-2", "path-3"]);
  expect(refusedOf({ addressRanges: 12 }, [...paths, ...differing])).toEqual(["snippet-2", "snippet-3"]);
  expect(refusedOf({ profiles: 9 }, [...paths, ...snippets((n) => `add_header A ${n};`)])).toEqual([]);

  const { serve } = installation({ budget: { profiles: 18 } });
  serve([...paths, ...differing]);
  expect(serve([...paths, ...differing.slice(1)]).refused).toEqual(["snippet-3"]);
});

test("real use fits: 2,000 hosts with TLS, three paths and their own values, over 200 profiles", () => {
  const paths = (n) => pathsOf(3, (k) => `/app-${n}-${k}(/|$)(.*)`, specific("web"));
  const annotations = (n) => ({
    "rewrite-target": `/v${n}/$2`,
    "upstream-vhost": `app-${n}.internal.example.com`,
    "auth-url": `https://login-${n}.example.net/oauth2/auth`,
    "proxy-body-size": `${1 + (n % 200)}m`,
  });
  const { selectedOf, ledger } = installation();
  const selected = selectedOf(many(2000, (n) => withNginx(`app-${n}`, annotations(n), paths(n), { tls: "cert" })));
  const { served } = admit(selected, optionsOf(), { ledger, isWhole: () => true });
  expect(served.find(({ refusal }) => refusal)?.refusal).toBeUndefined();
});

test.for([
  ["a prefix", {}, { "/api/admin": "web" }],
  ["an expression", regex, { "/api/(admin|ops)": specific("web") }],
] as const)("a refused guarded path that is %s answers 503, and falls to no open rule", ([, annotations, paths]) => {
  const hosts = ["shop.example.com", "new.example.com"];
  const result = installation({ budget: { rows: 3 } }).serve([
    withNginx("shop", annotations, { "/": "web", "/api/": specific("web") }),
    ingress("wildcard", web, { host: "*.example.com" }),
    withNginx("admin", { ...GUARD, ...annotations }, paths, { hosts, tls: "cert" }),
  ]);
  const urls = hosts.flatMap((host) => [`${host}/api/admin`, `${host}/cart`]);
  expect(urls.map(result.answer)).toEqual([503, "shop", 503, "wildcard"]);
  expect([result.owners.record.has("new.example.com"), result.model.certificates]).toEqual([false, []]);
  expect(result.withStatus).toEqual(["shop", "wildcard"]);
});

test("closed rules are bounded, and past their limit the routes that would leak answer 503", () => {
  const { serve } = installation({ budget: { rows: 2 } });
  const host = "shop.example.com";
  const open = [ingress("shop", { "/": "web", "/public": "web" }), ingress("blog", web, { namespace: "other" })];
  const guarded = many(4, (i) =>
    withNginx(
      `admin-${i}`,
      GUARD,
      pathsOf(2000, (n) => `/admin-${i}-${n}`),
      { host },
    ),
  );
  const result = serve([...open, ...guarded]);
  expect(result.hosts.get(host)?.rows?.length).toBeLessThanOrEqual(LIMITS.closedPaths + 2);
  const urls = [`${host}/admin-0-5`, `${host}/admin-3-5`, `${host}/public`, "blog.example.com/"];
  expect(urls.map(result.answer)).toEqual([503, 503, "shop", "blog"]);
  expect(result.warning("shop")).toContain("would take the requests for guarded paths");
  expect(serve(open).answer(`${host}/cart`)).toBe("shop");
});

test("a host repeats only so many of another namespace's paths, and answers 503 for the rest", () => {
  const hostless = ingress(
    "all",
    pathsOf(150, (n) => `/p${100 + n}`),
    { host: "", namespace: "other" },
  );
  const result = installation({ sharedHosts: { "*": ["*"] } }).serve([ingress("shop", { "/x": "web" }), hostless]);
  expect(result.hosts.get("shop.example.com")?.rows).toHaveLength(LIMITS.foreignPaths + 2);
  expect(["/x", "/p100", "/p249"].map((path) => result.answer(`shop.example.com${path}`))).toEqual([
    "shop",
    "all",
    503,
  ]);
  expect(result.warning("shop")).toContain("limit of 100 wildcard and hostless paths");
});

test("a namespace holds no more unused names than it may use", () => {
  const absent = (n) => ({ namespace: "default", absentSince: new Date(n).toISOString() });
  const stored = new Map(many(10_002, (n) => [`h${n}.test`, absent(n)]));
  const { record } = decideOwners(stored, [], optionsOf(), new Date(20_000));
  expect([record.size, record.has("h1.test"), record.has("h2.test")]).toEqual([10_000, false, true]);
});

test("over any history: a partial view decides as a whole one, nothing served is lost, and the result is calm", () => {
  const edit = fc.record({
    name: fc.constantFrom("a", "b", "c", "d", "e"),
    hosts: fc.subarray(["x.example.com", "y.example.com", "*.example.com", ""]),
    paths: fc.subarray(["/", "/p", "/q"], { minLength: 1 }),
    annotations: fc.constantFrom({}, GUARD, { "proxy-body-size": "1m" }, { "server-alias": "z.example.com" }),
  });
  const budget = { hosts: 4, rows: 8, profiles: 2, repeatedRows: 4 };
  const options = optionsOf({ budget });
  const servedPaths = (served) =>
    parseIngresses(served, options).flatMap(({ object, rules }) =>
      rules.filter(({ closed }) => !closed).map(({ host, source }) => `${object.name} ${host} ${source.path}`),
    );
  const property = fc.property(fc.array(edit, { maxLength: 14 }), (edits) => {
    const { ledger, selectedOf, store } = installation();
    const objects = new Map();
    let before = [];
    for (const { name, hosts, paths, annotations } of edits) {
      const targets = Object.fromEntries(paths.map((path) => [path, "web"]));
      if (hosts.length === 0) objects.delete(name);
      else objects.set(name, selectedOf([withNginx(name, annotations, targets, { hosts })])[0]);
      const all = [...objects.values()];
      const inView = new Map([...ledger].filter(([key]) => key === "default" || key === `default/${name}`));
      const part = admit([objects.get(name) ?? []].flat(), options, { ledger: inView, isWhole: () => false });
      const whole = admit(all, options, { ledger, isWhole: () => true });
      if (part.needsWhole.length === 0) expect(part.changes).toEqual(whole.changes);
      store(whole.changes);
      expect(admit(all.toReversed(), options, { ledger, isWhole: () => true }).changes.size).toBe(0);
      const asked = servedPaths(all);
      const now = servedPaths(whole.served);
      expect(before.filter((path) => asked.includes(path) && !now.includes(path))).toEqual([]);
      expect(now.length).toBeLessThanOrEqual(budget.rows);
      before = now;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});
