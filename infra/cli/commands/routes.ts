import type { Command } from "commander";
import type { RouteEntry, RouteFilter, RoutesView } from "../../../shared/inspect/route-entry.ts";
import { titleOf } from "../../../shared/kube/problem.ts";
import { count } from "../../../shared/runtime/phrases.ts";
import { finish } from "../context.ts";
import { EXIT } from "../errors.ts";
import { blocks, dim, indent, red, table, yellow } from "../output.ts";
import { backendName, podCount } from "../status/backends.ts";
import { targetOf, withTargetOptions } from "../target/choose.ts";
import { problemLines } from "../target/report.ts";
import { remarksOn, type Viewed, viewEach } from "../target/target.ts";

type Flags = Omit<RouteFilter, "namespace" | "search"> & { in?: string };

const HEADINGS = ["CLUSTER", "HOST", "PATH", "SOURCE", "BACKEND", "READY", "GUARDS", "CERTIFICATE", "STATE"];
const PAINT = { ok: String, degraded: yellow, failing: red };

export function register(program: Command): void {
  withTargetOptions(program.command("routes"))
    .description("list every host and path, with its source, backend, ready pods, guards and certificate")
    .argument("[words...]", "only routes that have each word in their host and path, source or backend")
    .option("--host <name>", "only this host and the wildcards that cover it; *.NAME is all hosts below NAME")
    .option("--in <namespace>", "only routes whose source is in this namespace")
    .option("--kind <kind>", "only routes from this kind: Ingress, HTTPRoute or GRPCRoute")
    .option("--service <name>", "only routes to this Service")
    .option("--unwell", "only routes that fail or have a problem, with the causes; exit with 1 if there are any")
    .action(async (words: string[], { host, in: namespace, kind, service, unwell }: Flags, command: Command) => {
      const target = await targetOf(command);
      const filter = { host, namespace, kind, service, unwell, search: words.join(" ") || undefined };
      const clusters = await viewEach(target, (await target.fleet()).clusters, { view: "routes", filter });
      const found = clusters.some((entry) => !("error" in entry) && entry.routes.length > 0);
      const exitCode = clusters.some((entry) => "error" in entry) ? EXIT.unavailable : EXIT.ok;
      finish(command, { clusters }, () => linesOf(clusters, unwell), unwell && found ? EXIT.unwell : exitCode);
    });
}

function linesOf(clusters: Viewed<RoutesView>[], withCauses = false): string[] {
  const read = clusters.flatMap((entry) => ("error" in entry ? [] : entry));
  const rows = read.flatMap(({ cluster, routes }) => routes.map((route) => [cluster, ...cellsOf(route)]));
  const unwell = read.flatMap(({ routes }) => routes).filter(({ state }) => state !== "ok").length;
  const hint = unwell > 0 && !withCauses ? `, ${unwell} unwell: --unwell says why` : "";
  return blocks([
    rows.length > 0 ? table([HEADINGS.map(dim), ...rows]) : [],
    ...(withCauses ? read.map(causeLines) : []),
    [`${count(rows.length, "route")}${hint}`, ...remarksOn(clusters)],
  ]);
}

function cellsOf(route: RouteEntry): string[] {
  const { host, path, pathType, conditions = [], source, listener, backends, answer, guards, state } = route;
  const match = [...(/^(Path)?Prefix$/.test(pathType) ? [] : [pathType]), ...conditions];
  const cells = [
    (host || "*") + (listener ? `:${listener.port}` : ""),
    path + (match.length > 0 ? ` (${match.join("; ")})` : ""),
    `${titleOf(source)}${listener ? ` on ${listener.gateway}` : ""}`,
    // The cause of an error can run to several sentences.
    answer?.replace(/(, because|:) .*/s, "") ?? backends.map((it) => backendName(it, backends)).join(", "),
    backends.map(podCount).join(", "),
    guards.join(", "),
    certificateCell(route),
  ];
  return [...cells.map((cell) => cell.replace(/\s/g, " ") || "-"), PAINT[state](state)];
}

function certificateCell({ certificate }: RouteEntry): string {
  if (!certificate) return "";
  const { source, secret, missing, expiresAt } = certificate;
  if (missing) return `${source}, missing`;
  return (source === "secret" ? (secret ?? source) : source) + (expiresAt ? ` until ${expiresAt.slice(0, 10)}` : "");
}

function causeLines({ cluster, routes, problems }: RoutesView & { cluster: string }): string[] {
  const faults = new Set(
    routes.flatMap(({ host, faults }) => faults.map((it) => `${yellow("!")} ${host || "*"}: ${it}`)),
  );
  return routes.length > 0 ? [cluster, ...indent([...faults, ...problemLines(problems)])] : [];
}
