import fc from "fast-check";
import { expect, test } from "vitest";
import { LIST_LIMIT } from "../../../../shared/installation/partial/index-entry.ts";
import { service } from "../../../support/builders.ts";
import * as api from "../../../support/gateway-objects.ts";
import { withNginx } from "../../../support/routes.ts";
import { awaitsResync, comparable, keyFor, World } from "./world.ts";

const { backendRef, gateway, gatewayClass, grpcRoute, httpRoute, listener, referenceGrant } = api;

const OPTIONS = [{}, { hostGraceSeconds: 0 }, { email: "ops@example.com" }, { budget: { hosts: 3, rows: 8 } }];
const namespace = fc.constantFrom("one", "two");
const host = fc.constantFrom("a.test", "x.a.test", "y.x.a.test", "*.a.test", "*.test", "b.org");
const backend = fc.constantFrom("web", "api", "two/web");
const annotations = fc.constantFrom({}, {}, { "forecaddie.io/share-hosts": "*" });

const edge = (from = "All") =>
  gateway(
    "edge",
    [
      listener("any", { from }),
      listener("wide", { from, hostname: "*.a.test" }),
      listener("tls", { from, protocol: "HTTPS", port: 443 }),
    ],
    { namespace: "one" },
  );
const FRAME = [gatewayClass(), edge(), gateway("own", [listener("any")], { namespace: "two" })];
const systemPolicy = api.backendTlsPolicy("web", "web.test", "", { namespace: "two" });
systemPolicy.spec.validation = { hostname: "web.test", wellKnownCACertificates: "System" };

const aRoute = fc
  .record({
    name: fc.constantFrom("p", "q", "r"),
    namespace,
    annotations,
    hostnames: fc.uniqueArray(host, { maxLength: 2 }),
    parents: fc.uniqueArray(fc.constantFrom("one/edge", "one/edge#any", "two/own", "other"), {
      minLength: 1,
      maxLength: 2,
    }),
    paths: fc.dictionary(fc.constantFrom("/", "/a", "/b"), backend, { minKeys: 1, maxKeys: 2 }),
    kind: fc.nat(3),
  })
  .map(({ name, parents, paths, kind, ...options }) =>
    kind > 0
      ? httpRoute(name, parents, paths, options)
      : grpcRoute(name, parents, [{ backendRefs: [backendRef("api")] }], options),
  );
const anIngress = fc
  .record({ namespace, hosts: fc.tuple(host), guarded: fc.boolean() })
  .map(({ guarded, ...options }) => {
    const guard = { "auth-url": "http://auth.org/", "auth-response-headers": "X-User" };
    return withNginx("p", guarded ? guard : {}, { "/": "web" }, options);
  });
const aService = fc
  .record({ name: fc.constantFrom("web", "api"), namespace, port: fc.constantFrom(80, 80, 81) })
  .map(({ name, ...options }) => service(name, { ...options, spec: { clusterIP: "10.0.0.1" } }));
const ofFrame = fc.constantFrom(edge(), edge("Same"), referenceGrant("two", "one"), systemPolicy);
const anObject = fc.oneof(
  { arbitrary: aRoute, weight: 10 },
  { arbitrary: aService, weight: 2 },
  { arbitrary: anIngress, weight: 2 },
  ofFrame,
);

test("after any change to routes, a partial build gives the hosts, index, owners, ledger and Warnings of a whole one", async () => {
  const counts = { partial: 0, whole: 0 };
  const change = fc.tuple(anObject, fc.nat(3));
  const steps = fc.array(fc.array(change, { minLength: 1, maxLength: 2 }), { minLength: 12, maxLength: 18 });
  const start = fc.array(aService, { minLength: 4, maxLength: 6 });
  const property = fc.asyncProperty(fc.constantFrom(...OPTIONS), start, steps, async (values, services, history) => {
    const world = new World({ ...values, gatewayApi: true }, [...FRAME, ...services]);
    for (const changes of history) {
      for (let passes = 0; passes < 2 && awaitsResync(world); passes++) world.state = world.whole();
      const hadGuests = awaitsResync(world);
      const keys = changes.flatMap(([one, kind]) =>
        kind === 0 && one.kind !== "Gateway" ? world.remove(one) : world.put(one),
      );
      const expected = world.whole();
      counts[(await world.follow(keys)) ? "partial" : "whole"]++;
      expect(comparable(world.state, hadGuests)).toEqual(comparable(expected, hadGuests));
    }
  });
  await fc.assert(property, { seed: 20, numRuns: Number(process.env.PROPERTY_RUNS ?? 15), endOnFailure: true });
  expect(counts.partial).toBeGreaterThan(2 * counts.whole);
});

const web = service("web", { spec: { clusterIP: "10.0.0.1" } });
const app = (name, options?) => httpRoute(name, "edge", { "/": "web" }, options);
const shared = [gatewayClass(), gateway("edge"), web];

test("routes that share a Gateway and a Service are not read for one another", async () => {
  const crowd = Array.from({ length: 2 * LIST_LIMIT }, (_, n) => app(`app${n}`));
  const world = new World({ gatewayApi: true }, [...shared, ...crowd]);
  for (const keys of [() => world.put(app("new")), () => world.remove(app("new"))]) {
    expect(await world.follow(keys())).toBe(true);
    expect(world.fetched.sort()).toEqual([keyFor(app("new")), keyFor(web)]);
    expect(comparable(world.state)).toEqual(comparable(world.whole()));
  }
});

test("a change to our Gateway builds everything, and a new namespace or another class's Gateway nothing", async () => {
  const selecting = gateway("edge", [listener("http", { from: { team: "shop" } })]);
  const world = new World({ gatewayApi: true }, [...shared, app("shop")]);
  const labelled = (team) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name: "default", labels: { team } } });
  expect(await world.follow(world.put(selecting))).toBe(false);
  expect(await world.follow(world.put(labelled("blog"), gateway("theirs", undefined, { className: "other" })))).toBe(
    true,
  );
  expect(world.fetched).toEqual([]);
  expect(await world.follow(world.put(labelled("shop")))).toBe(false);
});

test("a budget refuses only growth, counts Ingresses and routes together, and admits the rest once there is room", async () => {
  const first = withNginx("first", {}, { "/": "web" });
  const world = new World({ gatewayApi: true, budget: { hosts: 2 } }, [...shared, first, app("shop")]);
  const tables = () => [...world.state.index.keys()].filter((key) => /^t \w/.test(key)).sort();
  const warnings = (name) => world.state.warnings.get(keyFor(app(name))) ?? [];

  await world.follow(world.put(app("late")));
  expect(warnings("late")).toEqual([expect.stringMatching(/^The route is not served: .* budget of 2 hosts/)]);
  expect(world.state.owners.has("late.example.com")).toBe(false);

  await world.follow(world.put(app("shop", { hostnames: ["more.example.com", "shop.example.com"] })));
  expect(warnings("shop")).toEqual([expect.stringContaining("that were added to the route are not served")]);
  expect(tables()).toEqual(["t shop.example.com:20000"]);

  await world.follow(world.remove(first));
  expect(tables()).toEqual(["t more.example.com:20000", "t shop.example.com:20000"]);
  await world.follow(world.put(app("shop")));
  expect(tables()).toEqual(["t late.example.com:20000", "t shop.example.com:20000"]);
  expect([...warnings("late"), ...warnings("shop")]).toEqual([]);
});
