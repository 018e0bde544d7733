import { count } from "../../../shared/runtime/phrases.ts";
import { spanningTable } from "../manifests/sharing.ts";
import { blocks, bold, dim, green, indent, red, table, toYaml, yellow } from "../output.ts";
import type { IngressVerdict, Verdict } from "./ingresses.ts";
import type { Migration } from "./migration.ts";
import type { Note } from "./plan.ts";

const VERDICTS: Record<Verdict, string> = {
  same: green("works as is"),
  differs: yellow("works with a difference"),
  change: red("needs a change"),
};

export function migrationLines(migration: Migration): string[] {
  const { product, controller, ingresses, settings, needless, streams } = migration;
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [bold(title), ...indent(lines)] : [];
  return blocks([
    [bold(`From ${product}${controller === product ? "" : ` (${controller})`}`)],
    section("Ingresses", ingresses.flatMap(ingressLines)),
    section("The controller's settings", [
      ...settings.map(noteLine),
      ...(needless.length > 0 ? [dim(`Not needed here: ${needless.join(", ")}`)] : []),
    ]),
    section(
      "TCP and UDP services are not served: give each a LoadBalancer Service of its own",
      table(streams.map(({ protocol, port, service }) => [protocol, port, service])),
    ),
    section("Hosts that span namespaces, which the values below keep as they are", spanningTable(migration.sharing)),
    section("Values for the chart (--values prints only these)", [toYaml(migration.values)]),
    totalLines(migration),
  ]);
}

function ingressLines({ ingress, verdict, notes }: IngressVerdict): string[] {
  return [`${ingress}: ${VERDICTS[verdict]}`, ...indent(notes.map(noteLine))];
}

export function noteLine({ subject, verdict, message, guard }: Note): string {
  const mark = verdict === "differs" ? yellow("differs") : red(guard ? "GUARD  " : "change ");
  return `${mark} ${subject}: ${message}`;
}

export function totalLines({ ingresses, totals, lostGuards }: Migration): string[] {
  const total = count(ingresses.length, "Ingress", "Ingresses");
  return [
    `${total}: ${totals.same} as is, ${totals.differs} with a difference, ${totals.change} in need of a change.`,
    ...(lostGuards > 0 ? [red(`${count(lostGuards, "guard")} cannot be carried over. Do not move traffic yet.`)] : []),
  ];
}
