import fc from "fast-check";
import { expect, test } from "vitest";
import { explain } from "../../../../../shared/inspect/reasons.ts";
import { filterOf } from "../../../../../shared/model/filters.ts";
import { decideOwners } from "../../../../../shared/translate/ingress/ownership/decide.ts";
import { inheritedRecord } from "../../../../../shared/translate/ingress/ownership/spanning.ts";
import { parseIngresses } from "../../../../../shared/translate/ingress/parse.ts";
import { ingress, service } from "../../../../support/builders.ts";
import { modelOf, withNginx } from "../../../../support/routes.ts";

const HOST = "shop.example.com";
const on = (namespace: string, host = HOST, more = {}) =>
  ingress(namespace, { "/": "web" }, { namespace, host, ...more });
const sharing = (namespaces: string) => ({ annotations: { "forecaddie.io/share-hosts": namespaces } });

/** Decides once for each step, `[second, ...ingresses]`, from the record of the step before. */
function ownersAfter(steps, values = {}) {
  return steps.reduce(
    ({ record }, [second, ...objects]) => {
      const { served, options } = modelOf(objects, values);
      return decideOwners(record, parseIngresses(served, options), options, new Date(second * 1000));
    },
    { record: new Map() },
  );
}

test("a host outlasts its last Ingress by the grace period, and no longer", () => {
  const deleted = [
    [0, on("shop"), on("thief")],
    [10, on("thief")],
  ];
  expect(ownersAfter([...deleted, [609, on("thief")]]).ownerOf(HOST)).toBe("shop");
  expect(ownersAfter([...deleted, [610, on("thief")]]).ownerOf(HOST)).toBe("thief");
  expect(ownersAfter([...deleted, [600, on("thief"), on("shop")], [5000, on("thief"), on("shop")]]).ownerOf(HOST)).toBe(
    "shop",
  );
  expect(ownersAfter([[0, on("shop")], [10], [610]]).record.size).toBe(0);
});

test("a guest, and not an older stranger, succeeds an owner that has gone", () => {
  const steps = [
    [0, on("shop", HOST, sharing("guest"))],
    ...[10, 700].map((second) => [second, on("thief"), on("guest")]),
  ];
  expect(ownersAfter(steps).admittedTo(HOST)).toEqual(["guest"]);
});

test("a wildcard holds the names under it that nobody held before", () => {
  const owners = ownersAfter([
    [0, on("shop"), on("wild", "*.example.com"), on("late", "late.example.com"), on("deep", "a.b.example.com")],
  ]);
  const names = [HOST, "late.example.com", "any.example.com", "a.b.example.com", "example.com"];
  expect(names.map((name) => owners.ownerOf(name))).toEqual(["shop", "wild", "wild", "deep", undefined]);
});

test("a name under a shared wildcard is held for as long as that is shared", () => {
  const [team, other] = [on("team", "team.example.com"), on("other", "team.example.com")];
  const shared = [0, on("wild", "*.example.com", sharing("*")), team, other];
  expect(ownersAfter([shared]).admittedTo("team.example.com")).toEqual(["team", "wild"]);
  expect(ownersAfter([shared, [1, on("wild", "*.example.com"), team]]).admittedTo("team.example.com")).toEqual([
    "wild",
  ]);
});

test("a solver, a canary, a hostless rule, a lone defaultBackend and spec.tls hold nothing", () => {
  const objects = [
    ingress("solver", { "/.well-known/acme-challenge/token": "web" }, { namespace: "a", host: HOST }),
    withNginx("canary", { canary: "true" }, undefined, { namespace: "b", host: HOST }),
    on("c", null),
    ingress("fallback", {}, { namespace: "d", defaultBackend: "web", tls: [{ hosts: [HOST], secretName: "tls" }] }),
  ];
  expect(ownersAfter([[0, ...objects]]).record.size).toBe(0);
  expect(
    ownersAfter([
      [0, ...objects],
      [1, ...objects, on("shop")],
    ]).admittedTo(HOST),
  ).toEqual(["shop"]);
});

