/** How long a cluster's checks must agree before it changes sides. */
export interface Delays {
  availableMs: number;
  unavailableMs: number;
}

export interface Settings {
  hub: string;
  delays: Delays;
}

/** Under the minute between two checks, so that the second one in a row decides, however the schedule drifts. */
const DEFAULT_DELAY_SECONDS = 45;

/** Nothing, where the stack has no hub. */
export function federationSettings(): Settings | undefined {
  const hub = process.env.FORECADDIE_HUB;
  if (!hub) return undefined;
  const availableMs = delayMs("FORECADDIE_AVAILABLE_DELAY");
  return { hub, delays: { availableMs, unavailableMs: delayMs("FORECADDIE_UNAVAILABLE_DELAY") } };
}

function delayMs(variable: string): number {
  const seconds = Number(process.env[variable] || DEFAULT_DELAY_SECONDS);
  if (seconds >= 0) return seconds * 1000;
  throw new Error(`${variable} is "${process.env[variable]}", which is not a number of seconds`);
}
