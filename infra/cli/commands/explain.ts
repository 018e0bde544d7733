import type { Command } from "commander";
import type { Explanation } from "../../../shared/inspect/explain.ts";
import { ago } from "../../../shared/runtime/phrases.ts";
import { addHeader, httpMethod, requestUrl } from "../arguments.ts";
import { finish } from "../context.ts";
import { EXIT, type ExitCode } from "../errors.ts";
import { hasGateway, hasIngress, isRelevant, isServed, refusalOf, ruleOf } from "../explanations.ts";
import { blocks, bold, dim, green, indent, red, sections, yellow } from "../output.ts";
import { podLines } from "../status/backends.ts";
import { describeCertificate } from "../status/certificates.ts";
import { dnsLines } from "../status/dns.ts";
import { answerSections, unattachedLines } from "../status/gateways.ts";
import { targetOf, withTargetOptions } from "../target/choose.ts";
import { type Viewed, viewEach } from "../target/target.ts";

export function register(program: Command): void {
  withTargetOptions(program.command("explain"))
    .description("say which Ingress or route, rule and backend answer a URL, and why the others lost")
    .argument("<url>", "such as https://shop.example.com/cart; with no scheme, http", requestUrl)
    .option("-X, --method <method>", "the request's method, for routes that match on it (default: GET)", httpMethod)
    .option("-H, --header <name: value>", "a header of the request, for routes that match on it", addHeader)
    .action(async (url: string, flags: { method?: string; header?: Record<string, string> }, command: Command) => {
      const target = await targetOf(command);
      const request = { view: "explain", url, method: flags.method?.toUpperCase(), headers: flags.header } as const;
      const clusters = await viewEach(target, (await target.fleet()).clusters, request);
      // In a fleet most clusters do not know the host, so they are left out.
      const relevant = clusters.filter((entry) => "error" in entry || isRelevant(entry));
      const shown = relevant.length > 0 ? relevant : clusters;
      const lines = (): string[] => blocks(shown.map((entry) => entryLines(url, entry)));
      finish(command, { url, clusters }, lines, exitCodeOf(clusters));
    });
}

function exitCodeOf(clusters: Viewed<Explanation>[]): ExitCode {
  if (clusters.some((entry) => !("error" in entry) && isServed(entry))) return EXIT.ok;
  return clusters.some((entry) => "error" in entry) ? EXIT.unavailable : EXIT.unwell;
}

function entryLines(url: string, entry: Viewed<Explanation>): string[] {
  const title = `${bold(entry.cluster)}  ${url}`;
  if ("error" in entry) return [title, ...sections({ Cluster: [red(`cannot be read: ${entry.error}`)] })];
  const { winner, losers, notServed, caveat, dns = [], gateways = [], unattached = [] } = entry;
  const isForIngresses = hasIngress(entry) || !hasGateway(entry);
  return [
    title,
    ...sections({
      Owner: entry.owner ? [describeOwner(entry.owner)] : [],
      ...(winner
        ? winnerSections(winner, entry.httpsRedirect)
        : { Answer: isForIngresses ? [red(refusalOf(entry))] : [] }),
      TLS: entry.certificate && isForIngresses ? [describeCertificate(entry.certificate)] : [],
      DNS: dnsLines(dns),
      Lost: losers.flatMap((loser) => [`${loser.ingress}  ${ruleOf(loser)}`, ...indent([dim(loser.why)])]),
      "Not ours": notServed.map((it) => `${it.ingress} has ${it.class ? `the class "${it.class}"` : "no class"}`),
      Unattached: unattachedLines(unattached),
      Note: caveat ? [yellow(caveat)] : [],
    }),
    ...gateways.flatMap((answer) => ["", ...sections(answerSections(answer))]),
  ];
}

function describeOwner({ namespace, sharedWith, absentSince }: NonNullable<Explanation["owner"]>): string {
  const guests = sharedWith.includes("*") ? "every namespace" : sharedWith.join(", ");
  const notes = [
    guests && `shared with ${guests}`,
    absentSince && `its last Ingress or route for the host went ${ago(absentSince)}`,
  ];
  return [`namespace ${bold(namespace)}`, ...notes.filter(Boolean)].join(", ");
}

function winnerSections(winner: NonNullable<Explanation["winner"]>, httpsRedirect: boolean): Record<string, string[]> {
  return {
    First: httpsRedirect ? ["plain HTTP is redirected to HTTPS"] : [],
    Ingress: [bold(winner.ingress)],
    Rule: [ruleOf(winner)],
    Backend: [(winner.refuses ? red : green)(winner.target)],
    Pods: podLines(winner.backends),
    Settings: winner.behaviour,
    Problems: winner.problems.map(({ reason, message }) => yellow(`${reason}: ${message}`)),
  };
}
