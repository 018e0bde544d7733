// `migrate --compare`: the same requests to the old load balancer and to the new one.
import pMap from "p-map";
import type { Ingress } from "../../../../shared/kube/objects.ts";
import { count } from "../../../../shared/runtime/phrases.ts";
import { CliError, EXIT } from "../../errors.ts";
import { blocks, bold, dim, indent, table } from "../../output.ts";
import { SCHEMES } from "../ports.ts";
import type { Address } from "./address.ts";
import { type Difference, differencesOf } from "./differences.ts";
import { samplesOf } from "./samples.ts";
import { type Outcome, senderTo } from "./send.ts";

export interface Compared {
  url: string;
  ingress: string;
  /** The status, or why there was no answer. */
  old: number | string;
  new: number | string;
  differences: Difference[];
}

export interface Comparison {
  well: boolean;
  totals: { same: number; different: number; unanswered: number };
  requests: Compared[];
}

export interface CompareSettings {
  timeoutSeconds: number;
  /** Headers to leave out, in lower case. */
  ignored: string[];
}

/** Requests in flight to each load balancer. */
const CONCURRENCY = 4;

export async function compare(
  addresses: Address[],
  ingresses: Ingress[],
  settings: CompareSettings,
): Promise<Comparison> {
  const schemes = SCHEMES.filter((scheme) => addresses.every(({ ports }) => ports[scheme]));
  if (schemes.length === 0)
    throw new CliError("--compare: one address is for HTTP and the other for HTTPS", EXIT.usage);
  const samples = samplesOf(ingresses);
  if (samples.length === 0)
    throw new CliError("The old controller serves no Ingress, so there is nothing to compare", EXIT.usage);
  const ways = schemes.map((scheme) => ({
    scheme,
    senders: addresses.map((it) => senderTo(it, scheme, settings.timeoutSeconds)),
  }));
  const jobs = samples.flatMap((sample) => ways.map((way) => ({ sample, ...way })));
  const requests = await pMap(
    jobs,
    async ({ sample, scheme, senders }): Promise<Compared> => {
      const url = `${scheme}://${sample.host}${sample.path}`;
      const ask = (): Promise<Outcome[]> => Promise.all(senders.map((send) => send(sample)));
      const between = (pair: Outcome[], again?: Outcome[]): Difference[] =>
        differencesOf(url, pair, again).filter(({ field }) => !settings.ignored.includes(field));
      const first = await ask();
      // Asking again shows which values change with each request. A failure is not waited for twice.
      const again = between(first).length > 0 && first.every((it) => "status" in it) ? await ask() : undefined;
      const [old = "", now = ""] = first.map((it) => ("status" in it ? it.status : it.failure));
      return { url, ingress: sample.ingress, old, new: now, differences: between(first, again) };
    },
    { concurrency: CONCURRENCY },
  );
  for (const [index, side] of (["old", "new"] as const).entries()) {
    if (requests.some((it) => typeof it[side] === "number")) continue;
    const message = `The ${side} load balancer, ${addresses[index]?.text}, answered no request: ${requests[0]?.[side]}`;
    throw new CliError(message, EXIT.unavailable, "Check its address, and that its source ranges admit this machine.");
  }
  const different = requests.filter(({ differences }) => differences.length > 0).length;
  const unanswered = requests.filter(isUnanswered).length;
  return {
    well: different === 0,
    totals: { same: requests.length - different - unanswered, different, unanswered },
    requests,
  };
}

const isUnanswered = (it: Compared): boolean => typeof it.old === "string" && typeof it.new === "string";

export function comparisonLines({ totals, requests }: Comparison): string[] {
  const shown = (value: string | null): string => value ?? dim("(none)");
  const unanswered = requests.filter(isUnanswered).map((it) => [it.url, `${it.old}, ${it.new}`]);
  return blocks([
    requests
      .filter(({ differences }) => differences.length > 0)
      .flatMap(({ url, ingress, differences }) => [
        `${bold(url)} (${ingress})`,
        ...indent(table(differences.map((it) => [it.field, `${shown(it.old)} -> ${shown(it.new)}`]))),
      ]),
    unanswered.length > 0 ? [bold("Neither answered"), ...indent(table(unanswered))] : [],
    [
      `${count(requests.length, "request")}: ${totals.same} alike, ${totals.different} with a difference, ${totals.unanswered} unanswered.`,
    ],
  ]);
}
