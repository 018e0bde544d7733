// An OTLP receiver, over gRPC and HTTP. It decodes with the OpenTelemetry project's own code for its protocol.
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import root from "@opentelemetry/otlp-transformer/build/src/generated/root.js";
import { listen } from "../../infra/local/ports.ts";
import { eventually } from "./probe.ts";
import { freePort } from "./programs.ts";

const { ExportTraceServiceRequest } = root.opentelemetry.proto.collector.trace.v1;
const STATUS_ERROR = 2;

const hex = (id) => Buffer.from(id ?? []).toString("hex");
const valuesOf = (pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, String(value[value.value])]));

function spansIn(bytes: Buffer) {
  return ExportTraceServiceRequest.decode(bytes).resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map(({ name, traceId, spanId, parentSpanId, status, attributes }) => ({
        service: valuesOf(resource.attributes)["service.name"],
        name,
        ...{ traceId: hex(traceId), spanId: hex(spanId), parentSpanId: hex(parentSpanId) },
        failed: status?.code === STATUS_ERROR,
        attributes: valuesOf(attributes),
      })),
  );
}

/** `port` is for gRPC. With `answers: false`, it takes spans by gRPC and never acknowledges them. */
export async function startReceiver(onTestFinished, { port = undefined, answers = true } = {}) {
  const spans = [];
  const ports = { grpc: port ?? (await freePort()), http: await freePort() };
  const overGrpc = new grpc.Server();
  const onExport = ({ request }, done) => {
    spans.push(...request);
    if (answers) done(null, Buffer.alloc(0));
  };
  overGrpc.register(
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    onExport,
    (it) => it,
    spansIn,
    "unary",
  );
  await promisify(overGrpc.bindAsync).call(
    overGrpc,
    `127.0.0.1:${ports.grpc}`,
    grpc.ServerCredentials.createInsecure(),
  );
  const overHttp = http.createServer(async (request, response) => {
    if (request.url !== "/v1/traces") return response.writeHead(404).end();
    spans.push(...spansIn(await buffer(request)));
    response.writeHead(200, { "content-type": "application/x-protobuf" }).end();
  });
  await listen(overHttp, ports.http);
  onTestFinished(() => {
    overGrpc.forceShutdown();
    overHttp.close().closeAllConnections();
  });
  const paths = () => spans.map(({ attributes }) => attributes["url.path"]);
  return {
    grpc: `http://127.0.0.1:${ports.grpc}`,
    http: `http://127.0.0.1:${ports.http}`,
    paths,
    spanAt: (path: string) =>
      eventually(() => spans[paths().indexOf(path)] ?? Promise.reject(new Error(`No span for ${path}: ${paths()}`))),
  };
}
