import type { Cluster } from "../fleet/cluster.ts";
import { configMaps } from "../kube/objects.ts";
import { type Problem, referenceTo } from "../kube/problem.ts";
import { reportProblems } from "../kube/warnings.ts";
import type { Outcome, Run } from "../lambda/run.ts";
import { readServed, type Served } from "../routing/served.ts";
import { stackBackend } from "./backend.ts";
import { clusterKeeper } from "./cluster.ts";
import { converge } from "./converge.ts";
import { countHosts } from "./guard.ts";
import type { NameIndex } from "./name-index.ts";
import { DNS_IS_OFF, outcomeOf, throwFailures } from "./outcome.ts";

/** Keeps Route 53 in step with one cluster's Ingresses. */
export async function syncDns(cluster: Cluster, run: Run): Promise<Outcome> {
  const backend = stackBackend();
  if (!backend) return DNS_IS_OFF;
  const keeper = clusterKeeper(backend, cluster.name, () => readServed(cluster), run);
  const converged = await converge(backend, keeper, run);
  const outcome = outcomeOf(converged, run);
  const inputs = converged.view?.inputs;
  if (!inputs) return outcome;
  const problems = [...outcome.problems, ...heldProblems(converged.index, inputs, cluster)];
  if (!run.trigger.dryRun) {
    const reporter = { component: "sync-dns", installation: cluster.namespace, namespaces: inputs.namespaces };
    await reportProblems(cluster.kube, reporter, problems);
  }
  throwFailures(converged);
  if (inputs.options.dnsSync) return { ...outcome, problems };
  const preview = run.trigger.dryRun ? `. If it were on: ${outcome.summary}` : "";
  return { ...outcome, problems, summary: `DNS sync is off: dnsSync is false${preview}` };
}

/** The Ingresses are gone, so the Warning goes on the options. */
function heldProblems({ entries, heldOf }: NameIndex, { optionsObject }: Served, { name }: Cluster): Problem[] {
  const held = countHosts(entries.filter(({ state }) => state === "held"));
  if (held === 0) return [];
  const command = `forecaddie invoke sync-dns --cluster ${name}`;
  const message = `Deleting the DNS records of ${held} of ${heldOf} hosts is held. Restore the Ingresses, or review with "${command} --dry-run" and confirm with "${command} --force".`;
  return [{ object: referenceTo(configMaps, optionsObject), reason: "DnsDeletionsHeld", message }];
}
