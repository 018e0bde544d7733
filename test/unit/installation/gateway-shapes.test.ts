import fc from "fast-check";
import { expect, test } from "vitest";
import { wellFormed } from "../../../shared/installation/gateway/shapes.ts";
import { service } from "../../support/builders.ts";
import * as api from "../../support/gateway-objects.ts";
import { translated } from "../translate/gateway/translated.ts";

const named = [{ name: "x-a", value: "1" }];
const path = { type: "ReplaceFullPath", replaceFullPath: "/" };
const filters = [
  { type: "RequestHeaderModifier", requestHeaderModifier: { set: named, remove: ["x-b"] } },
  { type: "RequestRedirect", requestRedirect: { hostname: "a.test", path, statusCode: 301 } },
  { type: "CORS", cors: { allowOrigins: ["*"], allowMethods: ["GET"] } },
];
const backendRefs = [api.backendRef("web", { weight: 1 })];
const frontend = { default: { validation: { caCertificateRefs: [{ name: "ca" }] } } };
const OBJECTS = [
  api.gateway("edge", [api.listener("http", { from: { "kubernetes.io/metadata.name": "default" } })], {
    spec: { allowedListeners: { namespaces: { from: "All" } }, addresses: [{ type: "IPAddress" }], tls: { frontend } },
  }),
  api.listenerSet("more", "edge", [api.listener("tls", { secret: "other/tls", hostname: "a.test" })]),
  api.httpRoute("shop", "edge", [
    { matches: [{ path: { value: "/a" }, method: "GET", headers: named }], filters, timeouts: { request: "1s" } },
  ]),
  api.grpcRoute("api", "edge#http", [{ matches: [{ method: { service: "a.B" } }], backendRefs }]),
  api.referenceGrant("other", "default", { fromKind: "ListenerSet", toKind: "Secret" }),
  api.backendTlsPolicy("web", "web.test", "ca"),
];

const pathsIn = (value, at = []) =>
  typeof value === "object" ? [at, ...Object.entries(value).flatMap(([key, it]) => pathsIn(it, [...at, key]))] : [at];

test("whatever a CRD that checks nothing lets through, the objects that are kept can be translated", () => {
  const kept = (objects) => objects.flatMap((object) => wellFormed(object, [object]));
  expect(kept(OBJECTS)).toEqual(OBJECTS);
  const places = OBJECTS.flatMap(({ spec }, index) => pathsIn(spec, [index, "spec"]));
  const property = fc.property(
    fc.constantFrom(...places),
    fc.constantFrom(undefined, null, 7, "", "x", [], [null], {}),
    (place, value) => {
      const objects = structuredClone(OBJECTS);
      place.slice(0, -1).reduce((parent, key) => parent[key], objects)[place.at(-1)] = value;
      expect(translated([service("web"), ...kept(JSON.parse(JSON.stringify(objects)))]).results.classes).toHaveLength(
        1,
      );
    },
  );
  fc.assert(property, { seed: 20, numRuns: Number(process.env.PROPERTY_RUNS ?? 300) });
});
