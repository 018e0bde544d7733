import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Manifests } from "../../../infra/cli/manifests/manifests.ts";
import { review } from "../../../infra/cli/manifests/offline.ts";
import { FILE_LIMIT_MIB, readSources } from "../../../infra/cli/manifests/sources.ts";
import { ingresses, services } from "../../../shared/kube/objects.ts";
import { ingress, service } from "../../support/builders.ts";
import { configMap, folderWith, yamlOf } from "../../support/cli.ts";

const [web, shop] = [service("web"), ingress("shop", { "/": "web" })];
const CLEAN = yamlOf(web, shop);
const reviewOf = (text, flags = {}) => review([{ file: "a.yaml", text }], { namespace: "default", ...flags });
const lineOf = (text, part) => text.split("\n").findIndex((line) => line.includes(part)) + 1;
const pretty = (value, space = 2) => JSON.stringify(value, null, space);
const bare = ({ apiVersion, kind, ...rest }) => rest;

describe("the form of the input changes nothing", () => {
  const expected = reviewOf(CLEAN);
  test("the clean form has a route and no finding", () => {
    expect(expected).toMatchObject({ served: 1, findings: [] });
    expect([...expected.config.hosts.keys()]).toContain("shop.example.com");
  });

  test.for(
    Object.entries({
      CRLF: CLEAN.replaceAll("\n", "\r\n"),
      CR: CLEAN.replaceAll("\n", "\r"),
      "byte-order marks, also where files were joined": `\uFEFF${yamlOf(web)}\uFEFF---\n${yamlOf(shop)}`,
      "comments and empty documents": `# top\n---\n---\n# Source: a/b.yaml\n---\n${CLEAN.replaceAll("\n", " # why\n")}---\nnull\n...\n`,
      "the other order": yamlOf(shop, web),
      "a List": yamlOf({ apiVersion: "v1", kind: "List", items: [web, { kind: "List", items: [shop] }] }),
      "typed lists": yamlOf(
        ...[web, shop].map((it) => ({ apiVersion: it.apiVersion, kind: `${it.kind}List`, items: [bare(it)] })),
      ),
      "JSON with tabs": pretty({ kind: "List", items: [web, shop] }, "\t"),
      "a List whose kind is mistyped": pretty({ kind: " list", items: [web, shop] }),
      "a JSON array": pretty([web, shop]),
      "JSON values in a row": `${pretty(web)}\n${JSON.stringify(shop)}\n`,
      "no namespace": CLEAN.replaceAll("  namespace: default\n", ""),
      "anchors and merges": CLEAN.replace("  name: shop", "  <<: { name: shop }"),
      "empty fields": CLEAN.replace("  name: shop", "  name: shop\n  annotations:\n  creationTimestamp: null"),
      "other kinds": yamlOf(
        web,
        shop,
        { apiVersion: "serving.knative.dev/v1", kind: "Service", spec: { template: {} } },
        { kind: "Job" },
      ),
    }),
  )("%s", ([, text]) => {
    expect(reviewOf(text)).toEqual(expected);
  });

  test("UTF-16, as PowerShell writes it, a byte-order mark, CRLF and a folder", async () => {
    const folder = folderWith({
      "a/web.YML": Buffer.from(`\uFEFF${yamlOf(web).replaceAll("\n", "\r\n")}`, "utf16le"),
      "b/shop.json": `\uFEFF${pretty(shop)}`,
      "README.md": "{",
      ".git/x.yaml": "{",
      "node_modules/x/y.json": "{",
    });
    const sources = await readSources([folder, `${folder}/b/shop.json`]);
    expect(review(sources, { namespace: "default" })).toEqual({ ...expected, files: 2 });
  });
});

