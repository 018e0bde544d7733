import { CloudWatchLogsClient, paginateFilterLogEvents } from "@aws-sdk/client-cloudwatch-logs";
import type * as z from "zod";
import type { Context } from "../context.ts";
import { tryParseJson } from "../json.ts";

/** Each cluster's newest line in reconcile-config's log that contains `term` and fits the schema. */
export async function readLatestLines<Line extends { cluster: string }>(
  { aws, stack }: Context,
  term: string,
  windowMinutes: number,
  schema: z.ZodType<Line>,
): Promise<(Line & { loggedAt: string })[]> {
  const query = {
    logGroupName: `/aws/lambda/${stack}-reconcile-config`,
    filterPattern: `"${term}"`,
    startTime: Date.now() - windowMinutes * 60_000,
  };
  const latest = new Map<string, Line & { loggedAt: string }>();
  for await (const page of paginateFilterLogEvents({ client: new CloudWatchLogsClient(aws) }, query)) {
    for (const { message = "", timestamp = 0 } of page.events ?? []) {
      const line = tryParseJson(schema, message.slice(message.indexOf("{")));
      const loggedAt = new Date(timestamp).toISOString();
      if (line && loggedAt >= (latest.get(line.cluster)?.loggedAt ?? ""))
        latest.set(line.cluster, { ...line, loggedAt });
    }
  }
  return [...latest.values()];
}
