// ingress-nginx's ConfigMap keys for the settings of docs/settings.md.
import fc from "fast-check";
import { expect, test } from "vitest";
import { suitesIn } from "../../../infra/cli/migrate/keys/cipher-string.ts";
import { planNginxKeys } from "../../../infra/cli/migrate/nginx-keys.ts";
import { Plan } from "../../../infra/cli/migrate/plan.ts";
import { CIPHERS } from "../../../shared/options/ciphers.ts";
import { run, tool } from "../../support/programs.ts";
import { withNginx } from "../../support/routes.ts";

async function planOf(data, ingresses = []) {
  const plan = new Plan();
  await planNginxKeys(plan, data, { all: data, ingresses, controller: { flags: new Map() } });
  return plan;
}

/** The options that these keys add or change, and the notes on them. */
async function outcomeOf(data, ingresses = []) {
  const [usual, plan] = [await planOf({}), await planOf(data, ingresses)];
  const isNew = ([name, value]) => JSON.stringify(value) !== JSON.stringify(usual.options[name]);
  const notes = plan.notes
    .filter(({ subject }) => !usual.notes.some((note) => note.subject === subject))
    .map(({ subject, verdict, guard, message }) => `${subject} ${guard ? "guard" : verdict}: ${message}`);
  return { options: Object.fromEntries(Object.entries(plan.options).filter(isNew)), notes };
}

const [GCM128, GCM256] = ["ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-AES256-GCM-SHA384"];
const OTEL = { "enable-opentelemetry": "true", "otlp-collector-host": "otel.monitoring.svc" };

test.for([
  [
    { "use-gzip": "true", "gzip-level": "5" },
    { compression: true, compressionMinSize: 256 },
  ],
  [
    { "use-gzip": "true", "gzip-types": "text/css  application/json", "gzip-min-length": "1000" },
    { compression: true, compressionMinSize: 1000, compressionTypes: ["text/html", "text/css", "application/json"] },
  ],
  [{ "enable-brotli": "true" }, { compression: true, compressionMinSize: 20 }, /^enable-brotli differs: .*no Brotli/],
  [{ "use-gzip": "false", "gzip-types": "*" }, {}],
  [{ "ssl-protocols": "TLSv1.3 TLSv1.2" }, {}],
  [{ "ssl-protocols": "TLSv1.3", "ssl-ciphers": "TLS_AES_256_GCM_SHA384" }, { tlsMinVersion: "1.3" }],
  [{ "ssl-protocols": "TLSv1 TLSv1.2 TLSv1.3" }, {}, /^ssl-protocols differs: Caddy has no TLSv1,/],
  [{ "ssl-protocols": "TLSv1.2" }, {}, /^ssl-protocols differs: TLS 1.3 is offered/],
  [{ "ssl-ciphers": `${GCM256}:${GCM128}:!aNULL` }, { tlsCiphers: [GCM128, GCM256] }],
  [{ "ssl-ciphers": `${GCM128}:EDH+AESGCM` }, { tlsCiphers: [GCM128] }, /^ssl-ciphers differs: .*EDH\+AESGCM/],
  [{ "ssl-ciphers": "AES256-SHA" }, {}, /^ssl-ciphers guard: Caddy has none of these/],
  [{ "client-body-timeout": "120" }, { clientBodyTimeout: "120s" }],
  [{ "block-cidrs": "192.0.2.0/24, 2001:db8::1" }, { blockCidrs: ["192.0.2.0/24", "2001:db8::1"] }],
  [{ "block-user-agents": 'Wget,~*a\\\\.b, "~*Go http"' }, { blockUserAgents: ["Wget", "~*a\\.b", '"~*Go http"'] }],
  [{ "block-referers": "~*spam,~^(?!https)" }, {}, /^block-referers guard: .*look-ahead/],
  [{ "load-balance": "ewma" }, { loadBalancing: "leastConnections" }, /^load-balance differs: .*open requests/],
  [{ "load-balance": "round_robin" }, {}],
  [{ "skip-access-log-urls": "/healthz,~^/probe" }, { accessLogSkip: ["/healthz", "~^/probe"] }],
  [{ "enable-underscores-in-headers": "false" }, {}],
  [{ "enable-underscores-in-headers": "true" }, {}, /headers change: A header with .* underscoreHeaders/],
  [{ ...OTEL, "enable-opentelemetry": "false" }, {}],
  [{ ...OTEL, "otlp-collector-host": "$HOST_IP" }, { tracingServiceName: "nginx" }, /^otlp-collector-host change/],
  [
    {
      ...{ ...OTEL, "otel-service-name": "edge", "otel-sampler": "TraceIdRatioBased", "otel-sampler-ratio": "0.1" },
      ...{ "otel-sampler-parent-based": "false", "opentelemetry-trust-incoming-span": "false" },
    },
    {
      ...{ tracingEndpoint: "http://otel.monitoring.svc:4317", tracingProtocol: "grpc", tracingServiceName: "edge" },
      ...{ tracingSampleRatio: 0.1, tracingParentBased: false, tracingTrustIncoming: false },
    },
  ],
])("%j", async ([data, options, ...notes]) => {
  expect(await outcomeOf(data)).toEqual({ options, notes: notes.map((note) => expect.stringMatching(note)) });
});