describe("a finding has its line", () => {
  test.for([
    ["pathType: Prefix", "pathType: prefix", /pathType: must be one of Exact, Prefix/],
    [
      "host: shop.example.com",
      "host: Shop.example.com",
      /spec\.rules\[0\]\.host: "Shop.example.com" must be a lower-case/,
    ],
    ["number: 80", 'number: "80"', /number: must be a whole number/],
    ["ingressClassName:", "ingresClassName:", /unknown field "ingresClassName" \(the nearest is "ingressClassName"\)/],
    ["networking.k8s.io/v1", "extensions/v1beta1", /apiVersion: must be "networking.k8s.io\/v1"/],
    ["networking.k8s.io/v1", "network.k8s.io/v1", /apiVersion: must be/],
    ["kind: Ingress", "kind: Ｉngress.", /kind: must be "Ingress"/],
    ["kind: Ingress", "kind: ingress", /kind: must be "Ingress"/],
    [
      "  name: shop",
      "  annotations: { a/b: on }\n  name: shop",
      /annotations\["a\/b"\]: must be text: put the value in quotes/,
    ],
    ["  ingressClassName", "\tingressClassName", /Not valid YAML/],
    ["host: shop.example.com", "host: {{ .Values.host }}", /helm template/],
    ["- path: /", "- path: &x [*x]", /its own anchor/],
  ])("%s as %s", ([from, to, message]) => {
    const text = CLEAN.replace(from, to);
    for (const form of [text, text.replaceAll("\n", "\r\n")]) {
      const { findings, config } = reviewOf(form);
      const line = lineOf(text, to.split("\n")[0]);
      expect(findings).toMatchObject([{ severity: "error", line, message: expect.stringMatching(message) }]);
      expect(config).toBeUndefined();
    }
  });

  test("inside a List, and for a routing problem", () => {
    const text = pretty({ kind: "List", items: [web, ingress("shop", { "/": "web", "/cart": "web:81" })] });
    const [finding] = reviewOf(text).findings;
    expect(finding).toMatchObject({ severity: "error", reason: "PortNotFound", object: "Ingress default/shop" });
    expect(finding.line).toBeGreaterThanOrEqual(lineOf(text, '"/cart"') - 1);
    expect(finding.line).toBeLessThanOrEqual(lineOf(text, '"number": 81'));
  });

  test("a bad document hides nothing in the others", () => {
    const { findings } = reviewOf(`a: b: c\n---\n${yamlOf(web, ingress("shop", { "/": "gone" }))}`);
    expect(findings.map(({ reason }) => reason)).toEqual(["Syntax", "ServiceNotFound"]);
  });
});

describe("what only may be wrong is a warning", () => {
  const summary = (text, flags) =>
    reviewOf(text, flags).findings.map(({ severity, reason }) => `${severity} ${reason}`);
  const lacking = ingress("shop", { "/": "gone" });

  test("a missing Service, unless others of its namespace are there", () => {
    expect(summary(yamlOf(lacking))).toEqual(["warning ServiceNotFound"]);
    expect(summary(yamlOf(web, lacking))).toEqual(["error ServiceNotFound"]);
    expect(summary(yamlOf(web, lacking), { allowMissingServices: true })).toEqual(["warning ServiceNotFound"]);
  });

  test("repeats, and documents that are no object", () => {
    expect(summary(yamlOf(web, shop, shop))).toEqual(["warning Repeated"]);
    expect(summary(CLEAN.replace("  name: shop", "  name: a\n  name: shop"))).toEqual(["warning RepeatedKey"]);
    expect(summary(`Pulled: example.com/chart:1\n---\n${CLEAN}`)).toEqual(["warning NoKind"]);
    expect(summary(CLEAN.replace("kind: Ingress\n", ""))).toEqual(["error NoKind"]);
    expect(summary("")).toEqual(["warning NoIngress"]);
  });

  test("another class, until the options serve it", () => {
    const text = yamlOf(web, ingress("shop", { "/": "web" }, { className: "nginx" }));
    const options = (data) => `${text}---\n${yamlOf(configMap("forecaddie", "forecaddie-options", data))}`;
    expect(reviewOf(text).findings[0].message).toContain("--option nginxClasses=nginx");
    expect(summary(text, { option: ["nginxClasses=nginx"] })).toEqual([]);
    expect(summary(options({ nginxClasses: "nginx" }))).toEqual([]);
    const invalid = options({ nginxClasses: "nginx", updateStatus: "perhaps" });
    expect(reviewOf(invalid).findings).toMatchObject([{ reason: "InvalidOption", line: lineOf(invalid, "perhaps") }]);
    expect(() => reviewOf(text, { option: ["nginxClass=nginx"] })).toThrow('The nearest is "nginxClasses"');
  });
});

