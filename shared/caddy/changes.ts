import { compareText } from "../kube/objects.ts";

/** How two published documents differ, route by route. */
export function describeChanges(before: string | undefined, after: string): string[] {
  if (before === after) return [];
  const [was, is] = [routesOf(before), routesOf(after)];
  const lines = [
    ...[...was.difference(is)].map((route) => `- ${route}`),
    ...[...is.difference(was)].map((route) => `+ ${route}`),
  ];
  if (lines.length === 0) return ["~ settings changed; every route keeps its backend"];
  return lines.sort((a, b) => compareText(a.split(" ")[1] ?? "", b.split(" ")[1] ?? ""));
}

function routesOf(json = ""): Set<string> {
  const rows = json.matchAll(/"input(?:_regexp)?":"([^"]*)","outputs":\["([^"]*)"/g);
  return new Set(rows.map(([, input, row]) => `${input} -> ${row}`));
}
