// The read-only calls with which `forecaddie doctor`, `status` and `logs` look at a stack.
import * as z from "zod";
import { ACCOUNT, arn } from "./account.ts";
import type { Deployment } from "./deployment.ts";
import type { Journal } from "./journal.ts";
import { AwsError, type Operations, operation } from "./protocol.ts";

const filter = z.object({
  logGroupName: z.string(),
  startTime: z.number().default(0),
  endTime: z.number().default(Number.MAX_SAFE_INTEGER),
  filterPattern: z
    .string()
    .regex(/^\s*(("[^"]*"|\w+)(\s+|$))*$/, "the local stack implements only words and quoted terms")
    .default(""),
  limit: z.int().min(1).max(10_000).default(10_000),
  nextToken: z.coerce.number().default(0),
});

export function logOperations({ functions }: Deployment, journal: Journal): Operations {
  return {
    FilterLogEvents: operation(filter, (input, authorize) => {
      const { logGroupName, startTime, endTime, limit, nextToken } = input;
      authorize("logs:FilterLogEvents", arn("logs", `log-group:${logGroupName}:*`));
      if (!functions.some(({ name }) => logGroupName === `/aws/lambda/${name}`)) {
        throw new AwsError("ResourceNotFoundException", "The specified log group does not exist.");
      }
      const terms = [...input.filterPattern.matchAll(/"([^"]*)"|\w+/g)].map(([word, quoted]) => quoted ?? word);
      const events = journal.lines.items
        .filter(({ group, timestamp }) => group === logGroupName && timestamp >= startTime && timestamp <= endTime)
        .filter(({ message }) => terms.every((term) => message.includes(term)))
        .map(({ id, timestamp, message }) => ({ eventId: id, timestamp, message, logStreamName: "local" }));
      const end = nextToken + limit;
      return { events: events.slice(nextToken, end), nextToken: end < events.length ? String(end) : undefined };
    }),
  };
}

/** STS and CloudFormation, which speak the query protocol. */
export function queryOperations({ stacks }: Deployment): Operations {
  const CreationTime = new Date().toISOString();
  return {
    GetCallerIdentity: () => ({ Account: ACCOUNT, UserId: "local", Arn: `arn:aws:iam::${ACCOUNT}:user/local` }),
    DescribeStacks: operation(z.object({ StackName: z.string().optional() }), ({ StackName: wanted }, authorize) => {
      authorize("cloudformation:DescribeStacks", arn("cloudformation", `stack/${wanted ?? "*"}/*`));
      if (wanted && !stacks.has(wanted))
        throw new AwsError("ValidationError", `Stack with id ${wanted} does not exist`);
      const member = [...stacks]
        .filter(([name]) => !wanted || name === wanted)
        .map(([StackName, outputs]) => ({
          StackName,
          StackId: arn("cloudformation", `stack/${StackName}/local`),
          StackStatus: "CREATE_COMPLETE",
          CreationTime,
          Outputs: { member: Object.entries(outputs).map(([OutputKey, OutputValue]) => ({ OutputKey, OutputValue })) },
        }));
      return { Stacks: { member } };
    }),
  };
}
