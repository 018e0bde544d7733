import { INGRESSES, markOf, ROUTES, SERVICES, type State } from "./history.ts";
import { stepBack, withoutRepeats } from "./order.ts";
import { WIDE } from "./wide.ts";

/** Describes each Ingress, route and Service that goes back in the history, from one of these configs to a later one. */
export function routesGoneBack(configs, states: State[], fixtures, tolerated: number): string[] {
  const texts = withoutRepeats(configs, "digest").map(({ entries, known }) => ({
    text: JSON.stringify([...entries].sort(([a], [b]) => a.localeCompare(b))),
    known,
  }));
  const sightings = (pattern: string) => texts.map(({ text, known }) => ({ value: text.match(pattern)?.[0], known }));
  const check = (key: string, right, seen) => {
    const timeline = states.map((state) => right(state[key]));
    const stale = stepBack(timeline, seen, tolerated);
    const values = seen.map(({ value }) => value ?? "absent").join(" > ");
    return stale ? `${key} went back to ${stale[0].value ?? "absent"}: ${values}` : [];
  };
  const ingress = (name: string) => {
    // Whether another class is served depends on objects that are read at other moments, so either is right.
    const right = (value) => [value && markOf(name, value.mark), ...(value?.className === "caddy" ? [] : [undefined])];
    return check(`ingress ${name}`, right, sightings(markOf(name, "\\d+")));
  };
  const route = (name: string) => {
    // A route shows only while a Gateway admits it.
    const seen = sightings(markOf(name, "\\d+")).filter(({ value }) => value);
    return check(`route ${name}`, (value) => [value && markOf(name, value.mark)], seen);
  };
  const service = (name: string) => {
    const { clusterIPs } = fixtures.addresses[name];
    // A Service shows only while an Ingress uses it.
    const seen = sightings(`(${clusterIPs.join("|")}):\\d+`).filter(({ value }) => value);
    return check(`service ${name}`, (value) => [value && `${clusterIPs[value.address]}:${value.port}`], seen);
  };
  const wide = check(`${WIDE} hosts`, (value) => [value && markOf(WIDE, value.mark)], sightings(markOf(WIDE, "\\d+")));
  return [...INGRESSES.flatMap(ingress), ...ROUTES.flatMap(route), ...SERVICES.flatMap(service), ...[wide].flat()];
}
