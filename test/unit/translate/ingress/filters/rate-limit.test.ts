import { expect, test } from "vitest";
import { render } from "../../../../../shared/caddy/render.ts";
import { filterOf } from "../../../../../shared/model/filters.ts";
import { describeFilters } from "../../../../../shared/translate/ingress/filters/index.ts";
import { ingress, service } from "../../../../support/builders.ts";
import { modelOf, optionsOf, withNginx } from "../../../../support/routes.ts";

const web = service("web", { spec: { clusterIP: "10.0.0.1" } });

function translate(annotations, options = {}) {
  const { model, warnings } = modelOf([web, withNginx("shop", annotations)], options);
  const [route] = model.hosts.find(({ host }) => host === "shop.example.com").routes;
  return { route, limit: filterOf(route.filters, "rateLimit"), warnings: warnings("shop") };
}

test.for(["", "0", "off", "-1"])("the limit %j is none, and raises no Warning", (value) => {
  expect(translate({ "limit-rps": value })).toMatchObject({
    limit: undefined,
    warnings: [],
    route: { closed: undefined },
  });
});

test("an invalid setting never lets more in", () => {
  const closed = translate({ "limit-rps": "10r/s" });
  expect(closed.route.closed).toContain("limit-rps");
  expect(closed.warnings).toEqual([expect.stringMatching(/"10r\/s" is not a whole number.*503/)]);
  const sloppy = { "limit-rpm": " 7\r\n", "limit-burst-multiplier": "x", "limit-allowlist": "10.0.0.1, 10.0/8" };
  expect(translate(sloppy)).toMatchObject({
    limit: { perMinute: 7, burstFactor: 1, exempt: ["10.0.0.1/32"] },
    warnings: { length: 2 },
  });
});

test("a name that ingress-nginx ignores too closes nothing", () => {
  const { route, warnings } = translate({ "rate-limit-connections": "5", "rate-limit": "100" });
  expect([route.closed, warnings.length]).toEqual([undefined, 2]);
});

test("an Ingress's own setting replaces a default in any dialect", () => {
  const options = { annotationDefaults: { "requests-per-second": 10, "limit-allowlist": "10.0.0.0/8" } };
  expect(translate({}, options).limit).toMatchObject({ perSecond: 10, exempt: ["10.0.0.0/8"] });
  const own = translate({ "limit-rps": "50", "limit-whitelist": "::1" }, options);
  expect(own.limit).toMatchObject({ perSecond: 50, exempt: ["::1/128"] });
  expect(translate({ "limit-rps": "0" }, options).limit).toBeUndefined();
});

test("of two names for one setting, one wins and the other gets a Warning", () => {
  expect(translate({ "limit-rps": "5", "forecaddie.io/requests-per-second": "9" })).toMatchObject({
    limit: { perSecond: 9 },
    warnings: [expect.stringContaining("takes its place")],
  });
});

test("until the chart is upgraded, the route is served as before, and a Warning says why", () => {
  const { route, limit, warnings } = translate({ "limit-rps": "5" }, { configFormats: [1] });
  expect([route.closed, limit]).toEqual([undefined, undefined]);
  expect(warnings).toEqual([expect.stringContaining("once the cluster's chart is upgraded")]);
});

test("explain describes the limits", () => {
  const annotations = {
    "limit-rps": "1",
    "limit-rpm": "30",
    "limit-connections": "4",
    "limit-allowlist": "10.0.0.0/8",
  };
  expect(describeFilters(translate(annotations).route)).toEqual([
    "limits each client address to 1 request a second (burst 5) and 30 requests a minute (burst 150) and 4 requests at once on each Caddy pod, except 10.0.0.0/8",
  ]);
});

test("Ingresses with different limits share a profile, and the others have nothing of it", () => {
  const limited = [{ "limit-rps": "1" }, { "limit-connections": "2", "limit-allowlist": "::1" }];
  const objects = [web, ingress("open", { "/": "web" }), ...limited.map((one, n) => withNginx(`shop${n}`, one))];
  const { model, options } = modelOf(objects);
  const { document, hosts } = render(model, options);
  expect(hosts.get("shop0.example.com").parts).toEqual(hosts.get("shop1.example.com").parts);
  expect(JSON.stringify([document, hosts.get("open.example.com")])).not.toMatch(/rate_limit|limiter/);
});

test("a status that is no error is refused", () => {
  expect(() => optionsOf({ rateLimitStatus: 200 })).toThrow("rateLimitStatus");
});
