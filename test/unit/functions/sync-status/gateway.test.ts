import fc from "fast-check";
import { expect, test } from "vitest";
import { stamped } from "../../../../functions/sync-status/gateway/conditions.ts";
import { listenerConditions, Pods } from "../../../../functions/sync-status/gateway/programmed.ts";
import { metadataFor, serviceNameOf } from "../../../../functions/sync-status/gateway/service-metadata.ts";
import { parseOptions } from "../../../../shared/translate/ingress/options.ts";
import { gateway } from "../../../support/gateway-objects.ts";

const optionsWith = (data = {}) => parseOptions({ configFormats: "2", ...data }).options;

const pod = (listeners: string[], fields = {}) => ({
  digest: "d",
  renewedAt: new Date().toISOString(),
  gateway: { listeners, unusableSecrets: {} },
  ...fields,
});

test.for([
  ["every pod has it", [pod(["a"]), pod(["a", "b"])], "True"],
  ["a further pod is starting", [pod(["a"]), pod([], { digest: undefined })], "True"],
  ["a pod is long gone", [pod(["a"]), pod([], { renewedAt: "2020-01-01T00:00:00Z" })], "True"],
  ["one pod has an earlier version", [pod(["a"]), pod(["earlier"])], "False"],
  ["one pod is of an earlier release", [pod(["a"]), pod([], { gateway: undefined })], "False"],
  ["there is no pod", [], "False"],
])("whether a listener is Programmed when %s", ([, reports, status]) => {
  const listener = { id: "a", isServed: true, secrets: [], conditions: [] };
  expect(listenerConditions(listener, new Pods(reports))).toMatchObject([{ type: "Programmed", status }]);
});

test("a condition keeps its time until its status changes, and another's condition stays", () => {
  const condition = (type, status, lastTransitionTime?) => ({
    type,
    status,
    reason: "R",
    message: "",
    lastTransitionTime,
  });
  const stored = ["example.com/Synced", "Accepted", "Programmed", "PartiallyInvalid"].map((it) =>
    condition(it, "True", "then"),
  );
  const wanted = [condition("Programmed", "False"), condition("Accepted", "True")];
  expect(stamped(wanted, stored, { generation: 2, time: "now" })).toEqual([
    stored[0],
    { ...stored[1], observedGeneration: 2 },
    { ...condition("Programmed", "False", "now"), observedGeneration: 2 },
  ]);
});

test("any Gateway's name gives a valid name and label for its Service", () => {
  const label = fc.stringMatching(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, { size: "large" });
  const names = fc.array(label, { minLength: 1, maxLength: 4 }).map((labels) => labels.join("."));
  const options = optionsWith();
  const isValid = (name: string) => {
    const own = serviceNameOf({ namespace: "a", name });
    expect(own).toMatch(/^[a-z][-a-z0-9]{0,61}[a-z0-9]$/);
    expect(serviceNameOf({ namespace: "b", name })).not.toBe(own);
    const { labels } = metadataFor(gateway(name), options);
    expect(labels["gateway.networking.k8s.io/gateway-name"]).toMatch(/^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/);
  };
  fc.assert(fc.property(names, isValid), { seed: 1 });
});

test.for([
  [undefined, ["team", "example.com/owner"]],
  ["[]", []],
  ["metallb.io/*", ["metallb.io/loadBalancerIPs"]],
  ["*/*", ["example.com/owner", "metallb.io/loadBalancerIPs", "external-dns.alpha.kubernetes.io/hostname"]],
])("with gatewayAnnotations %s, a Gateway sets %j, and cannot pass for another", ([allowed, copied]) => {
  const keys = ["team", "example.com/owner", "metallb.io/loadBalancerIPs", "external-dns.alpha.kubernetes.io/hostname"];
  const asked = Object.fromEntries([...keys, "not a key", "forecaddie.io/gateway"].map((key) => [key, "x"]));
  const edge = gateway("edge", undefined, { spec: { infrastructure: { annotations: asked } } });
  expect(metadataFor(edge, optionsWith(allowed && { gatewayAnnotations: allowed })).annotations).toEqual({
    ...Object.fromEntries(copied.map((key) => [key, "x"])),
    "forecaddie.io/gateway": "default/edge",
    "forecaddie.io/gateway-class": "caddy",
  });
});
