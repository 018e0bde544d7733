import { startCaddy } from "../../support/caddy.ts";
import { renderChart } from "../../support/chart.ts";
import { expect, freePort, ingress, service, test } from "../../support/index.ts";
import { startReceiver } from "../../support/otlp.ts";
import { startRoutes, withNginx } from "../../support/routes.ts";

/** A Caddy with the variables that the chart makes of these options. */
async function tracedRoutes(options, objects, onTestFinished) {
  const { caddyPod, options: texts } = await renderChart({ options });
  const variables = caddyPod.containers[0].env.filter(({ name }) => name.startsWith("OTEL_"));
  const env = Object.fromEntries(variables.map(({ name, value }) => [name, value]));
  const caddy = await startCaddy({ ...env, OTEL_BSP_SCHEDULE_DELAY: "20" });
  const routes = await startRoutes(caddy);
  onTestFinished(() => Promise.all([routes.stop(), caddy.stop()]));
  await routes.serve(objects, texts);
  return routes;
}

const [TRACE, PARENT] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const inTrace = (flags = "01") => ({ headers: { traceparent: `00-${TRACE}-${PARENT}-${flags}` } });

test("one option sends each request's span by gRPC, and the backend continues the trace", async ({
  onTestFinished,
}) => {
  const receiver = await startReceiver(onTestFinished);
  const framing = { "forecaddie.io/add-response-headers": "X-Frame-Options: DENY" };
  const marking = (_, response) => response.writeHead(201, { "x-forecaddie-failed": "1" }).end("fine");
  const routes = await tracedRoutes(
    { tracingEndpoint: receiver.grpc },
    [
      ...[service("web"), service("dead", { backend: false }), service("marking", { backend: marking })],
      withNginx("shop", framing, { "/": "web", "/dead": "dead", "/marked": "marking" }),
      withNginx("quiet", { "enable-opentelemetry": "false" }),
      withNginx("wary", {
        "opentelemetry-trust-incoming-span": "false",
        "opentelemetry-operation-name": '"{at} $host"',
      }),
      withNginx("closed", { ...framing, "allowlist-source-range": "10.0.0.0/8" }),
    ],
    onTestFinished,
  );
  expect((await routes.echo("quiet.example.com/quiet", inTrace())).headers).toMatchObject(inTrace().headers);

  const secrets = { authorization: "Bearer hush", "x-forwarded-for": "192.0.2.66" };
  const { headers } = await routes.echo("shop.example.com/cart?key=hush", {
    headers: { ...inTrace().headers, ...secrets },
  });
  const span = await receiver.spanAt("/cart");
  expect(span).toMatchObject({ service: "forecaddie", name: "GET default/shop", traceId: TRACE, parentSpanId: PARENT });
  expect(span.attributes).toMatchObject({
    "client.address": "127.0.0.1",
    "forecaddie.namespace": "default",
    "forecaddie.ingress": "shop",
    "forecaddie.service": "web",
    "forecaddie.request_id": headers["x-request-id"],
    "http.response.status_code": "200",
  });
  expect(JSON.stringify(span)).not.toContain("hush");
  expect(headers.traceparent).toBe(`00-${TRACE}-${span.spanId}-01`);

  await routes.get("wary.example.com/wary", inTrace());
  const fresh = await receiver.spanAt("/wary");
  expect([fresh.name, fresh.parentSpanId, fresh.traceId === TRACE]).toEqual(["{at} wary.example.com", "", false]);

  for (const [url, status, failed] of [
    ["shop.example.com/dead", 502, true],
    ["closed.example.com/refused", 403, false],
    ["shop.example.com/marked", 201, false],
  ]) {
    const answer = await routes.get(url);
    expect([answer.status, answer.headers["x-forecaddie-failed"]]).toEqual([status, undefined]);
    expect(answer.headers["x-frame-options"]).toBe("DENY");
    const attributes = { "http.response.status_code": String(status) };
    expect(await receiver.spanAt(url.slice(url.indexOf("/")))).toMatchObject({ failed, attributes });
  }
  expect(routes.log()).toContain("connection refused");
  expect(receiver.paths()).not.toContain("/quiet");
});

test("spans go by HTTP too, for the Ingresses that ask and the traces that are sampled", async ({ onTestFinished }) => {
  const receiver = await startReceiver(onTestFinished);
  const options = { tracingServiceName: "edge", tracingSampleRatio: 0, tracingByDefault: false };
  const routes = await tracedRoutes(
    { tracingEndpoint: `${receiver.http}/v1/traces`, ...options },
    [service("web"), ingress("quiet", { "/": "web" }), withNginx("shop", { "enable-opentelemetry": "true" })],
    onTestFinished,
  );
  await routes.get("quiet.example.com/quiet", inTrace());
  await routes.get("shop.example.com/new");
  await routes.get("shop.example.com/unsampled", inTrace("00"));
  await routes.get("shop.example.com/sampled", inTrace());
  expect(await receiver.spanAt("/sampled")).toMatchObject({ service: "edge" });
  expect(receiver.paths()).toEqual(["/sampled"]);
});

test("a receiver that is away or never answers holds up no request, and no reload", async ({ onTestFinished }) => {
  const port = await freePort();
  const options = { tracingEndpoint: `http://127.0.0.1:${port}` };
  const objects = [service("web"), ingress("shop", { "/": "web" })];
  const routes = await tracedRoutes(options, objects, onTestFinished);
  const outcomes = async () =>
    new Set(await Promise.all(Array.from({ length: 50 }, () => routes.outcome("shop.example.com/"))));
  expect(await outcomes()).toEqual(new Set(["web"]));

  const receiver = await startReceiver(onTestFinished, { port, answers: false });
  await expect.poll(async () => (await outcomes()) && receiver.paths().length).toBeGreaterThan(0);
  await routes.serve(objects, { ...options, tracingByDefault: false });
  await routes.serve(objects, options);
  expect(await outcomes()).toEqual(new Set(["web"]));
});
