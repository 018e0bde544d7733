import { basisOf, readWhole } from "../../shared/installation/build-state.ts";
import { compile } from "../../shared/installation/compile.ts";
import { encodePorts, PORTS_KEY } from "../../shared/installation/gateway/port-record.ts";
import { encodeSelection } from "../../shared/installation/hold.ts";
import { ownerChanges } from "../../shared/installation/host-record.ts";
import { type Inputs, readInputs } from "../../shared/installation/inputs.ts";
import type { Index } from "../../shared/installation/partial/index-entry.ts";
import { buildIndexed } from "../../shared/installation/partial/indexed-build.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { chooseFormat, draftOf, HOSTS, pinOf } from "../../shared/protocol/published.ts";
import { unwritten } from "../../shared/shards/cluster.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import { changesBetween } from "../../shared/shards/journal.ts";
import { type Built, type Plan, type Reading, revisionFor, touchedBetween } from "./plan.ts";

/** Lists and builds everything. `resume` removes a pin. */
export async function planWhole(cluster: Cluster, reading: Reading, resume: boolean): Promise<Plan> {
  const { current, published, settings } = reading;
  const inputs = await readInputs(cluster, current, settings);
  const format = chooseFormat(inputs.options.configFormats);
  const pin = resume ? undefined : pinOf(current);
  const indexed = format > 1 && !pin ? buildIndexed(inputs) : undefined;
  const { document, hosts, problems } = indexed ?? compile(inputs);
  const draft = draftOf({ document, hosts });
  const stored = indexed && (await planState(reading, inputs, indexed.index));
  const selection = encodeSelection(inputs.selection, format > 1 ? undefined : inputs.served);
  const built = { format, json: draft.json, hosts: draft.hosts.root, selection, ...stored?.built };
  const hostShards = pin ? [] : await unwritten(cluster, HOSTS, published?.hosts ?? [], draft.hosts);

  const owners = ownerChanges(inputs.stored.record, inputs.owners.record);
  // A pinned config goes on serving its ports, so none of them may be released, and it serves no new one.
  const ports = inputs.gateway && !pin ? encodePorts(inputs.gateway.frame.ports) : undefined;
  const portsDiffer = ports !== undefined && ports !== settings.hostRecord?.object?.data?.[PORTS_KEY];
  return {
    ...reading,
    built,
    digest: draft.digest,
    revision: pin ? undefined : revisionFor(reading, built, [...hostShards, ...(stored?.shards ?? [])]),
    owners: settings.hostRecord && (owners.size > 0 || portsDiffer || !settings.hostRecord.object) ? owners : undefined,
    ports: portsDiffer ? ports : undefined,
    touched: stored?.touched ?? new Map(),
    problems: [...inputs.problems, ...problems],
    whole: { config: { document, hosts }, shards: draft.hosts.shards },
    pin,
    hold: inputs.hold,
  };
}

/** Brings the stored index and ledger up to date. */
async function planState(
  { settings }: Reading,
  { stored, ledgerChanges, hold }: Inputs,
  wanted: Index,
): Promise<Pick<Plan, "touched"> & { built: Pick<Built, "state" | "basis">; shards: Shard[] }> {
  const { map, entries } = await readWhole(settings.state.index);
  const changes = changesBetween(entries, wanted);
  const [index, ledger] = await Promise.all([map.update(changes), stored.ledger.map.update(ledgerChanges)]);
  const basis = hold ? undefined : basisOf(settings.options, settings.wanted);
  return {
    built: { state: { index: index.map, ledger: ledger.map }, basis },
    shards: [...index.shards, ...ledger.shards],
    touched: touchedBetween(entries, wanted, changes.keys()),
  };
}
