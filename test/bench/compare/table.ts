// The results as Markdown, under the headings that docs/performance.md has for them.
import { EVERY_CLIENT } from "../../support/traffic.ts";
import { FIGURES, figureOf, formatNumber, SUBJECTS } from "./figures.ts";
import { judge } from "./targets.ts";

const LOSSES = {
  changes: "100 changes of hosts and certificates",
  "new-expressions": "10 new expressions",
  "changed-options": "10 changes of an option",
};

function markdown(head: string[], rows: string[][]): string[] {
  if (rows.length === 0) return [];
  return [[head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n")];
}

/** Every step that ran. */
function runsOf(results) {
  return results.sizes.flatMap((size) =>
    SUBJECTS.flatMap((subject) =>
      Object.entries(results[subject][size] ?? {}).map(([step, figures]) => ({ size, subject, step, figures })),
    ),
  );
}

function targets(results) {
  const rows = judge(results).map(({ label, value, bound, target, met }) => [
    label,
    formatNumber(value),
    `${bound} ${formatNumber(target)}`,
    met ? "yes" : "**no**",
  ]);
  return markdown(["At 1,000 Ingresses, unless said", "Measured", "Target", "Met"], rows);
}

function losses(results) {
  const row = ({ size, subject, step, figures: { clients, reloads } }) => [
    `${subject} at ${formatNumber(size)}, ${LOSSES[step]}`,
    formatNumber(reloads),
    ...Object.values(clients).map(({ lost, requests }) => `${formatNumber(lost)} of ${formatNumber(requests)}`),
  ];
  const runs = runsOf(results).filter(({ figures }) => figures.clients);
  return markdown(["Lost over", "Reloads", ...Object.keys(EVERY_CLIENT)], runs.map(row));
}

function allFigures(results) {
  const columns = results.sizes.flatMap((size) => SUBJECTS.filter((it) => results[it][size]).map((it) => [it, size]));
  const rows = Object.entries(FIGURES).map(([name, [label]]) => [
    label,
    ...columns.map((column) => formatNumber(figureOf(results, ...column, name))),
  ]);
  return markdown(
    ["Ingresses", ...columns.map(([subject, size]) => `${formatNumber(size)}, ${subject}`)],
    rows.filter((cells) => cells.slice(1).some(Boolean)),
  );
}

function functions(results) {
  const find = (name: string) => runsOf(results).find(({ step, figures }) => step === name && !figures.failed);
  const [starts, fleet] = [find("cold-starts"), find("fleet-resync")];
  const row = ([name, values]) => [name, ...Object.values(values).map(formatNumber)];
  const head = ["Function", "Bundle, kB", "Zipped, kB", "Cold start, ms", "Memory after one run, MB"];
  const table = markdown(head, Object.entries(starts?.figures ?? {}).map(row));
  if (!fleet) return table;
  const { seconds, invocations } = fleet.figures;
  const outcome = `${formatNumber(seconds)} s and ${invocations} invocations`;
  return [...table, `A resync of 100 simulated clusters, all one API server with ${fleet.size} Ingresses: ${outcome}.`];
}

export function tabulate(results): string {
  const sections = {
    "Against the targets": targets(results),
    "Lost requests": losses(results),
    "All figures": [...allFigures(results), ...functions(results)],
  };
  const text = (level: string) =>
    Object.entries(sections)
      .flatMap(([heading, parts]) => (parts.length > 0 ? [`${level} ${heading}`, ...parts] : []))
      .join("\n\n");
  if (results.api === "ingress") return text("##");
  return `## Gateway API\n\n${text("###").replace(/Ingress(e(?=s))?/g, "HTTPRoute")}`;
}

export function failuresOf(results): string[] {
  return runsOf(results)
    .filter(({ figures }) => figures.failed)
    .map(
      ({ size, subject, step, figures }) => `FAILED ${subject}, ${results.api}, ${size}, ${step}: ${figures.failed}`,
    );
}
