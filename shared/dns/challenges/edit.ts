// Adds values to TXT records and removes others. Other clusters and other ACME clients use the same names, so a change
// deletes exactly the set that was read. If someone has changed that meanwhile, Route 53 refuses, and it is read again.
import { backoffMs, pause } from "../../runtime/backoff.ts";
import type { Batch, DnsRecord } from "../records.ts";
import type { Route53, Submitted } from "../route53/client.ts";

export interface Edit {
  name: string;
  add: string[];
  remove: string[];
}

const TTL = 10;
const TRIES = 8;
/** Route 53 takes 1,000 values and 32,000 characters in a batch. A batch that has more is sent name by name. */
const NAMES_IN_BATCH = 100;

export function hasValue(records: DnsRecord[], value: string): boolean {
  return records.some(({ type, values }) => type === "TXT" && values.includes(`"${value}"`));
}

export function whyUnwritable(name: string, records: DnsRecord[]): string | undefined {
  const other = records.find(({ type }) => type === "CNAME" || type === "NS");
  if (other) return `${name} has a record of the type ${other.type}, which sends the CA elsewhere`;
  const isSpecial = records.some(({ type, setId, alias }) => type === "TXT" && (setId !== undefined || alias));
  return isSpecial ? `${name} has a TXT record that is an alias, or has a routing policy` : undefined;
}

/** A value that is to be added is written even if it is there, since only a change can be waited for. */
function batchFor({ name, add, remove }: Edit, records: DnsRecord[]): Batch {
  const present = records.find(({ type, setId, alias }) => type === "TXT" && setId === undefined && !alias);
  const quoted = (values: string[]): string[] => values.map((value) => `"${value}"`);
  const kept = present?.values.filter((value) => !quoted(remove).includes(value)) ?? [];
  if (add.length === 0 && kept.length === (present?.values.length ?? 0)) return { deletes: [], creates: [] };
  const values = [...new Set([...kept, ...quoted(add)])];
  const next = { name, type: "TXT", ttl: TTL, ...present, values };
  return { deletes: present ? [present] : [], creates: values.length > 0 ? [next] : [] };
}

/** `lookup` has what was at each name a moment ago. Returns the result by name. */
export async function applyEdits(
  route53: Route53,
  zoneId: string,
  edits: Edit[],
  lookup: (name: string) => DnsRecord[],
): Promise<Map<string, Submitted>> {
  const send = async (batches: Batch[]): Promise<Submitted> => {
    const [deletes, creates] = [batches.flatMap((it) => it.deletes), batches.flatMap((it) => it.creates)];
    return deletes.length + creates.length > 0 ? route53.submit(zoneId, { deletes, creates }) : {};
  };
  const sendAlone = async (edit: Edit): Promise<Submitted> => {
    for (let attempt = 0; ; attempt++) {
      const result = await send([batchFor(edit, await route53.list(zoneId, edit.name))]);
      if (!result.refusal || attempt === TRIES) return result;
      await pause(backoffMs(attempt, 50, 1000));
    }
  };
  const results = new Map<string, Submitted>();
  for (let at = 0; at < edits.length; at += NAMES_IN_BATCH) {
    const some = edits.slice(at, at + NAMES_IN_BATCH);
    const together = await send(some.map((edit) => batchFor(edit, lookup(edit.name))));
    for (const edit of some) results.set(edit.name, together.refusal ? await sendAlone(edit) : together);
  }
  return results;
}
