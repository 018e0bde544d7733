import { type DnsRecord, difference } from "./records.ts";
import type { Batch } from "./route53.ts";

const VALUE_LIMIT = 1000;
const CHARACTER_LIMIT = 32_000;

/** Groups steps into as few requests as Route 53's limits allow. A step is never split. */
export function pack<Step extends { plan: Batch }>(steps: Step[]): Step[][] {
  const groups: Step[][] = [];
  let [values, characters] = [Infinity, Infinity];
  for (const step of steps) {
    const size = sizeOf(trimmed(step.plan));
    if (!fits(values + size.values, characters + size.characters)) {
      groups.push([]);
      [values, characters] = [0, 0];
    }
    groups.at(-1)?.push(step);
    values += size.values;
    characters += size.characters;
  }
  return groups;
}

export function merged(batches: Batch[]): Batch {
  const parts = batches.map(trimmed);
  return { deletes: parts.flatMap(({ deletes }) => deletes), creates: parts.flatMap(({ creates }) => creates) };
}

/** Without the records that are deleted and created again only as a precondition. */
export function netEffect({ deletes, creates }: Batch): Batch {
  return { deletes: difference(deletes, creates), creates: difference(creates, deletes) };
}

/** A host in dozens of clusters has too many marks to repeat them all. */
function trimmed(batch: Batch): Batch {
  const { values, characters } = sizeOf(batch);
  return fits(values, characters) ? batch : netEffect(batch);
}

function fits(values: number, characters: number): boolean {
  return values <= VALUE_LIMIT && characters <= CHARACTER_LIMIT;
}

function sizeOf({ deletes, creates }: Batch): { values: number; characters: number } {
  const texts = [...deletes, ...creates].flatMap(({ alias, values }: DnsRecord) => alias?.target ?? values);
  return { values: texts.length, characters: texts.join("").length };
}
