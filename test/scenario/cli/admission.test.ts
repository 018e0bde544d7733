import fc from "fast-check";
import pMap from "p-map";
import { Manifests } from "../../../infra/cli/manifests/manifests.ts";
import { pathOf } from "../../../shared/kube/client.ts";
import { hasStatus } from "../../../shared/kube/errors.ts";
import { ingressClasses, ingresses, services } from "../../../shared/kube/objects.ts";
import { expect, ingress, ingressClass, service, test } from "../../support/index.ts";

const NAMES = [
  "a",
  "A",
  "1a",
  "a_b",
  "a.b",
  "-a",
  "a-",
  "a--b",
  "",
  "x".repeat(16),
  "x".repeat(64),
  "x".repeat(254),
  5,
  null,
];
const HOSTS = [
  "*.a.com",
  "*",
  "*a.com",
  "a.*.com",
  "A.com",
  "a.com.",
  "a.com:80",
  "1.2.3.4",
  "01.2.3.4",
  "1.2.3",
  "é.com",
  ...NAMES,
];
const PATHS = ["/", "", "a", "/a//b", "/a/./b", "/a/..", "/a/.", "/..a", "/a%2Fb", "/a%2f", "/a b", "/(.*)", null, 1];
const PORTS = [0, 1, 65535, 65536, -1, 1.5, "80", "http", null];
const PATH = "spec.rules.0.http.paths.0";
const TEXT_MAPS = [
  { a: "b" },
  { a: true },
  { a: 1 },
  { a: null },
  { "A.b/c": "d" },
  { "a/b/c": "d" },
  { "a b": "c" },
  { a: "b c" },
  [],
];

const CASES = [
  {
    resource: ingresses,
    base: ingress("shop", { "/": "web" }, { tls: "cert" }),
    edits: {
      "metadata.name": NAMES,
      "metadata.labels": TEXT_MAPS,
      "metadata.annotations": [
        ...TEXT_MAPS,
        { "kubernetes.io/ingress.class": "caddy" },
        { "kubernetes.io/ingress.class": "nginx" },
        { big: "x".repeat(262_142) },
      ],
      "metadata.annotation": [{}],
      "spec.ingressClassName": NAMES,
      "spec.rules": [[], null, {}, [{}], [null]],
      "spec.rules.0.host": HOSTS,
      "spec.rules.0.http": [null, {}, { paths: [] }],
      [`${PATH}.path`]: PATHS,
      [`${PATH}.pathType`]: ["Exact", "ImplementationSpecific", "prefix", "", null],
      [`${PATH}.backend`]: [
        {},
        null,
        { serviceName: "a", servicePort: 80 },
        { resource: { kind: "Bucket", name: "a" } },
      ],
      [`${PATH}.backend.resource`]: [{ kind: "Bucket", name: "a" }],
      [`${PATH}.backend.service.name`]: NAMES,
      [`${PATH}.backend.service.port`]: [80, null, {}, ...NAMES.map((name) => ({ name })), { name: "12" }],
      [`${PATH}.backend.service.port.number`]: PORTS,
      [`${PATH}.backend.service.port.name`]: ["http", ""],
      "spec.defaultBackend": [
        {},
        { service: { name: "a", port: { number: 1 } } },
        { resource: { kind: "a/b", name: "a" } },
      ],
      "spec.tls.0.hosts.0": HOSTS,
      "spec.tls.0.secretName": NAMES,
    },
  },
  {
    resource: services,
    base: service("web"),
    edits: {
      "metadata.name": NAMES,
      "spec.type": ["NodePort", "ExternalName", "clusterIP", ""],
      "spec.externalName": ["a.com", "a.com."],
      "spec.clusterIP": ["None", "none", ""],
      "spec.selector": TEXT_MAPS,
      "spec.ports": [
        [],
        null,
        [{ port: 1 }, { port: 2 }],
        [
          { port: 1, name: "a" },
          { port: 1, name: "b" },
        ],
        [
          { port: 1, name: "a" },
          { port: 2, name: "a" },
        ],
      ],
      "spec.ports.0.name": NAMES,
      "spec.ports.0.port": PORTS,
      "spec.ports.0.targetPort": [...PORTS, ...NAMES],
      "spec.ports.0.protocol": ["UDP", "tcp", ""],
      "spec.port": [80],
    },
  },
  {
    resource: ingressClasses,
    base: ingressClass("public"),
    edits: { "metadata.name": NAMES, "spec.controller": ["a.com/b", "a.com", "A.com/b", "a.com/b c", "", null] },
  },
];

function edited(base, edits) {
  const object = structuredClone(base);
  for (const [path, value] of edits) {
    const steps = path.split(".");
    const parent = steps.slice(0, -1).reduce((node, step) => node?.[step], object);
    if (parent && typeof parent === "object") parent[steps.at(-1)] = structuredClone(value);
  }
  return object;
}

test.for(CASES)(
  "check refuses the $resource.plural that the API server refuses, and no others",
  async ({ resource, base, edits }, { api }) => {
    const single = Object.entries(edits).flatMap(([path, values]) => values.map((value) => [path, value]));
    const pairs = fc.sample(fc.array(fc.constantFrom(...single), { minLength: 2, maxLength: 2 }), {
      seed: 1,
      numRuns: single.length,
    });
    const outcomes = await pMap(
      [...single.map((edit) => [edit]), ...pairs],
      async (changes) => {
        const body = edited(base, changes);
        const path = pathOf(resource, { namespace: "default" });
        const server = await api.kube
          .call({ method: "POST", path, query: { dryRun: "All", fieldValidation: "Strict" }, body })
          .then(
            () => undefined,
            (error) => (hasStatus(error, 400, 422) ? error.message : Promise.reject(error)),
          );
        const [ours] = new Manifests([{ file: "-", text: JSON.stringify(body) }], [resource], "default").findings;
        return { changes: JSON.stringify(changes).slice(0, 200), server: server?.slice(0, 300), ours: ours?.message };
      },
      { concurrency: 8 },
    );
    expect(outcomes.filter(({ server, ours }) => !server !== !ours)).toEqual([]);
    expect(new Set(outcomes.map(({ server }) => !server)).size).toBe(2);
  },
);