test("an Ingress keeps its host while it is over a limit, and gains no name by a host that is not its own", () => {
  const paths = Object.fromEntries(Array.from({ length: 2001 }, (_, n) => [`/${n}`, "web"]));
  const large = ingress("shop", paths, { namespace: "shop" });
  const thief = withNginx("thief", { "from-to-www-redirect": "true", "server-alias": "a.test" }, undefined, {
    namespace: "thief",
    host: HOST,
  });
  const { record } = ownersAfter([
    [0, on("shop")],
    [10, thief, large],
    [700, thief, large],
  ]);
  expect([...record].map(([host, { namespace }]) => `${host} ${namespace}`)).toEqual([`${HOST} shop`]);
});

test("a namespace that only caught a host's unmatched requests before the upgrade can add no rule for it", () => {
  const objects = [ingress("shop", { "/app": "web" }), on("blog", "blog.test", { defaultBackend: "web" })];
  const { served, options } = modelOf(objects, { configFormats: [1] });
  const login = ingress("login", { "/app/login": "web" }, { namespace: "blog", host: HOST });
  const { model, problems } = modelOf([...objects, login], {}, inheritedRecord(served, options));
  const winner = (path: string) => explain(model, new URL(`http://${HOST}${path}`)).winner.source.object.name;
  expect([winner("/else"), winner("/app/login")]).toEqual(["blog", "shop"]);
  expect(problems.map(({ reason }) => reason)).toContain("HostHeld");
});

test("a host is told when the only certificate that covers it is a stranger's", () => {
  const { warnings } = modelOf([
    on("certs", "certs.test", { tls: [{ hosts: ["*.example.com"], secretName: "star" }] }),
    on("shop", HOST, { tls: [{ hosts: [HOST] }] }),
  ]);
  expect(warnings("shop")).toContainEqual(expect.stringContaining("gets a self-signed certificate"));
});

test("of two that ask for a free host at once, a rule beats an older hostname annotation", () => {
  const annotations = { "external-dns.alpha.kubernetes.io/hostname": `${HOST}, extra.test` };
  const owners = ownersAfter([[0, on("old", "old.test", { annotations }), on("shop")]]);
  expect([owners.ownerOf(HOST), owners.ownerOf("extra.test")]).toEqual(["shop", "old"]);
});

test("only the owner's annotation shares a host, and an invalid name in it leaves the rest in force", () => {
  const objects = [on("shop", HOST, sharing("Pay_ments,\r\n Blog")), on("blog", HOST, sharing("*"))];
  const { owners, warnings } = modelOf(objects);
  expect(owners.admittedTo(HOST)).toEqual(["shop", "blog"]);
  expect(warnings("shop")).toContainEqual(expect.stringContaining('"pay_ments" is not a namespace'));
});

test("the operator shares, reserves and reassigns", () => {
  const steps = [[0, on("shop"), on("other")]];
  const admitted = (values, host = HOST) => ownersAfter(steps, values).admittedTo(host);
  expect(admitted({ sharedHosts: { "Shop.Example.com.": "other, third" } })).toEqual(["shop", "other", "third"]);
  expect(admitted({ sharedHosts: { "*.example.com": ["other"] } })).toEqual(["shop", "other"]);
  expect(admitted({ sharedHosts: { "*": "*" } })).toBeUndefined();
  expect(admitted({ hostOwners: { [HOST]: "other" } })).toEqual(["other"]);
  expect(admitted({ hostOwners: { "*.kept.test": "later" } }, "a.kept.test")).toEqual(["later"]);
});

const HOSTS = ["a.test", "b.test", "x.a.test", "*.test", "*.a.test"];
const URLS = ["a.test", "b.test", "c.test", "x.a.test", "y.a.test"].flatMap((host) =>
  ["/", "/a", "/a/b", "/c"].map((path) => new URL(`http://${host}${path}`)),
);
const ANNOTATIONS = [
  {},
  {},
  { canary: "true", "canary-weight": "50" },
  { "server-alias": "a.test, x.a.test, *.a.test" },
  { "auth-tls-secret": "ca" },
  { "auth-url": "http://$host/a/b", "auth-response-headers": "X-User" },
  { "use-regex": "true" },
  { "app-root": "/a" },
  { "server-snippet": "deny all;" },
  { "server-snippet": "lua;" },
  { "server-snippet": "location ~ . { return 302 https://elsewhere.test; }" },
];

