import { messageOf } from "../kube/errors.ts";
import { OPTIONS_NAME } from "../kube/names.ts";
import { acmeOptions } from "./acme.ts";
import { budgetOptions } from "./budget.ts";
import { dnsOptions } from "./dns.ts";
import { gatewayOptions } from "./gateway.ts";
import { headerOptions } from "./header-edits.ts";
import { installationOptions } from "./installation.ts";
import { limitOptions } from "./limits.ts";
import { routingOptions } from "./routing.ts";
import type { OptionRow, OptionValues } from "./row.ts";
import { serverOptions } from "./server.ts";
import { settingsOptions } from "./settings.ts";
import { sharedObjectOptions } from "./shared-objects.ts";
import { readNames } from "./spelling.ts";
import { mistypedAddresses, statusOptions } from "./status.ts";
import { awaitsUpgrade } from "./upgrade.ts";

/** Every option, gathered from one file for each subject. */
export const optionTable = {
  ...installationOptions,
  ...statusOptions,
  ...gatewayOptions,
  ...routingOptions,
  ...headerOptions,
  ...sharedObjectOptions,
  ...limitOptions,
  ...budgetOptions,
  ...serverOptions,
  ...acmeOptions,
  ...settingsOptions,
  ...dnsOptions,
};

export type Options = OptionValues<typeof optionTable>;

export interface ParsedOptions {
  options: Options;
  /** One for each unknown option, which may come from a chart that is newer than the functions. */
  warnings: string[];
}

/** Further checks from folders that this one may not import, such as those of annotations. Each returns its errors. */
export type OptionChecks = { [Name in keyof Options]?: (value: Options[Name]) => string[] };

/** Reads every option, and checks those that depend on each other. Programs use `parseOptions`, which adds `checks`. */
export function readOptions(data: Record<string, string>, checks: OptionChecks): ParsedOptions {
  const parsed = readEachOption(data, checks);
  const { proxyProtocol, proxyProtocolFrom, trustedProxies, tlsOffload, assumeHttps } = parsed.options;
  const reader = parsed.options.gatewayProxyProtocol ? "gatewayProxyProtocol" : proxyProtocol && "proxyProtocol";
  if (reader && !awaitsUpgrade(parsed.options) && proxyProtocolFrom.length + trustedProxies.length === 0) {
    throw invalid([`${reader}: needs the load balancer's addresses in proxyProtocolFrom, or in trustedProxies`]);
  }
  if (tlsOffload && !proxyProtocol && !assumeHttps && trustedProxies.length === 0) {
    throw invalid(["tlsOffload: needs proxyProtocol, trustedProxies or assumeHttps, or every redirect would loop"]);
  }
  return parsed;
}

/** Reads each option on its own. It throws one error that names all the invalid ones. */
export function readEachOption(data: Record<string, string>, checks: OptionChecks): ParsedOptions {
  const { texts, faults, nearMisses, warnings } = readNames(data, Object.keys(optionTable));
  const options: Record<string, unknown> = {};
  for (const [name, row] of Object.entries<OptionRow>(optionTable)) {
    try {
      options[name] = parseValue(row, texts.get(name), checks[name as keyof Options]);
    } catch (error) {
      faults.push(`${name}: ${messageOf(error)}`);
    }
  }
  const { configFormats, statusAddresses = [] } = options as Partial<Options>;
  // Chart 0.1 accepts these mistakes. They are only warnings there, so that deploying the stack stops no cluster.
  const mistakes = [...nearMisses, ...mistypedAddresses(statusAddresses)];
  if (!configFormats || !awaitsUpgrade({ configFormats })) faults.push(...mistakes);
  else warnings.push(...mistakes.map((mistake) => `${mistake}. Once the chart is upgraded, this is an error.`));
  if (faults.length > 0) throw invalid(faults);
  return { options: options as Options, warnings };
}

function invalid(faults: string[]): Error {
  return new Error(`ConfigMap "${OPTIONS_NAME}" has invalid options: ${faults.join("; ")}`);
}

function parseValue({ schema, decode }: OptionRow, value?: string, check?: (value: never) => string[]): unknown {
  const result = schema.safeParse(value ? decode(value) : undefined);
  const faults = result.success
    ? (check?.(result.data as never) ?? [])
    : result.error.issues.map(({ message }) => message);
  if (faults.length === 0) return result.data;
  const causes = faults.join(", ");
  throw new Error(value ? `${JSON.stringify(value.slice(0, 200))}: ${causes}` : causes);
}
