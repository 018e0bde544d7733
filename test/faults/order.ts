export interface Sighting {
  value: unknown;
  /** How many entries the timeline had when this was seen. */
  known: number;
}

/**
 * Whether what was seen ever went back in time. `timeline` lists, for each moment, the values that were right then.
 * Each sighting is matched with the earliest moment that fits, so a step back is reported only if it is certain.
 * Returns the first run of more than `tolerated` stale sightings.
 */
export function stepBack(timeline: unknown[][], sightings: Sighting[], tolerated: number): Sighting[] | undefined {
  let moment = 0;
  let stale: Sighting[] = [];
  for (const sighting of sightings) {
    const fits = timeline.findIndex(
      (right, at) => at >= moment && at < sighting.known && right.includes(sighting.value),
    );
    stale = fits < 0 ? [...stale, sighting] : [];
    if (stale.length > tolerated) return stale;
    moment = Math.max(moment, fits);
  }
  return undefined;
}

export function withoutRepeats(items, field: string) {
  return items.filter((item, index) => item[field] !== items[index - 1]?.[field]);
}
