import type { DnsFault, DnsName } from "../../../shared/protocol/dns.ts";
import { count } from "../../../shared/runtime/phrases.ts";
import { dim, green, red, table, yellow } from "../output.ts";

/** With more names than this, those that are synced are not listed. `--json` has them all. */
const MOST_WITH_SYNCED = 10;
const MOST_LISTED = 50;
/** Any other state is yellow. */
const STATE_COLOURS: Record<string, typeof red> = { synced: green, federated: green, blocked: red, held: red };

export function faultLines(faults: DnsFault[] = []): string[] {
  return faults.flatMap(({ message }) => message.split("\n")).map(red);
}

export function dnsSummary(names: DnsName[]): string[] {
  if (names.length === 0) return [];
  const totals = [...Map.groupBy(names, ({ state }) => state)].map(([state, all]) => `${all.length} ${state}`);
  const shown = names.length <= MOST_WITH_SYNCED ? names : names.filter(({ state }) => state !== "synced");
  const more = shown.length > MOST_LISTED ? [dim(`and ${shown.length - MOST_LISTED} more`)] : [];
  return [`${count(names.length, "name")}: ${totals.join(", ")}`, ...dnsLines(shown.slice(0, MOST_LISTED)), ...more];
}

export function dnsLines(names: DnsName[]): string[] {
  return table(
    names.map(({ host, zone, state, records, detail }) => [
      host,
      (STATE_COLOURS[state] ?? yellow)(state),
      [records.join(", "), detail, dim(`in ${zone}`)].filter(Boolean).join("  "),
    ]),
  );
}