function manifestsOf(namespace) {
  const manifest = fc.record({
    namespace,
    hosts: fc.uniqueArray(fc.constantFrom(...HOSTS, null), { minLength: 1, maxLength: 2 }),
    paths: fc.uniqueArray(fc.constantFrom("/", "/a", "/a/b", "/c"), { maxLength: 2 }),
    annotations: fc.constantFrom(...ANNOTATIONS),
    className: fc.constantFrom("caddy", "nginx"),
    defaultBackend: fc.constantFrom(undefined, undefined, "web"),
    tls: fc.constantFrom(
      undefined,
      [{ hosts: ["a.test"], secretName: "tls" }],
      [{ secretName: "tls" }],
      [{ hosts: HOSTS, secretName: "tls" }],
    ),
  });
  return fc.array(manifest, { minLength: 1, maxLength: 4 }).map((all) =>
    all.map(({ annotations, paths, ...options }, n) =>
      withNginx(`${options.namespace}${n}`, annotations, Object.fromEntries(paths.map((path) => [path, "web"])), {
        ...options,
        spec: paths.length > 0 ? {} : { rules: options.hosts.map((host) => (host ? { host } : {})) },
      }),
    ),
  );
}

const SERVICES = ["own", "one", "two"].map((namespace, n) =>
  service("web", { namespace, spec: { clusterIP: `10.0.0.${n + 1}` } }),
);

/** All that decides the request's fate. */
function outcome(model, url: URL) {
  const { winner, httpsRedirect } = explain(model, url);
  const names = [url.hostname, url.hostname.replace(/^[^.]+/, "*")];
  const [asker] = model.noClientAuth.includes(url.hostname)
    ? []
    : names.flatMap((name) => model.clientAuth.filter(({ host }) => host === name));
  const { source, closed, filters, backends } = winner ?? {};
  const targets = backends?.map(({ backend, weight }) => ({ ...backend, weight }));
  return { by: source?.object.name, closed, filters, targets, httpsRedirect, authority: asker?.secret };
}

test("no Ingress of another namespace changes a held host's requests, however old it is", () => {
  const strangers = manifestsOf(fc.constantFrom("one", "two"));
  const property = fc.property(manifestsOf(fc.constant("own")), strangers, fc.boolean(), (own, others, older) => {
    const alone = modelOf([...SERVICES, ...own]);
    const together = modelOf(
      [...SERVICES, ...(older ? [...others, ...own] : [...own, ...others])],
      {},
      alone.owners.record,
    );
    for (const url of URLS.filter(({ hostname }) => alone.owners.ownerOf(hostname))) {
      expect(together.owners.ownerOf(url.hostname)).toBe("own");
      expect(outcome(together.model, url), url.href).toEqual(outcome(alone.model, url));
    }
    for (const { host, object, source } of together.model.certificates) {
      if (typeof source === "object" && host && alone.owners.ownerOf(host)) expect(object.namespace, host).toBe("own");
    }
  });
  fc.assert(property, { seed: 10, numRuns: Number(process.env.PROPERTY_RUNS ?? 300) });
});

const anyones = manifestsOf(fc.constantFrom("own", "one", "two"));

test("a second decision changes nothing", () => {
  const property = fc.property(anyones, anyones, (before, after) => {
    const [once, twice] = [[1], [1, 2]].map((seconds) =>
      ownersAfter([[0, ...before], ...seconds.map((second) => [second, ...after])]),
    );
    expect(twice.record).toEqual(once.record);
  });
  fc.assert(property, { seed: 11, numRuns: Number(process.env.PROPERTY_RUNS ?? 200) });
});

test("the first record of a cluster that had none sends every request of a named host where it went before", () => {
  // A snippet that is understood starts to take effect with the same upgrade.
  const isUnderstood = ({ metadata }) => /deny|return/.test(Object.values(metadata.annotations).join());
  const property = fc.property(
    anyones.map((all) => all.filter((it) => !isUnderstood(it))),
    (objects) => {
      const before = modelOf([...SERVICES, ...objects], { configFormats: [1] });
      const after = modelOf([...SERVICES, ...objects], {}, inheritedRecord(before.served, before.options));
      for (const url of URLS) {
        const [was, is] = [before, after].map(({ model }) => outcome(model, url));
        const answerOf = ({ by, closed, filters, targets }) => [
          by,
          closed,
          filters && filterOf(filters, "redirect"),
          targets?.[0]?.address,
        ];
        if (was.by && !was.closed && !was.targets[0]?.why) expect(answerOf(is), url.href).toEqual(answerOf(was));
      }
    },
  );
  fc.assert(property, { seed: 12, numRuns: Number(process.env.PROPERTY_RUNS ?? 300) });
});
