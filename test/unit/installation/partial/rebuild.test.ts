import fc from "fast-check";
import { expect, test } from "vitest";
import { LIST_LIMIT } from "../../../../shared/installation/partial/index-entry.ts";
import { ingress, service } from "../../../support/builders.ts";
import { configMap } from "../../../support/cli.ts";
import { withNginx } from "../../../support/routes.ts";
import { awaitsResync, comparable, keyFor, World } from "./world.ts";

const NAMESPACES = ["one", "two", "three"];
const NAMES = ["a.test", "b.test", "www.b.test", "x.a.test", "y.a.test", "c.org", "d.org", "auth.org"];
const ANNOTATIONS = [
  { canary: "true", "canary-weight": "50" },
  { "server-alias": "y.a.test, d.org" },
  { "server-alias": "*.a.test" },
  { "from-to-www-redirect": "true" },
  { "auth-tls-secret": "ca" },
  { "auth-url": "http://$host/a/b", "auth-response-headers": "X-User" },
  { "auth-url": "http://auth.org/a", "auth-response-headers": "X-Team" },
  { "auth-url": "http://d.org/" },
  { "auth-url": "http://web.two.svc/" },
  { "auth-url": "http://api.one/" },
  { "auth-url": "http://127.0.0.9/" },
  { "allowlist-source-range": "192.0.2.0/24" },
  { "default-backend": "errors", "custom-http-errors": "404" },
  { "use-regex": "true" },
  { "app-root": "/a" },
  { "permanent-redirect": "https://c.org/" },
  { "ssl-passthrough": "true" },
  { "server-snippet": "deny all;" },
  { "server-snippet": "lua;" },
  { "server-snippet": "add_header A b; rewrite ^/old /a/b last; location ~ /secret { deny all; }" },
  { "forecaddie.io/share-hosts": "two" },
  { "forecaddie.io/share-hosts": "*" },
  { "external-dns.kubernetes.io/hostname": "c.org" },
];
const OPTIONS = [
  {},
  {},
  { hostGraceSeconds: 0 },
  { hostGraceSeconds: 0, crossNamespaceCanaries: true, sharedHosts: { "*": ["*"] } },
  { hostOwners: { "x.a.test": "two", "*.org": "one" }, sharedHosts: { "*.org": ["two"] } },
  { defaultBackend: "one/web", email: "ops@example.com" },
  { globalAuth: { url: "http://auth.org/a", "response-headers": "X-Global" }, defaultBackend: "one/api" },
  { budget: { hosts: 4, rows: 6 } },
];

/** Mostly the first. */
const rarely = (usual, other, weight = 6) => fc.oneof({ arbitrary: usual, weight }, other);
const none = fc.constant(undefined);
const host = rarely(fc.constantFrom(...NAMES), fc.constantFrom("*.test", "*.a.test", "*.a.test", "*.org", null));
const namespace = fc.constantFrom(...NAMESPACES);
const backend = fc.constantFrom("web", "api", "errors");
const path = fc.constantFrom("/", "/a", "/a/b", "/c/", "/.well-known/acme-challenge/token");

const anIngress = fc
  .record({
    name: fc.constantFrom("p", "q", "r"),
    namespace,
    hosts: fc.uniqueArray(host, { minLength: 1, maxLength: 2 }),
    paths: rarely(fc.dictionary(path, backend, { minKeys: 1, maxKeys: 2 }), fc.constant({}), 12),
    annotations: fc.array(fc.constantFrom(...ANNOTATIONS), { maxLength: 2 }),
    className: rarely(fc.constantFrom("caddy", "nginx"), fc.constant("other"), 12),
    defaultBackend: rarely(none, backend),
    tls: rarely(
      none,
      fc.record({
        hosts: fc.option(fc.array(host.filter(Boolean), { maxLength: 2 }), { nil: undefined }),
        secretName: fc.constantFrom("tls", "other"),
      }),
      1,
    ),
  })
  .map(({ name, annotations, paths, tls, ...options }) => {
    const spec = Object.keys(paths).length === 0 &&
      name === "r" && { rules: options.hosts.map((one) => ({ host: one ?? undefined })) };
    return withNginx(name, Object.assign({}, ...annotations), paths, { ...options, spec, tls: tls && [tls] });
  });

