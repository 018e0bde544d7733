import fc from "fast-check";
import { explain } from "../../../shared/inspect/reasons.ts";
import { expressionFault, pathExpressionFault } from "../../../shared/model/expressions.ts";
import { expression, expressionPath, referenceMatch } from "../../support/expressions.ts";
import { expect, ingress, service } from "../../support/index.ts";
import { specific, test, withNginx } from "../../support/routes.ts";

const REGEX = { "use-regex": "true" };
const SHUT = { "denylist-source-range": "0.0.0.0/0" };
const REPORTED = ["/x|^/y", "/x|(^/y)", "/?^/y", "/x|\\A/y", "/(?!x).*", "/((?!x|y/)(.*))"];

test.for([2, 1])(
  "in format %i, Caddy and explain read an expression as JavaScript does",
  async (format, { routes }) => {
    const faultOf = format === 1 ? expressionFault : pathExpressionFault;
    const count = Number(process.env.PROPERTY_RUNS ?? 120);
    const all = [...REPORTED, ...fc.sample(expression, { seed: 3, numRuns: count })].filter((one) => !faultOf(one));
    const annotations = { ...REGEX, "x-forwarded-prefix": "$1,$2" };
    const { model, problems } = await routes.serve(
      [service("web"), ...all.map((one, n) => withNginx(`e${n}`, annotations, { [one]: specific("web") }))],
      { configFormats: [format] },
    );
    expect(problems).toEqual([]);
    let matched = 0;
    for (const [n, one] of all.entries()) {
      for (const path of ["/y", ...fc.sample(expressionPath, { seed: n, numRuns: 7 })]) {
        const match = referenceMatch(one, path);
        const echo = await routes.echo(`e${n}.example.com${path}`);
        const captures = match && `${match[1] ?? ""},${match[2] ?? ""}`;
        expect(echo?.headers["x-forwarded-prefix"] ?? null, `${one} on ${path}`).toBe(captures);
        const { winner } = explain(model, new URL(`http://e${n}.example.com${path}`));
        expect(Boolean(winner), `explain: ${one} on ${path}`).toBe(Boolean(match));
        if (match) matched++;
      }
    }
    expect(matched).toBeGreaterThan(all.length);
  },
);

test("a leading negative look-ahead leaves what it names to the other rules", async ({ routes }) => {
  const host = "shop.test";
  const { problems } = await routes.serve([
    ...["web", "api", "rest"].map((name) => service(name)),
    withNginx("web", { "rewrite-target": "/site/$1" }, { "/((?!admin|api/).*)": specific("web") }, { host }),
    withNginx("api", REGEX, { "/api/(?!internal)(?!debug)": specific("api") }, { host }),
    ingress("rest", { "/": "rest" }, { host }),
    withNginx("alone", REGEX, { "/(?!admin).*": specific("web") }),
  ]);
  expect(problems).toEqual([]);
  expect((await routes.echo(`${host}/cart/admin`)).url).toBe("/site/cart/admin");
  const expected = {
    "shop.test/ADMIN/x": "rest",
    "shop.test/apis": "web",
    "shop.test/api/x": "api",
    "shop.test/api/debug": "rest",
    "alone.example.com/x%2Fy;z": "web",
    "alone.example.com/%61dmin": 404,
    // Some backends read each of these as /admin.
    "alone.example.com/x/..%2Fadmin": 404,
    "alone.example.com/;x/admin": 400,
    "alone.example.com/%5Cadmin": 400,
  };
  for (const [url, outcome] of Object.entries(expected)) expect(await routes.outcome(url), url).toBe(outcome);
});

test("a guarded path that cannot be honoured never falls to an open rule", async ({ routes }) => {
  const at = (host: string) => ({ host, className: "nginx" });
  const long = `/${"a".repeat(60)}`;
  const objects = [
    service("web"),
    withNginx("root", REGEX, { "/": specific("web") }, at("start.test")),
    withNginx("start", { ...SHUT, "rewrite-target": "/$1" }, { "/(?=admin)(.*)": specific("web") }, at("start.test")),
    withNginx("neighbour", REGEX, { "/": specific("web") }, at("text.test")),
    withNginx("text", SHUT, { "/admin/.*(?<!css)$": specific("web") }, at("text.test")),
    ingress("open", { [long]: "web" }, { host: "long.test" }),
    withNginx("long", SHUT, { [long + "/a".repeat(70)]: "web" }, { host: "long.test" }),
    ingress("plain", { "/": "web" }, { host: "branch.test" }),
    withNginx("branch", { ...SHUT, ...REGEX }, { "/a[(]|/admin(?=/)[)]?": specific("web") }, { host: "branch.test" }),
    ingress("any", { "/": "web" }, { host: "ahead.test" }),
    withNginx("ahead", { ...SHUT, ...REGEX }, { "/(?!public).*": specific("web") }, { host: "ahead.test" }),
  ];
  const { warnings } = await routes.serve(objects);
  for (const url of [
    "start.test/admin",
    "text.test/Admin/x",
    `long.test${long}${"/a".repeat(70)}`,
    "branch.test/admin/",
  ]) {
    expect(await routes.status(url), url).toBe(503);
    expect(warnings(url.split(".")[0])).toContainEqual(expect.stringContaining("answer 503"));
  }
  const statuses = (...urls: string[]) => Promise.all(urls.map((url) => routes.status(url)));
  expect(await statuses("text.test/other", "ahead.test/admin", "ahead.test/public")).toEqual([200, 403, 200]);

  const old = await routes.serve(objects, { configFormats: [1] });
  expect(await statuses("start.test/admin", "ahead.test/admin")).toEqual([503, 503]);
  expect(old.warnings("ahead")).toEqual([expect.stringContaining("the chart's upgrade")]);
});
