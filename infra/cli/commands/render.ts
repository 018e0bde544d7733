import type { Command } from "commander";
import { type Config, LOOKUP } from "../../../shared/protocol/hosts.ts";
import { CliError, EXIT } from "../errors.ts";
import { formatFinding } from "../manifests/finding.ts";
import { type FileOptions, reviewFiles, withFileOptions } from "../manifests/offline.ts";
import { note, printJson } from "../output.ts";

export function register(program: Command): void {
  withFileOptions(program.command("render"))
    .description("print the Caddy JSON for manifests, with no cluster and no AWS")
    .option("--document", "print the whole published document, with the Secrets and Services that the sidecar supplies")
    .action(async (paths: string[], flags: FileOptions & { document?: boolean }) => {
      const { findings, config } = await reviewFiles(paths, flags);
      for (const finding of findings) note(formatFinding(finding));
      if (!config) throw new CliError("Nothing was rendered: a cluster would not take these manifests", EXIT.usage);
      printJson(flags.document ? { ...config.document, hosts: Object.fromEntries(config.hosts) } : caddyJsonOf(config));
    });
}

/** The structure, in which the two handlers that the sidecar replaces show the rows and the parts that they stand for. */
function caddyJsonOf({ document, hosts }: Config): unknown {
  const rows = Object.fromEntries([...hosts].flatMap(([host, entry]) => (entry.rows ? [[host, entry.rows]] : [])));
  const parts = Object.fromEntries([document, ...hosts.values()].flatMap((one) => Object.entries(one.parts ?? {})));
  const shown: Record<string, object> = { [LOOKUP.findRow]: { rows }, [LOOKUP.runProfile]: { parts } };
  return JSON.parse(JSON.stringify(document.caddy), (_, value) =>
    Object.hasOwn(shown, value?.handler) ? { ...value, ...shown[value.handler] } : value,
  );
}