const aService = fc
  .record({ name: backend, namespace, port: rarely(fc.constant(80), fc.constant(81)), kind: fc.nat(5) })
  .map(({ name, kind, ...options }) => {
    const own = `10.0.${NAMESPACES.indexOf(options.namespace)}.${name.length}${kind}`;
    // No two Services can have one address.
    const clusterIP = name === "web" && options.namespace === "two" && kind < 3 ? "127.0.0.9" : own;
    const spec = kind === 5 ? { type: "ExternalName", externalName: "127.0.0.9" } : { clusterIP };
    return service(name, { ...options, spec });
  });

const change = fc.record({
  object: rarely(anIngress, aService, 3),
  removes: rarely(fc.constant(false), fc.constant(true), 3),
});
const start = fc.record({
  values: fc.constantFrom(...OPTIONS),
  objects: fc.tuple(fc.array(aService, { minLength: 6, maxLength: 12 }), fc.array(anIngress, { maxLength: 6 })),
});
const numRuns = Number(process.env.PROPERTY_RUNS ?? 25);

const apply = (world, { object, removes }) => (removes ? world.remove(object) : world.put(object));

test("after any change, a partial build gives the hosts, index, owners, ledger and Warnings of a whole one", async () => {
  const counts = { partial: 0, whole: 0 };
  const steps = fc.array(fc.array(change, { minLength: 1, maxLength: 2 }), { minLength: 10, maxLength: 15 });
  const property = fc.asyncProperty(start, steps, async ({ values, objects }, history) => {
    const world = new World(values, objects.flat());
    for (const changes of history) {
      for (let passes = 0; passes < 2 && awaitsResync(world); passes++) world.state = world.whole();
      const hadGuests = awaitsResync(world);
      const keys = changes.flatMap((one) => apply(world, one));
      const expected = world.whole();
      counts[(await world.follow(keys)) ? "partial" : "whole"]++;
      expect(comparable(world.state, hadGuests)).toEqual(comparable(expected, hadGuests));
    }
  });
  await fc.assert(property, { seed: 17, numRuns, endOnFailure: true });
  expect(counts.partial).toBeGreaterThan(2 * counts.whole);
});

test("when events are lost, the config is still that of the objects as they were last read", async () => {
  const steps = fc.array(fc.tuple(change, fc.boolean()), { minLength: 10, maxLength: 15 });
  const property = fc.asyncProperty(start, steps, async ({ values, objects }, history) => {
    const world = new World({ ...values, hostGraceSeconds: 600 }, objects.flat());
    let read = new Map(world.objects);
    for (const [one, isLost] of history) {
      const keys = apply(world, one);
      if (isLost) continue;
      if (!(await world.follow(keys))) read = new Map(world.objects);
      else for (const key of world.fetched) read.set(key, world.objects.get(key));
      // A Service that nothing uses is not in the index, so a lost event for it shows once it is read.
      expect(comparable(world.state)).toEqual(comparable(world.whole([...read.values()].filter(Boolean))));
    }
  });
  await fc.assert(property, { seed: 18, numRuns, endOnFailure: true });
});

const web = service("web", { spec: { clusterIP: "10.0.0.1" } });
const wildcardTls = [{ hosts: ["*.example.com"], secretName: "wildcard" }];
const app = (name, annotations = {}) => withNginx(name, annotations, { "/": "web" }, { tls: wildcardTls });
const crowd = (make) => Array.from({ length: 2 * LIST_LIMIT }, (_, n) => make(`app${n}`));

test("Ingresses that share a Service, a certificate and an auth-url are not read for one another", async () => {
  const guarded = (name) => app(name, { "auth-url": "http://auth.example.com/", "auth-response-headers": "X-User" });
  const login = [service("login", { spec: { clusterIP: "10.0.0.2" } }), ingress("auth", { "/": "login" })];
  const world = new World({}, [web, ...login, ...crowd(guarded)]);
  for (const keys of [
    () => world.put(guarded("new")),
    () => world.remove(guarded("new")),
    () => world.put(guarded("app0")),
  ]) {
    expect(await world.follow(keys())).toBe(true);
    expect(world.fetched.length).toBeLessThanOrEqual(6);
    expect(comparable(world.state)).toBe(comparable(world.whole()));
  }
  expect(Math.max(...[...world.state.index.values()].map((it) => JSON.stringify(it).length))).toBeLessThan(400);
});

