import fc from "fast-check";
import { expect, test } from "vitest";
import { optionsFrom } from "../../../../infra/cli/manifests/options.ts";
import { parseSelector, selects } from "../../../../infra/cli/migrate/selectors.ts";
import { select, selectionOf } from "../../../../shared/translate/ingress/selection.ts";
import { ingress, ingressClass } from "../../../support/builders.ts";
import { deployment, ingressNginx } from "../../../support/cli.ts";
import { guards, migration, migrations, nginx, subjects, verdicts } from "../../../support/migrate.ts";

const LEGACY = "kubernetes.io/ingress.class";

/** As a cluster holds it, where the field and the annotation may have come to differ. */
function stored(name, field, annotation?, namespace = "default") {
  const annotations = annotation === undefined ? undefined : { [LEGACY]: annotation };
  const object = ingress(name, { "/": "web" }, { className: field ?? null, annotations, namespace });
  return { ...object, metadata: { ...object.metadata, uid: name } };
}

const namespace = (name, labels = {}) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });

test("--ingress-class is for the annotation alone, so another controller's class of that name stays its own", async () => {
  const result = await migration([
    ...ingressNginx({}, ["--controller-class=example.com/edge"]),
    ingressClass("edge", { controller: "example.com/edge" }),
    stored("site", "edge"),
    stored("old", undefined, "nginx"),
    stored("wages", "nginx"),
    stored("orphan", undefined, "edge"),
    stored("moved", "nginx", "edge"),
    stored("of-caddy", "caddy"),
  ]);
  expect(verdicts(result)).toEqual({ site: "same", old: "same" });
  expect(result.printed.options).toMatchObject({ classNames: [], nginxClasses: ["edge"], nginxLegacyClass: "nginx" });
  expect(result.lostGuards).toBe(0);
});

test("the values select exactly what ingress-nginx does, whatever its flags and the classes", async () => {
  const NAMES = ["nginx", "edge", "caddy"];
  const maybe = [undefined, ...NAMES];
  const all = ["a", "b"].flatMap((home) =>
    maybe.flatMap((field) => [...maybe, ""].map((note) => stored(`i-${field}-${note}x`, field, note, home))),
  );
  const setting = fc.record({
    owners: fc.tuple(...NAMES.map(() => fc.constantFrom("example.com/ours", "example.com/other"))),
    byDefault: fc.constantFrom(...maybe),
    legacy: fc.constantFrom(...NAMES),
    byName: fc.boolean(),
    classless: fc.boolean(),
    watched: fc.constantFrom("", "a"),
  });
  const property = fc.asyncProperty(setting, async ({ owners, byDefault, legacy, byName, classless, watched }) => {
    const classes = NAMES.map((name, at) =>
      ingressClass(name, { controller: owners[at], isDefault: name === byDefault }),
    );
    const flags = [`--ingress-class=${legacy}`, `--ingress-class-by-name=${byName}`, `--watch-namespace=${watched}`];
    flags.push("--controller-class=example.com/ours", `--watch-ingress-without-class=${classless}`);
    const wanted = all.filter(({ metadata, spec: { ingressClassName: field } }) => {
      if (watched && metadata.namespace !== watched) return false;
      if (field) return owners[NAMES.indexOf(field)] === "example.com/ours" || (byName && field === legacy);
      return metadata.annotations ? metadata.annotations[LEGACY] === legacy : classless;
    });
    const result = await migration([...ingressNginx({}, flags), ...classes, ...all]);
    const selected = select(selectionOf(optionsFrom(result.printed.options).options, classes), all);
    expect(selected).toEqual(wanted.map((ingress) => ({ ingress, nginx: true })));
    expect(result.ingresses).toHaveLength(wanted.length);
  });
  await fc.assert(property, { seed: 18, numRuns: 25 });
});

test("a class that the files lack is guessed only where it cannot be another installation's", async () => {
  const classesWith = async (...flags) => (await migration(ingressNginx({}, flags))).printed.options.nginxClasses;
  expect(await classesWith()).toEqual(["nginx"]);
  expect(await classesWith("--controller-class=example.com/edge", "--ingress-class=edge")).toEqual(["edge"]);
  expect(await classesWith("--controller-class=example.com/edge")).toEqual([]);
});

test("without their Deployments, two classes are two installations", async () => {
  const all = await migrations([nginx("a"), nginx("b", {}, { "/": "web" }, { className: "nginx-office" })]);
  expect(all.map((it) => [it.controller, it.printed.options.nginxClasses, it.printed.service])).toEqual([
    ["ingress-nginx:nginx", ["nginx"], { type: "ClusterIP" }],
    ["ingress-nginx:nginx-office", ["nginx-office"], { type: "ClusterIP" }],
  ]);
});

test("caddyserver/ingress lets the annotation win, and keeps to its namespace", async () => {
  const result = await migration([
    deployment("caddy", "caddy", "caddy/ingress:v0.2.1", ["-class-name-required", "-namespace=default"]),
    ...[stored("taken", "other", "caddy"), stored("left", "caddy", "other"), stored("bare")],
    stored("far", "caddy", undefined, "far"),
  ]);
  expect(verdicts(result)).toEqual({ taken: "same" });
  expect(result.printed.options).toMatchObject({ classRequired: true, watchNamespaces: ["default"] });
});

test("namespaces that are chosen by label are listed, and never widen to all", async () => {
  const old = ingressNginx({}, ["--watch-namespace-selector=zone in (dmz),!retired"]);
  const apps = ["open", "gone", "inner"].map((name) => stored("app", "nginx", undefined, name));
  const known = [
    namespace("open", { zone: "dmz" }),
    namespace("gone", { zone: "dmz", retired: "" }),
    namespace("inner"),
  ];
  const listed = await migration([...old, ...apps, ...known]);
  expect([verdicts(listed), listed.printed.options.watchNamespaces, listed.lostGuards]).toEqual([
    { "open/app": "same" },
    ["open"],
    0,
  ]);

  const unknown = await migration([...old, ...apps]);
  expect([unknown.printed.options.watchNamespaces, guards(unknown)]).toEqual([
    ["forecaddie"],
    ["--watch-namespace-selector"],
  ]);
  const told = await migration([...old, ...apps], { watchNamespaces: "inner" });
  expect([verdicts(told), told.lostGuards]).toEqual([{ "inner/app": "same" }, 0]);

  const unresolved = await migration([...ingressNginx({}, ["--watch-namespace=$(TEAM)"]), ...apps]);
  expect([unresolved.printed.options.watchNamespaces, unresolved.lostGuards]).toEqual([["forecaddie"], 1]);
});

test("an Ingress that only the old controller refused is a lost guard", async () => {
  const fallback = nginx("fallback", {}, {}, { defaultBackend: "web" });
  const result = await migration([...ingressNginx({}, ["--disable-catch-all"]), fallback]);
  expect(guards(result)).toEqual(["Ingress default/fallback"]);
  expect(subjects(result.settings)).toContain("--disable-catch-all");
});

test.for([
  ["tier=web", true],
  ["tier == web, team", true],
  ["tier!=web", false],
  ["size!=big,size notin (a, b)", true],
  ["tier in (db, web),!team", false],
  ["tier in (web", undefined],
  ["!tier=web", undefined],
])("the label selector %s", ([text, matches]) => {
  const selector = parseSelector(text);
  expect(selector && selects(selector, { tier: "web", team: "a" })).toBe(matches);
});
