import fc from "fast-check";
import { expect, test } from "vitest";
import { profileKeyOf } from "../../../../shared/caddy/cost.ts";
import { admit, NO_LEDGER } from "../../../../shared/installation/budget/admit.ts";
import { filterOf } from "../../../../shared/model/filters.ts";
import { coversHeader, oneEditEach } from "../../../../shared/model/headers.ts";
import { closes } from "../../../../shared/model/verdict.ts";
import { withMaps } from "../../../../shared/translate/ingress/annotations/config-maps.ts";
import { withOptionMaps } from "../../../../shared/translate/ingress/installation-headers.ts";
import { parseIngress } from "../../../../shared/translate/ingress/parse.ts";
import { service } from "../../../support/builders.ts";
import { configMap } from "../../../support/cli.ts";
import { modelOf, optionsOf, withNginx } from "../../../support/routes.ts";

const build = (annotations, ...others) => modelOf([service("web"), withNginx("shop", annotations), ...others]);
const routeOf = ({ model }) => model.hosts[0].routes[0];

test("one edit for each name has the effect of them all in order", () => {
  const apply = (edits) => {
    const headers = new Map(["x-a", "x-ab", "y"].map((name) => [name, "sent"]));
    for (const { action, name, value } of edits) {
      const [key, before] = [name.toLowerCase(), headers.get(name.toLowerCase())];
      if (action === "remove") for (const it of headers.keys()) coversHeader(name, it) && headers.delete(it);
      else headers.set(key, [...(action === "add" && before ? [before, ", "] : []), ...value].join(""));
    }
    return Object.fromEntries(headers);
  };
  const name = fc.constantFrom("X-A", "x-a", "X-Ab", "Y", "Z");
  const edit = fc.oneof(
    fc.record({ action: fc.constantFrom("set", "add"), name, value: fc.constantFrom(["1"], ["2"]) }),
    fc.record({ action: fc.constant("remove"), name: fc.oneof(name, fc.constantFrom("X-*", "X-A*", "X-Ab*")) }),
  );
  const property = fc.property(fc.array(edit, { maxLength: 8 }), (edits) => {
    const settled = oneEditEach(edits);
    expect(new Set(settled.map((it) => it.name.toLowerCase())).size).toBe(settled.length);
    expect(apply(settled)).toEqual(apply(edits));
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test("Ingresses whose headers differ only in names and values share a profile", () => {
  const keys = ["a", "b"].map((it) => {
    const lines = { "forecaddie.io/set-request-headers": `X-${it}: ${it} $host`, "custom-headers": "map" };
    return profileKeyOf(routeOf(build(lines, configMap("default", "map", { [it]: it }))));
  });
  expect(keys[0]).toBe(keys[1]);
});

test("an invalid line costs only itself in an answer, and closes the routes in a request", () => {
  const lines = "X-A: 1\nConnection: close\nsesame";
  const answer = build({ "forecaddie.io/set-response-headers": lines });
  expect(filterOf(routeOf(answer).filters, "responseHeaders").edits).toEqual([
    { action: "set", name: "X-A", value: ["1"] },
  ]);
  expect(answer.warnings("shop")).toEqual([
    expect.stringContaining('"Connection" is not a header that can be changed'),
  ]);
  for (const annotations of [
    { "forecaddie.io/set-request-headers": "sesame" },
    { "forecaddie.io/remove-request-headers": "X-*" },
  ]) {
    const request = build(annotations);
    expect(routeOf(request).closed).toBeDefined();
    expect(request.warnings("shop").join()).not.toContain("sesame");
  }
});

test("where ConfigMaps may not be read, only those for authentication close routes", () => {
  const closed = (annotations) => {
    const options = optionsOf();
    const ingress = withMaps(withNginx("shop", annotations), options, () => "forbidden");
    const { settings, problems } = parseIngress({ ingress, nginx: true }, options);
    expect(problems).toMatchObject([{ message: expect.stringContaining("upgrade the chart") }]);
    return settings.findings.some(closes);
  };
  expect(closed({ "custom-headers": "map" })).toBe(false);
  expect(closed({ "auth-url": "https://auth.test/", "auth-proxy-set-headers": "map" })).toBe(true);
});

test("a ConfigMap's content is charged to the namespace's budget", () => {
  const isRefused = (value) => {
    const objects = [withNginx("shop", { "custom-headers": "map" }), configMap("default", "map", { "X-A": value })];
    const { served, options } = modelOf(objects, { budget: { characters: 1000 } });
    return admit(served, options, NO_LEDGER).served[0].refusal !== undefined;
  };
  expect([isRefused("a"), isRefused("a".repeat(1000))]).toEqual([false, true]);
});

test("an Ingress whose ConfigMap grows far past the budget answers 503, and keeps its hosts", () => {
  const paths = Object.fromEntries(Array.from({ length: 600 }, (_, n) => [`/${n}`, "web"]));
  const admitted = (value, ledger) => {
    const objects = [
      withNginx("shop", { "custom-headers": "map" }, paths),
      configMap("default", "map", { "X-A": value }),
    ];
    const { served, options } = modelOf(objects);
    return admit(served, options, { ...NO_LEDGER, ledger });
  };
  const { changes } = admitted("a", new Map());
  expect(admitted("a".repeat(16_000), changes).served[0].refusal).toMatchObject({ frozen: true });
});

test("an option's ConfigMap comes before its own values, without its invalid entries", () => {
  const given = optionsOf({ responseHeadersFrom: "ops/map", responseHeaders: "set:\n  X-A: |\n    a\n    b\n" });
  const { options, faults } = withOptionMaps(given, () => [
    ["X-A", "1"],
    ["X-B", " 2\r\n"],
    ["Upgrade", "h2c"],
  ]);
  expect(options.responseHeaders).toEqual({ set: { "X-A": "a b", "X-B": "2" } });
  expect(faults).toEqual([expect.stringContaining('The key "Upgrade" of ConfigMap "ops/map" is left out')]);
});

test.for([
  [{ responseHeaders: { "X-A": "1" } }, "X-A"],
  [{ requestHeaders: { set: { "X A": "1" } } }, "is not a header's name"],
  [{ requestHeaders: { remove: ["Transfer-Encoding"] } }, "the proxy manages it"],
  [{ requestHeaders: { remove: ["X-*"] } }, "narrow enough"],
  [{ hideHeaders: ["*"] }, "is not a header's name"],
  [{ sharedConfigMaps: ["ops"] }, "namespace/name"],
  [{ annotationDefaults: { "custom-headers": "ops/map" } }, "cannot have a default"],
])("the options %j are an error", ([values, message]) => {
  expect(() => optionsOf(values)).toThrow(message);
});