test("tracing that only an Ingress turns on stays with that Ingress", async () => {
  const data = { "otlp-collector-host": "otel", "opentelemetry-operation-name": "HTTP $request_method $service_name" };
  const { options } = await outcomeOf(data, [withNginx("shop", { "enable-opentelemetry": "true" })]);
  expect(options).toMatchObject({
    tracingEndpoint: "http://otel:4317",
    tracingByDefault: false,
    annotationDefaults: { "opentelemetry-operation-name": data["opentelemetry-operation-name"] },
  });
});

test("headers with an underscore that the Ingresses name are passed, unless that is not safe", async () => {
  const { options, notes } = await outcomeOf({ "enable-underscores-in-headers": "true" }, [
    withNginx("api", { "cors-allow-headers": "Api_Key, X_Real_IP, user_id, User-Id, Accept" }),
    withNginx("next", { "canary-by-header": "x_next" }),
  ]);
  expect(options).toEqual({ underscoreHeaders: ["api_key", "x_next"] });
  expect(notes).toEqual([expect.stringContaining("name api_key, x_next, which will arrive. Any other header")]);
});

const logged = async (format: string) => {
  const { options, notes } = await outcomeOf({ "log-format-escape-json": "true", "log-format-upstream": format });
  return [options.accessLogFields, notes.join().replace("log-format-upstream differs: ", "")];
};

test("a log format in JSON keeps its fields, and each that differs is named", async () => {
  expect(
    await logged('{"time": "$time_iso8601",\n "status":$status, "url":"$host$request_uri", "app": "edge"}'),
  ).toEqual([{ time: "$time_iso8601", status: "$status", url: "$host$request_uri", app: "edge" }, ""]);
  const format = `{"sent": $bytes_sent, "size": $body_bytes_sent, "port": $remote_port, "city": "$geoip2_city",
    "http": {"status": "$status", "latency": "\${upstream_response_time}s", "key": "$http_authorization"},}`;
  const [fields, note] = await logged(format);
  expect(fields).toEqual({
    ...{ size: "$body_bytes_sent", port: "$remote_port", "http.status": "$status" },
    ...{ "http.latency": "$upstream_response_time", "http.key": "$http_authorization" },
  });
  expect(note).toMatch(
    /dots.*left out: city, sent\..*it: http.latency\..*not text: http.status.*: port\..*REDACTED.*key/,
  );
});

test("a log format in text becomes a field for each variable", async () => {
  const [fields, note] = await logged('$remote_addr - [$time_local] "$request" $status rt=$request_time $status $pid');
  expect(Object.keys(fields)).toEqual(["remote_addr", "time_local", "request", "status", "rt"]);
  expect(note).toMatch(/^Caddy writes only JSON.*left out: pid\.$/);
});

test("a cipher string allows the suites that it does in OpenSSL", async () => {
  const words =
    "HIGH EECDH ECDHE ECDH kEECDH ECDSA aRSA RSA AESGCM AES128 AES256 AES CHACHA20 SHA SHA256 SHA384 TLSv1.2 EDH";
  const term = fc.array(fc.constantFrom(...words.split(" ")), { minLength: 1, maxLength: 2 }).map((it) => it.join("+"));
  const item = fc.tuple(fc.constantFrom("", "", "", "!", "-", "+"), fc.oneof(term, fc.constantFrom(...CIPHERS.keys())));
  const strings = fc
    .array(item, { minLength: 1, maxLength: 5 })
    .map((items) => items.map((it) => it.join("")).join(":"));
  for (const text of fc.sample(strings, { seed: 1, numRuns: 40 })) {
    const listed = (await run(tool("openssl"), ["ciphers", "--", text])).stdout.trim().split(":");
    expect(suitesIn(text), text).toEqual([...CIPHERS.keys()].filter((name) => listed.includes(name)));
  }
});
