import { expect, test } from "vitest";
import { review } from "../../../infra/cli/manifests/offline.ts";
import { service } from "../../support/builders.ts";
import { configMap, ingressNginx, yamlOf } from "../../support/cli.ts";
import { migration } from "../../support/migrate.ts";
import { withNginx } from "../../support/routes.ts";

const files = (objects) => [{ file: "a.yaml", text: yamlOf(...objects) }];

test("check and render take ConfigMaps from the files, and a missing one may be elsewhere", () => {
  const checked = (...maps) =>
    review(files([service("web"), withNginx("shop", { "custom-headers": "map" }), ...maps]), { namespace: "default" });
  const { findings, config } = checked(configMap("default", "map", { "X-A": "sesame" }));
  expect(findings).toEqual([]);
  expect(config.hosts.get("shop.example.com").rows[0].text).toContain("sesame");
  expect(checked().findings).toMatchObject([{ severity: "warning", reason: "RoutesClosed" }]);
  expect(checked(configMap("default", "other", {})).findings).toMatchObject([{ severity: "error" }]);
});

test("migrate copies the controller's headers, and shares the ConfigMaps that are in use", async () => {
  const keys = {
    "add-headers": "ops/add",
    "proxy-set-headers": "ops/send",
    "hide-headers": "X-A, X-B",
    "server-tokens": "false",
  };
  const { values, settings, ingresses } = await migration([
    ...ingressNginx(keys),
    configMap("ops", "add", { "X-Frame-Options": "DENY", Server: "edge" }),
    configMap("ops", "send", { "X-Host": "$host", "X-City": "$geoip_city" }),
    service("web"),
    withNginx("shop", { "custom-headers": "ops/add" }, undefined, { className: "nginx" }),
  ]);
  expect(values.options).toMatchObject({ hideHeaders: ["X-A", "X-B"], sharedConfigMaps: ["ops/add"] });
  expect(values.options.responseHeaders).toEqual({ set: { "X-Frame-Options": "DENY" }, remove: ["Server"] });
  expect(values.options.requestHeaders).toEqual({ set: { "X-Host": "$host" } });
  expect(settings.filter(({ subject }) => subject in keys)).toMatchObject([
    { subject: "proxy-set-headers", guard: true, message: expect.stringContaining("X-City is left out") },
  ]);
  expect(ingresses).toMatchObject([{ verdict: "same" }]);
});

test("migrate refers to a ConfigMap that is not among the files", async () => {
  const { values, settings } = await migration([...ingressNginx({ "add-headers": "ops/add" })]);
  expect(values.options.responseHeadersFrom).toBe("ops/add");
  expect(settings).toContainEqual(expect.objectContaining({ subject: "add-headers", verdict: "differs" }));
});
