import { expect, test } from "vitest";
import { parseFlags } from "../../../infra/forwarder/flags.ts";

const parse = (...args) => parseFlags(["--cluster=prod", "--bus=forecaddie-dev", ...args]);
const kinds = (...entries) => parse(`--kinds=${JSON.stringify(entries)}`).kinds;

test("the heartbeat comes every five minutes, and all namespaces are watched", () => {
  expect(parse()).toMatchObject({ heartbeatMs: 300_000, watchNamespaces: [], namespace: "forecaddie" });
});

test.each([
  ["v1/ConfigMap", "v1"],
  ["/v1/ConfigMap", "v1"],
  [" core/v1/ConfigMap ", "v1"],
  ["example.com/v1beta2/ConfigMap", "example.com/v1beta2"],
])("%j is a kind in %s", (kind, apiVersion) => {
  expect(kinds({ kind })).toMatchObject([{ apiVersion, kind: "ConfigMap" }]);
});

test.each(["a=b", "a.io/b == c, !d", "tier in (a, b),env notin(x)", "a!=", "team"])(
  "%j is a label selector",
  (labelSelector) => {
    expect(kinds({ kind: "v1/Pod", labelSelector })).toMatchObject([{ labelSelector }]);
  },
);

test.each([
  [{ kind: "v1/Secret" }, "nothing about Secrets may leave"],
  [{ kind: "core/v1/SECRET" }, "nothing about Secrets may leave"],
  [{ kind: "Deployment" }, "write group/version/Kind"],
  [{ kind: "apps/v1/deployments" }, "write group/version/Kind"],
  [{ kind: "v1/Pod", selector: "a=b" }, "is not a list of"],
  [{ kind: "v1/Pod", labelSelector: "a in b" }, "is not a label selector"],
  [{ kind: "v1/Pod", namespace: "../x" }, "is not a namespace's name"],
])("%j is refused at start", (entry, cause) => {
  expect(() => kinds(entry)).toThrow(cause);
});

test("a cluster's name must fit an event's source", () => {
  expect(() => parse("--cluster=Prod.EU")).toThrow("--cluster must be");
});
