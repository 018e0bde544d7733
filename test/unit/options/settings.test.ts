import fc from "fast-check";
import { expect, test } from "vitest";
import { service } from "../../support/builders.ts";
import { renderChart } from "../../support/chart.ts";
import { modelOf, optionsOf, withNginx } from "../../support/routes.ts";

const anyCase = (expression: string) => ({ expression, anyCase: true });

test.for([
  ["Wget, ~*bot\r\n~^a{1,3}[,;]$,", [{ text: "Wget" }, anyCase("bot"), { expression: "^a{1,3}[,;]$", anyCase: false }]],
  ['"~*a, \\"b", \'c\\\\d\', ""', [anyCase('a, "b'), { text: "c\\d" }, { text: "" }]],
  ["Mozilla (KHTML, like Gecko), \\~tilde", [{ text: "Mozilla (KHTML, like Gecko)" }, { text: "~tilde" }]],
  ["# robots\r\n- ~*a,b\r\n- '\"\"'", [anyCase("a,b"), { text: "" }]],
])("the patterns %j are read", ([blockUserAgents, patterns]) => {
  expect(optionsOf({ blockUserAgents }).blockUserAgents).toEqual(patterns);
});

test("no entry of a list of patterns is lost or changed", () => {
  const word = fc.string({ unit: fc.constantFrom(..."ab ,\"'\\([{}])#"), minLength: 1 }).map((rest) => `a${rest}`);
  const property = fc.property(fc.array(word, { minLength: 1 }), (texts) => {
    const typed = texts.map((text) => `"${text.replace(/["\\]/g, "\\$&")}"`).join(", ");
    expect(optionsOf({ blockReferers: typed }).blockReferers).toEqual(texts.map((text) => ({ text })));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test.for([
  ["blockUserAgents", "curl, ~*(bot", 'the expression "(bot" cannot be used'],
  ["blockUserAgents", "~^(?!Mozilla)", "look-ahead"],
  ["blockUserAgents", "curl, ~*", "has nothing after ~*"],
  ["blockUserAgents", '"curl, wget', "has a stray quote"],
  ["blockUserAgents", ",", "is blank"],
  ["blockUserAgents", "- a: b", "Put it in quotes"],
  ["blockReferers", '["a.test", ""]', "is blank"],
  ["blockCidrs", "192.0.2.0/24, office", "neither an IP address nor a CIDR range"],
  ["blockUserAgent", "curl", "no such option"],
  ["tlsMinVerison", "1.3", "no such option"],
  ["ssl-protocols", "TLSv1.3", "no such option"],
  ["tlsMinVersion", "1.1", "neither 1.2 nor 1.3"],
  ["tlsCiphers", "ECDHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES128-GCM-SHA256", 'cipher "DHE-RSA-AES128-GCM-SHA256"'],
  ["tlsCiphers", "TLS_AES_128_GCM_SHA256", "no TLS 1.2 cipher"],
  ["accessLogFields", "{a: $request_body}", 'the field "a" has the unknown variable $request_body'],
  ["accessLogFields", "{a: $status ok}", "must hold nothing beside $status"],
  ["accessLogFields", "{a: $bytes_sent, b: $body_bytes_sent}", 'the field "b" has the same value as "a"'],
  ["compressionTypes", "html", "not a type"],
  ["tracingEndpoint", "collector:4317", "not a URL"],
  ["tracingEndpoint", "https://ann:sesame@collector", "not a URL"],
  ["clientBodyTimeout", "0s", "longer than zero"],
])("%s: %j is an error", ([name, text, cause]) => {
  expect(() => optionsOf({ [name]: text })).toThrow(cause);
});

test("an annotation that asks for what the options give adds no filter, and tracing needs a receiver", () => {
  const annotations = { "load-balance": "ewma", "forecaddie.io/compression": "true", "enable-opentelemetry": "true" };
  const objects = [service("web"), withNginx("shop", annotations)];
  const filtersUnder = (options) => modelOf(objects, options).model.hosts[0].routes[0].filters.map(({ type }) => type);
  const all = { loadBalancing: "leastConnections", compression: true, tracingEndpoint: "http://collector" };
  expect(filtersUnder(all)).toEqual([]);
  expect(filtersUnder({ ...all, configFormats: [1], compression: false })).toEqual([]);
  expect(filtersUnder({})).toEqual(["balancing", "compression"]);
  expect(modelOf(objects).warnings("shop")).toEqual([expect.stringContaining("needs the option tracingEndpoint")]);
});

test("the chart gives Caddy the tracing options, but leaves the user's own variables alone", async () => {
  const variablesOf = async (values) => {
    const { env } = (await renderChart(values)).caddyPod.containers[0];
    return env.filter(({ name }) => name.startsWith("OTEL_")).map(({ name, value }) => `${name.slice(5)}=${value}`);
  };
  expect(await variablesOf({ options: { tracingSampleRatio: 0.5 } })).toEqual([]);
  const options = { "tracing-endpoint": " https://otel:4318/\n", tracingSampleRatio: 0.25, tracingParentBased: false };
  expect(await variablesOf({ options, caddy: { env: [{ name: "OTEL_SERVICE_NAME", value: "own" }] } })).toEqual([
    "BSP_EXPORT_TIMEOUT=5000",
    "EXPORTER_OTLP_ENDPOINT=https://otel:4318",
    "EXPORTER_OTLP_PROTOCOL=http/protobuf",
    "TRACES_SAMPLER=traceidratio",
    "TRACES_SAMPLER_ARG=0.25",
    "SERVICE_NAME=own",
  ]);
});
