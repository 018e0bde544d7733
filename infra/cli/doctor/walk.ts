import { asCliError } from "../errors.ts";

/** What a look at one link found. A link that is broken throws instead. */
export interface Finding {
  detail: string;
  /** Makes it a warning: the link works, and wants attention. */
  remedy?: string;
}

export interface Link {
  name: string;
  /** What to do about a failure that has no remedy of its own. */
  remedy: string;
  check(): Promise<Finding>;
}

export interface LinkResult extends Finding {
  link: string;
  cluster?: string;
  state: "ok" | "warning" | "broken" | "skipped";
}

/** Checks links in order. Those after a broken one say nothing about themselves, and are skipped. */
export async function walk(links: Link[], cluster?: string): Promise<LinkResult[]> {
  const results: LinkResult[] = [];
  for (const link of links) {
    const skipped = { state: "skipped", detail: "not checked" } as const;
    results.push({ link: link.name, cluster, ...(results.some(isBroken) ? skipped : await look(link)) });
  }
  return results;
}

export const isBroken = ({ state }: LinkResult): boolean => state === "broken";

async function look(link: Link): Promise<Omit<LinkResult, "link">> {
  try {
    const finding = await link.check();
    return { state: finding.remedy ? "warning" : "ok", ...finding };
  } catch (error) {
    const { message, remedy = link.remedy } = asCliError(error);
    return { state: "broken", detail: message, remedy };
  }
}
