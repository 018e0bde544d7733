// DNS-01, between the sidecar that issues certificates and sync-dns. Each writes one ConfigMap and reads the other's.
// Both hold only what goes into public DNS.
import * as z from "zod";
import { CHALLENGES_NAME } from "../kube/names.ts";
import type { ConfigMap } from "../kube/objects.ts";
import type { Trigger } from "./trigger.ts";

const VERSION = 1;
const KEY = "challenges.json";
/** More than an issuer has under way, by far. */
export const MOST_REQUESTS = 1000;

const requestSchema = z.object({ host: z.string().max(253), value: z.string().regex(/^[\w-]{43}$/) });
const requestsSchema = z.object({ requests: z.array(requestSchema).max(MOST_REQUESTS) });

const resultSchema = z.discriminatedUnion("state", [
  /** Route 53 has taken these changes, and not all of its servers have them yet. */
  z.object({ state: z.literal("pending"), changes: z.array(z.string()) }),
  z.object({ state: z.literal("present") }),
  z.object({ state: z.literal("refused"), reason: z.string() }),
]);

const resultsSchema = z.object({
  /** The names of the zones in which challenges can be written, and the cluster's limits within them. */
  zones: z.array(z.string()),
  scope: z.object({ domains: z.array(z.string()), excluded: z.array(z.string()) }),
  /** The hosts that point to other clusters too, so that an HTTP request may not arrive here. */
  shared: z.array(z.string()),
  /** By the request's value. */
  results: z.record(z.string(), resultSchema),
});

/** `host` may be a wildcard. */
export type ChallengeRequest = z.infer<typeof requestSchema>;
export type ChallengeResult = z.infer<typeof resultSchema>;
export type ChallengeResults = z.infer<typeof resultsSchema>;

export function encodeChallenges(content: { requests: ChallengeRequest[] } | ChallengeResults): ConfigMap["data"] {
  return { [KEY]: JSON.stringify({ version: VERSION, ...content }) };
}

export function decodeRequests(configMap: ConfigMap | undefined): ChallengeRequest[] {
  return decode(configMap, requestsSchema)?.requests ?? [];
}

export function decodeResults(configMap: ConfigMap | undefined): ChallengeResults | undefined {
  return decode(configMap, resultsSchema);
}

/** What is damaged, or of a later version, counts as absent. Its writer replaces it. */
function decode<T>(configMap: ConfigMap | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    const content = JSON.parse(configMap?.data?.[KEY] ?? "");
    return content.version === VERSION ? schema.parse(content) : undefined;
  } catch {
    return undefined;
  }
}

/** A wildcard and its apex are challenged at the same name. */
export function challengeName(host: string): string {
  return `_acme-challenge.${host.replace(/^\*\./, "")}`;
}

/** Whether an event tells of nothing but the requests, which concern sync-dns alone. */
export function isAboutChallenges({ change }: Trigger): boolean {
  if (change?.kind !== "ConfigMap" || !change.ownNamespace || change.overflow) return false;
  return change.objects.every(({ name }) => name === CHALLENGES_NAME);
}
