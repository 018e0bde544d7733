import { NGINX } from "../../../../shared/translate/ingress/annotations/table.ts";
import { isOn } from "../flags.ts";
import type { KeyGroup } from "./group.ts";

/** The size and pace of batches, and a file of nginx's own. */
const TUNING = /^(otel-(max-|schedule-)|opentelemetry-config$)/;

export const tracing: KeyGroup = {
  keys: /^(enable-opentelemetry$|opentelemetry-|otel-|otlp-)/,
  plan(plan, data, { ingresses }): void {
    const byDefault = isOn(data["enable-opentelemetry"]);
    const annotated = ingresses.some(({ metadata }) => isOn(metadata.annotations?.[`${NGINX}enable-opentelemetry`]));
    plan.needless.push(...Object.keys(data).filter((key) => TUNING.test(key) || !(byDefault || annotated)));
    if (!byDefault && !annotated) return;
    const { "otlp-collector-host": host = "", "otlp-collector-port": port = "4317" } = data;
    if (!host || host.includes("$")) {
      const message = "No fixed collector is named, so nothing is traced. Set the option tracingEndpoint to its URL.";
      plan.needsChange("otlp-collector-host", message);
    } else plan.set("otlp-collector-host", { tracingEndpoint: `http://${host}:${port}`, tracingProtocol: "grpc" });
    plan.set("otel-service-name", { tracingServiceName: data["otel-service-name"] ?? "nginx" });
    if (!byDefault) plan.set("enable-opentelemetry", { tracingByDefault: false });
    const { "otel-sampler": sampler, "otel-sampler-ratio": ratio = "0.01" } = data;
    if (sampler === "AlwaysOff") plan.set("otel-sampler", { tracingSampleRatio: 0 });
    if (sampler === "TraceIdRatioBased") plan.set("otel-sampler-ratio", { tracingSampleRatio: Number(ratio) });
    const switches = {
      "otel-sampler-parent-based": "tracingParentBased",
      "opentelemetry-trust-incoming-span": "tracingTrustIncoming",
    };
    for (const [key, option] of Object.entries(switches)) if (data[key]) plan.set(key, { [option]: isOn(data[key]) });
    const key = "opentelemetry-operation-name";
    if (data[key]) plan.extend(key, "annotationDefaults", { [key]: data[key] });
  },
};
