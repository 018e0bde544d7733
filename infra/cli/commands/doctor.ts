import type { Command } from "commander";
import pMap from "p-map";
import { LONGEST_PROBE_SECONDS } from "../../../shared/protocol/config-request.ts";
import { wholeNumberUpTo } from "../arguments.ts";
import { finish } from "../context.ts";
import { readLastResyncs } from "../control-plane/last-resync.ts";
import { awsLinks } from "../doctor/aws.ts";
import { federationLink } from "../doctor/dns.ts";
import { examineCluster } from "../doctor/examine.ts";
import { type Prober, sendProbe } from "../doctor/probe.ts";
import { isBroken, type LinkResult, walk } from "../doctor/walk.ts";
import { EXIT } from "../errors.ts";
import { bold, dim, green, indent, progress, red, table, yellow } from "../output.ts";
import { targetOf, withTargetOptions } from "../target/choose.ts";
import type { Target } from "../target/target.ts";

interface Checkup {
  links: LinkResult[];
  /** By cluster. */
  roundTripMs: Record<string, number | undefined>;
}

const COLOURS = { ok: green, warning: yellow, broken: red, skipped: dim };

export function register(program: Command): void {
  withTargetOptions(program.command("doctor"))
    .description("send a test change through the whole system, and name the first broken link")
    .option("--timeout <seconds>", "how long to wait for the probe", wholeNumberUpTo(LONGEST_PROBE_SECONDS), 15)
    .action(async ({ timeout }: { timeout: number }, command: Command) => {
      const { links, roundTripMs } = await examine(await targetOf(command), timeout);
      const broken = links.find(isBroken);
      const value = { well: !broken, broken, roundTripMs, links };
      finish(command, value, () => [...linkLines(links), "", ...verdict(broken)], broken ? EXIT.unwell : EXIT.ok);
    });
}

async function examine(target: Target, waitSeconds: number): Promise<Checkup> {
  const { context } = target;
  progress("Checking the stack…");
  const shared = context ? await walk(awsLinks(context)) : [];
  if (shared.some(isBroken)) return { links: shared, roundTripMs: {} };
  const { clusters, hasDns, federation } = await target.fleet();
  progress(`Sending a probe, and waiting up to ${waitSeconds} s for it…`);
  let resyncs: Promise<Map<string, string>> | undefined;
  const lastResyncs = context && (() => (resyncs ??= readLastResyncs(context)));
  const roundTripMs: Checkup["roundTripMs"] = {};
  const visit = async (cluster: string): Promise<LinkResult[]> => {
    const probe: Prober = () => sendProbe(target, cluster, waitSeconds);
    const found = await examineCluster(target, cluster, { probe, lastResyncs, hasDns });
    roundTripMs[cluster] = found.roundTripMs;
    return found.links;
  };
  const own = (await pMap(clusters, visit, { concurrency: 10 })).flat();
  // Federation is checked last, because a broken link in a cluster is often why it fails.
  const federated = federation ? await walk([federationLink(federation)]) : [];
  return { links: [...shared, ...own, ...federated], roundTripMs };
}

function linkLines(links: LinkResult[]): string[] {
  const rows = links.flatMap(({ link, cluster, state, detail, remedy }, index) => {
    const heading = index === 0 || cluster !== links[index - 1]?.cluster;
    const [first = "", ...more] = detail.split("\n");
    const advice = remedy && state === "warning" ? remedy.split("\n").map(dim) : [];
    return [
      ...(heading ? [[bold(cluster ?? (index === 0 ? "AWS" : "Fleet"))]] : []),
      [`  ${COLOURS[state](state)}`, link, first],
      ...[...more, ...advice].map((line) => ["", "", line]),
    ];
  });
  return table(rows);
}

function verdict(broken: LinkResult | undefined): string[] {
  if (!broken) return [green("Every link works.")];
  const { link, cluster, detail, remedy = "" } = broken;
  return [red(`The first broken link: ${link}${cluster ? ` (${cluster})` : ""}`), ...indent([detail, remedy])];
}
