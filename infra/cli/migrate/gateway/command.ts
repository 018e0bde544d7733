// `migrate --to gateway`: the objects go to standard output, and the notes to standard error.
import type { Command } from "commander";
import { compareText, isInNamespaces, keyOf } from "../../../../shared/kube/objects.ts";
import { count } from "../../../../shared/runtime/phrases.ts";
import { finish } from "../../context.ts";
import { CliError, EXIT } from "../../errors.ts";
import { indent, note, toYaml } from "../../output.ts";
import type { Objects } from "../objects.ts";
import { noteLine } from "../report.ts";
import { type Conversion, convert } from "./convert.ts";
import type { GatewayName } from "./listeners.ts";
import type { Starting } from "./starting.ts";

const MOST_REPEATS = 3;

export interface GatewayFlags {
  /** `namespace/name` */
  gateway?: string;
  gatewayClass: string;
  strict?: boolean;
}

export function printGateway(starting: Starting, { ingresses }: Objects, flags: GatewayFlags, command: Command): void {
  const conversion = convert(starting, gatewayName(starting, flags));
  if (conversion.objects.length === 0) {
    const remedy = "To convert another class, add --option classNames=NAME, or --option nginxClasses=NAME.";
    throw new CliError("No Ingress is served, so there is nothing to convert", EXIT.usage, remedy);
  }
  const served = new Set(starting.served.map(({ ingress }) => keyOf(ingress.metadata)));
  const others = ingresses.map(({ metadata }) => keyOf(metadata)).filter((key) => !served.has(key));
  const all = conversion.notes.flatMap(({ notes }) => notes);
  const lostGuards = all.filter(({ guard }) => guard).length;
  const well = lostGuards === 0 && !(flags.strict && all.some(({ verdict }) => verdict === "change"));
  note(reportLines(conversion, others, lostGuards).join("\n"));
  const yaml = (): string[] => [conversion.objects.map(toYaml).join("\n---\n")];
  finish(command, { well, ...conversion, others, lostGuards }, yaml, well ? EXIT.ok : EXIT.unwell);
}

/** By default the Gateway is beside the Ingresses if they share a namespace, and otherwise in the installation's. */
function gatewayName({ served, home, options }: Starting, { gateway, gatewayClass }: GatewayFlags): GatewayName {
  const [first, second] = new Set(served.map(({ ingress }) => ingress.metadata.namespace));
  const [namespace = (!second && first) || home, name = "forecaddie"] = gateway?.split("/") ?? [];
  if (!isInNamespaces({ namespace, name }, options.watchNamespaces)) {
    const remedy = `Pass --gateway NAMESPACE/NAME, with one of: ${options.watchNamespaces.join(", ")}`;
    throw new CliError(
      `A Gateway in "${namespace}" would not be served, since that namespace is not watched`,
      EXIT.usage,
      remedy,
    );
  }
  return { namespace, name, className: gatewayClass };
}

function reportLines({ objects, ingresses, notes }: Conversion, others: string[], lostGuards: number): string[] {
  const kinds = [...Map.groupBy(objects, ({ kind }) => kind)].map(([kind, all]) =>
    count(all.length, kind, `${kind.replace(/cy$/, "cie")}s`),
  );
  return [
    ...noteLines(notes),
    ...(others.length > 0 ? [`Left alone, because another controller serves them: ${others.join(", ")}`] : []),
    `${count(ingresses, "Ingress", "Ingresses")} to ${kinds.join(", ")}.`,
    ...(lostGuards > 0
      ? [`No counterpart for ${count(lostGuards, "guard")}. Keep those hosts on their Ingresses.`]
      : []),
  ];
}

/** An option's default gives every Ingress the same note, so one that many share is printed once. A guard never is. */
function noteLines(all: Conversion["notes"]): string[] {
  const pairs = all.flatMap(({ object, notes }) =>
    notes.map((it) => ({ object, line: noteLine(it), guard: it.guard })),
  );
  const lines = [...Map.groupBy(pairs, ({ line }) => line).values()].flatMap((same) =>
    same.length > MOST_REPEATS && !same[0]?.guard
      ? same.slice(0, 1).map((it) => ({ ...it, object: `${same.length} objects, which --json names` }))
      : same,
  );
  const byObject = [...Map.groupBy(lines, ({ object }) => object)].sort(([a], [b]) => compareText(a, b));
  return byObject.flatMap(([object, own]) => [object, ...indent(own.map(({ line }) => line))]);
}
