import * as z from "zod";
import { keyOf } from "../kube/objects.ts";
import { afterCheck } from "./member.ts";
import type { Pass } from "./observe.ts";
import { placementOf } from "./plan.ts";
import { memberSlot } from "./store.ts";

export const drainRequest = z.strictObject({ drained: z.boolean() });

export type DrainRequest = z.infer<typeof drainRequest>;

const NAMED_RECORDS = 10;

/** Takes a cluster out of the federated names, or lets it back in. It need not be reachable. */
export async function setDrained(pass: Pass, name: string, drained: boolean): Promise<void> {
  if (drained && !pass.run.trigger.force) await refuseLastCluster(pass, name);
  const unchecked = afterCheck(
    undefined,
    { verdict: "unreadable", detail: "not yet checked" },
    Date.now(),
    pass.delays,
  );
  const { before, after } = await pass.store.settle(memberSlot(name), async (member) => ({
    ...(member ?? unchecked),
    drained,
  }));
  if (after?.drained !== drained) throw new Error(`Other runs kept changing cluster "${name}": try again`);
  if ((before?.drained ?? false) !== drained)
    pass.changes.push(`~ cluster ${name}: ${drained ? "drained" : "undrained"}`);
}

/** Names fail open, so such a drain would look done while the traffic stayed. */
async function refuseLastCluster({ store }: Pass, name: string): Promise<void> {
  const { records = [], members } = await store.readFleet();
  const member = members.get(name);
  if (!member) return;
  const without = new Map(members).set(name, { ...member, drained: true });
  const stuck = records
    .filter((record) => record.hosts.length > 0 && member.answers[keyOf(record)])
    .filter((record) => placementOf(record, without).state === "stranded")
    .map(keyOf);
  if (stuck.length === 0) return;
  const more = stuck.length > NAMED_RECORDS ? ` and ${stuck.length - NAMED_RECORDS} more` : "";
  throw new Error(
    `No other ready cluster serves ${stuck.slice(0, NAMED_RECORDS).join(", ")}${more}, so that traffic would stay on "${name}". Use --force to drain the rest all the same.`,
  );
}
