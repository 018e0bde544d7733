import type { Filter } from "../../../model/filters.ts";
import type { Template } from "../../../model/template.ts";
import type { Options } from "../../../options/options.ts";
import { awaitsUpgrade } from "../../../options/upgrade.ts";
import { same, type Values } from "../annotations/row.ts";
import { template } from "../annotations/templates.ts";
import { boolean, type Parser } from "../annotations/values.ts";

/** ingress-nginx puts the value into its config as it is, so a name with spaces comes in quotes. */
const spanName: Parser<Template> = (text) => template(text.replace(/^(["'])(.+)\1$/, "$2"));

export const rows = {
  nginx: {
    "enable-opentelemetry": same(boolean, "Whether the Ingress is traced. It needs the option `tracingEndpoint`."),
    "opentelemetry-trust-incoming-span": same(boolean, "`false` starts a new trace for each request."),
    "opentelemetry-operation-name": same(spanName, "The spans' name, with variables."),
  },
};

/** An Ingress that asks for no more than the options do needs no filter of its own. */
export function lower({ nginx }: Values<typeof rows>, options: Options): Filter<"tracing"> | undefined {
  const { tracingEndpoint, tracingByDefault, tracingTrustIncoming } = options;
  if (!tracingEndpoint || awaitsUpgrade(options)) return undefined;
  const {
    "enable-opentelemetry": enabled = tracingByDefault,
    "opentelemetry-trust-incoming-span": trustIncoming = tracingTrustIncoming,
    "opentelemetry-operation-name": spanName,
  } = nginx;
  if (!enabled) return tracingByDefault ? { type: "tracing", enabled } : undefined;
  const isUsual = tracingByDefault && trustIncoming === tracingTrustIncoming && !spanName;
  return isUsual ? undefined : { type: "tracing", enabled, trustIncoming, spanName };
}

export function describe({ enabled }: Filter<"tracing">): string[] {
  return [enabled ? "records a span" : "records no span"];
}
