import { asCliError } from "../errors.ts";

/** The result of checking a link that works. The check of a broken link throws instead. */
export interface Finding {
  detail: string;
  /** A remedy makes the finding a warning. */
  remedy?: string;
  /** The link's time. Unless the check gives one, it is how long the check took. */
  ms?: number;
  /** There was nothing to check the link by. */
  skipped?: true;
}

/** One step on the way from a change in a cluster to Caddy, such as the bus or the forwarder. */
export interface Link {
  name: string;
  /** What to do about a failure that has no remedy of its own. */
  remedy: string;
  check(): Promise<Finding>;
}

export interface LinkResult extends Omit<Finding, "skipped"> {
  link: string;
  cluster?: string;
  state: "ok" | "warning" | "broken" | "skipped";
}

/** Checks links in order. Those after a broken link are skipped, since they depend on it and would fail too. */
export async function walk(links: Link[], cluster?: string): Promise<LinkResult[]> {
  const results: LinkResult[] = [];
  for (const link of links) {
    const skipped = { state: "skipped", detail: "not checked" } as const;
    results.push({ link: link.name, cluster, ...(results.some(isBroken) ? skipped : await checkLink(link)) });
  }
  return results;
}

export const isBroken = ({ state }: LinkResult): boolean => state === "broken";

async function checkLink(link: Link): Promise<Omit<LinkResult, "link">> {
  const start = performance.now();
  const elapsed = (): number => Math.round(performance.now() - start);
  try {
    const { skipped, ...finding } = await link.check();
    if (skipped) return { state: "skipped", ...finding };
    return { state: finding.remedy ? "warning" : "ok", ms: elapsed(), ...finding };
  } catch (error) {
    const { message, remedy = link.remedy } = asCliError(error);
    return { state: "broken", detail: message, remedy, ms: elapsed() };
  }
}