test("a guard on one route to a Service reserves its headers on all the others", async () => {
  const guard = app("admin", { "auth-url": "http://login.example.org/", "auth-response-headers": "X-User" });
  for (const others of [[app("shop")], crowd(app)]) {
    const world = new World({}, [web, ...others]);
    const { name } = others.at(-1).metadata;
    const entry = () => JSON.stringify(world.state.hosts.get(`${name}.example.com`));
    expect(entry()).not.toMatch(/X-User/i);
    await world.follow(world.put(guard));
    expect(entry()).toMatch(/X-User/i);
    await world.follow(world.put(app("late")));
    expect(JSON.stringify(world.state.hosts.get("late.example.com"))).toMatch(/X-User/i);
  }
});

test("after any change of ConfigMaps and of those that name them, a partial build equals a whole one", async () => {
  const [name, space] = [fc.constantFrom("m", "n"), fc.constantFrom("default", "two")];
  const data = fc.constantFrom({ "X-A": "1" }, { "X-A": "2" }, { "X-A": "a".repeat(900) }, { Upgrade: "1" });
  const named = fc.constantFrom("m", "n", "two/m", "two/n", "");
  const user = (it, answers, checks) =>
    app(it, { "custom-headers": answers, "auth-url": "http://web.default.svc/", "auth-proxy-set-headers": checks });
  const object = fc.oneof(
    fc.tuple(space, name, data).map((parts) => configMap(...parts)),
    fc.tuple(fc.constantFrom("p", "q", "r"), named, named).map((parts) => user(...parts)),
  );
  const steps = fc.array(fc.record({ object, removes: rarely(fc.constant(false), fc.constant(true)) }), {
    minLength: 15,
  });
  const counts = { partial: 0, whole: 0 };
  const property = fc.asyncProperty(steps, async (history) => {
    const world = new World({ sharedConfigMaps: ["two/m"], budget: { characters: 2000 } }, [web]);
    for (const one of history) {
      const keys = apply(world, one);
      const expected = world.whole();
      counts[(await world.follow(keys)) ? "partial" : "whole"]++;
      expect(comparable(world.state)).toEqual(comparable(expected));
    }
  });
  await fc.assert(property, { seed: 19, numRuns: 10, endOnFailure: true });
  expect(counts.partial).toBeGreaterThan(2 * counts.whole);
});

test("a ConfigMap that too many Ingresses name builds everything", async () => {
  const map = (value) => configMap("default", "map", { "X-A": value });
  const world = new World({}, [web, map("old"), ...crowd((name) => app(name, { "custom-headers": "map" }))]);
  expect(await world.follow(world.put(map("new")))).toBe(false);
});

test("a list that became a number is a list again once it is short", async () => {
  const apps = crowd(app);
  const world = new World({}, [web, ...apps]);
  await world.follow(world.remove(...apps.slice(LIST_LIMIT / 2)));
  expect(world.state.index.get(keyFor(web)).linked.uses).toHaveLength(LIST_LIMIT / 2);
});

test("a Service that nothing uses is the only object that its change reads", async () => {
  const world = new World({}, [web, app("shop")]);
  const { state } = world;
  expect(await world.follow(world.put(service("unused")))).toBe(true);
  expect(world.fetched).toEqual(["s default/unused"]);
  expect(world.state).toEqual(state);
});

test("a guard that has moved is not lost to the build for an earlier event", async () => {
  const shop = { host: "shop.test" };
  const guard = (name) => withNginx(name, { "allowlist-source-range": "192.0.2.0/24" }, { "/admin": "web" }, shop);
  const world = new World({}, [service("web"), ingress("open", { "/": "web" }, shop), guard("old")]);
  const earlier = world.put(ingress("open", { "/": "api" }, shop));
  world.put(guard("young"));
  world.remove(guard("old"));
  await world.follow([earlier].flat());
  expect(world.state.hosts.get("shop.test").rows.map(({ path }) => path)).toEqual(["/admin", "/"]);
});