describe("limits", () => {
  test("a file, and all files together", async () => {
    const full = Buffer.alloc(FILE_LIMIT_MIB * 2 ** 20, "#");
    const folder = folderWith({
      ...Object.fromEntries([1, 2, 3, 4].map((n) => [`in/${n}.yaml`, full])),
      "in/5.yaml": "#",
      over: `${full}#`,
    });
    await expect(readSources([`${folder}/over`])).rejects.toThrow("over the limit of 16 MiB a file");
    await expect(readSources([`${folder}/in`])).rejects.toThrow("over the limit of 64 MiB in all");
    await expect(readSources([`${folder}/none`])).rejects.toThrow("no such file or folder");
  });

  test.for([300, 1_000_000])("nesting %i deep", (depth) => {
    for (const text of ["[".repeat(depth) + "]".repeat(depth), `${"- ".repeat(depth)}a`, "{a: ".repeat(depth)]) {
      expect(reviewOf(text).findings).toMatchObject([{ severity: "error", reason: "Syntax" }]);
    }
  });

  test("aliases that multiply", () => {
    const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
    expect(reviewOf(["a0: &a0 [x]", ...levels].join("\n")).findings[0].message).toMatch(/alias/);
  });
});

describe("fuzzing", () => {
  const pieces = [
    "\n",
    "\r",
    "\t",
    " ",
    ": ",
    "- ",
    "---\n",
    "&a ",
    "*a",
    "<<: ",
    "!!binary ",
    "!!set ",
    "? ",
    "{",
    "}",
    "[",
    "]",
    '"',
    "#",
    "|",
    "\0",
    "\uFEFF",
    "~",
    "null",
    "__proto__: ",
    "toString: ",
    "items: ",
    "kind: List\n",
    "%YAML 1.1\n",
  ];
  const edit = fc.tuple(
    fc.nat(),
    fc.nat(12),
    fc.oneof(fc.constantFrom(...pieces), fc.string({ unit: "binary", maxLength: 4 })),
  );
  const damaged = fc
    .tuple(fc.constantFrom(CLEAN, pretty([web, shop])), fc.array(edit, { minLength: 1, maxLength: 4 }))
    .map(([text, edits]) =>
      edits.reduce(
        (it, [at, cut, piece]) => it.slice(0, at % it.length) + piece + it.slice((at % it.length) + cut),
        text,
      ),
    );
  const numRuns = Number(process.env.FUZZ_RUNS ?? 300);

  test("damaged text gives findings inside the file, and never throws", () => {
    fc.assert(
      fc.property(damaged, (text) => {
        const { findings, config } = reviewOf(text);
        const lines = text.split(/\r\n?|\n/).length;
        for (const { file, line } of findings) expect(file === "a.yaml" && line >= 1 && line <= lines).toBe(true);
        expect(config !== undefined || findings.some(({ severity }) => severity === "error")).toBe(true);
      }),
      { seed: 1, numRuns },
    );
  });

  test("any value in any field is either admitted or reported", () => {
    const key = fc.constantFrom(
      "metadata",
      "spec",
      "name",
      "namespace",
      "generateName",
      "rules",
      "paths",
      "backend",
      "ports",
      "apiVersion",
    );
    fc.assert(
      fc.property(fc.constantFrom(web, shop), key, fc.jsonValue(), (object, name, value) => {
        const text = JSON.stringify(object, (field, old) => (field === name ? value : old));
        const manifests = new Manifests([{ file: "a", text }], [ingresses, services], "default");
        expect(
          manifests.findings.length + manifests.list(ingresses).length + manifests.list(services).length,
        ).toBeGreaterThan(0);
        reviewOf(text);
      }),
      { seed: 1, numRuns },
    );
  });
});
