import { expect, test } from "vitest";
import { Compiler } from "../../../../infra/sidecar/config/compiler.ts";
import { checkEntry } from "../../../../infra/sidecar/rows/check.ts";
import { ABSENT } from "../../../../infra/sidecar/secrets/secret.ts";
import { render } from "../../../../shared/caddy/render.ts";
import { formatRow, parseRow } from "../../../../shared/caddy/routes/row.ts";
import { idOf } from "../../../../shared/protocol/hosts.ts";
import { ingress, service } from "../../../support/builders.ts";
import { modelOf } from "../../../support/routes.ts";

const HOST = "shop.example.com";
const { model, options } = modelOf([
  service("web", { spec: { clusterIP: "10.0.0.1" } }),
  ingress("shop", { "/": "web" }),
]);
const { document, hosts } = render(model, options);
const entry = hosts.get(HOST);
const [row] = entry.rows;

const withRow = (fields) => ({ ...entry, rows: [{ ...row, ...fields }] });
const withText = (main, values = []) =>
  withRow({ text: formatRow({ main: { ...parseRow(row.text).main, ...main }, values }) });

test("a rendered entry passes", () => {
  expect(checkEntry(HOST, entry, document.parts)).toBeUndefined();
});

test.for([
  ["a host that names a folder", entry, "no host's name", "../files"],
  ["a host that is a glob", entry, "no host's name", "sh*p.example.com"],
  ["a newer release's guard", { ...entry, rateLimit: 1 }, 'the field "rateLimit"'],
  ["a newer release's condition", withRow({ method: "GET" }), 'the field "method"'],
  ["an unknown test", withRow({ type: "glob" }), 'the type "glob"'],
  ["an expression that is not there", withRow({ type: "anyCase", expression: "0".repeat(20) }), "not published"],
  ["a profile that is not there", withText({ profile: "0".repeat(20) }), "a profile that is not published"],
  ["a socket as its address", withText({ address: "unix//run/admin.sock" }), 'an invalid "address"'],
  ["a placeholder as its address", withText({ address: "{env.HOME}:80" }), 'an invalid "address"'],
  ["a name that would forge a metric", withText({ ingress: 'a",b="' }), 'an invalid "ingress"'],
  ["pods of its own choice", withText({ pods: "few,x,80,10.0.0.9" }), 'an invalid "pods"'],
  ["a column too many", withText({ service: "a b" }), "a row's form"],
  ["a control character", withText({}, ["a\x01b"]), "a control character"],
  ["a queue that names another socket", { ...entry, limiterQueues: ["../admin.sock"] }, "a queue of the limiter"],
  ["a backend that names a folder", { ...entry, backends: { ...entry.backends, "../x": {} } }, 'the backend "../x"'],
])("an entry with %s is refused", ([, bad, cause, host = HOST]) => {
  expect(() => checkEntry(host, bad, document.parts)).toThrow(cause);
});

const profile = (handler) => ({ profile: [{ handle: [handler] }] });

test.for([
  ["a file server", profile({ handler: "file_server" }), 'the handler "file_server"'],
  ["a file's content", { shared: [{ handle: [{ handler: "static_response", body: "{file./key}" }] }] }, "{file./key}"],
  ["a call of the look-up", profile({ handler: "invoke", name: "sidecar-follow" }), "a call of the route"],
  ["the same in capitals", profile({ handler: "invoke", name: "x", Name: "sidecar-follow" }), '"Name" in "invoke"'],
  [
    "a file as its limit",
    profile({ handler: "forecaddie_rate_limit", queue: "", limits: "{file./key}" }),
    "{file./key}",
  ],
  ["a newer release's limit", profile({ handler: "forecaddie_rate_limit", by: "user" }), '"by" in "rate_limit"'],
  ["a newer release's kind", { limiter: [] }, 'a part "limiter"'],
  ["another part's id", { expression: "a" }, "does not match its id", idOf({ expression: "b" })],
])("a part with %s is refused", ([, part, cause, id = idOf(part)]) => {
  expect(() => new Compiler({}).parts({ parts: { [id]: part } }, () => ABSENT)).toThrow(cause);
});
