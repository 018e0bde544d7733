import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { DescribeEventBusCommand, EventBridgeClient } from "@aws-sdk/client-eventbridge";
import { GetFunctionCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { GetCallerIdentityCommand, STSClient } from "@aws-sdk/client-sts";
import pMap from "p-map";
import type { Fleet } from "../../../functions/inspect/fleet.ts";
import { count } from "../../../shared/runtime/phrases.ts";
import type { Context } from "../context.ts";
import { countDeadLetters } from "../control-plane/dead-letter-queues.ts";
import { inspect } from "../control-plane/inspect.ts";
import { functionsOfRule, listRules } from "../control-plane/rules.ts";
import { CliError, EXIT, emptyFleetError } from "../errors.ts";
import type { Finding, Link } from "./walk.ts";

/** The functions whose rules must be enabled. The others' rules are off until a stack parameter turns them on. */
const ALWAYS_ON = ["reconcile-config", "sync-status", "resync"];

/** The links that the whole fleet shares. */
export function awsLinks(context: Context): Link[] {
  const deploy = `\`serverless deploy --stage ${context.stage}\``;
  const reach = context.local
    ? "Start the local stack again."
    : "Check the network, and AWS_ENDPOINT_URL if it is set.";
  return [
    { name: "credentials", remedy: reach, check: () => checkCredentials(context) },
    { name: "stack", remedy: `Check --stage and --region, or run ${deploy}.`, check: () => checkStack(context) },
    { name: "bus", remedy: "Restore what was changed outside CloudFormation.", check: () => checkBus(context) },
    {
      name: "function",
      remedy: `Read the logs under /aws/lambda/${context.stack}-, or run ${deploy} again.`,
      check: () => checkFunctions(context),
    },
  ];
}

async function checkCredentials({ aws }: Context): Promise<Finding> {
  const sts = new STSClient({ ...aws, maxAttempts: 2 });
  const { Arn } = await sts.send(new GetCallerIdentityCommand());
  return { detail: `${Arn} in ${await sts.config.region()}` };
}

async function checkStack({ aws, stack }: Context): Promise<Finding> {
  const { Stacks } = await new CloudFormationClient(aws).send(new DescribeStacksCommand({ StackName: stack }));
  const status = Stacks?.[0]?.StackStatus ?? "missing";
  const detail = `${stack} is ${status}`;
  if (/^(CREATE|UPDATE|IMPORT)_COMPLETE/.test(status)) return { detail };
  const remedy = "Its events in CloudFormation say what happened.";
  // A stack whose update is under way, or was rolled back, still has its resources.
  if (/^(UPDATE|IMPORT)_/.test(status)) return { detail, remedy };
  throw new CliError(detail, EXIT.unwell, remedy);
}

async function checkBus({ aws, stack }: Context): Promise<Finding> {
  const events = new EventBridgeClient(aws);
  await events.send(new DescribeEventBusCommand({ Name: stack }));
  const [own, others] = await Promise.all([listRules(events, stack), listRules(events, "default")]);
  if (own.length === 0) throw new Error(`The bus ${stack} has no rules`);
  const schedules = others.filter(({ ScheduleExpression }) => ScheduleExpression);
  for (const rule of [...own, ...schedules].filter(({ State }) => State === "DISABLED")) {
    const invoked = await functionsOfRule(events, rule);
    const target = ALWAYS_ON.find((name) => invoked.includes(`${stack}-${name}`));
    if (!target) continue;
    const remedy = `Run \`aws events enable-rule --name ${rule.Name} --event-bus-name ${rule.EventBusName}\`.`;
    throw new CliError(`The rule ${rule.Name}, which wakes ${target}, is disabled`, EXIT.unwell, remedy);
  }
  return { detail: `${stack}, with ${count(own.filter(({ State }) => State !== "DISABLED").length, "enabled rule")}` };
}

async function checkFunctions(context: Context): Promise<Finding> {
  const lambda = new LambdaClient(context.aws);
  await pMap([...ALWAYS_ON, "inspect"], async (name) => {
    const FunctionName = `${context.stack}-${name}`;
    const { Configuration, Concurrency } = await lambda.send(new GetFunctionCommand({ FunctionName }));
    if (Configuration?.State === "Failed") throw new Error(`${FunctionName} has failed: ${Configuration.StateReason}`);
    if (Concurrency?.ReservedConcurrentExecutions !== 0) return;
    const remedy = `Run \`aws lambda delete-function-concurrency --function-name ${FunctionName}\`.`;
    throw new CliError(`${FunctionName} is throttled: its reserved concurrency is 0`, EXIT.unwell, remedy);
  });
  const { clusters } = await inspect<Fleet>(context).catch((error: unknown) => {
    throw error instanceof CliError ? new Error(`inspect cannot read the fleet: ${error.message}`) : error;
  });
  if (clusters.length === 0) throw emptyFleetError();
  const detail = `the functions run, and know ${count(clusters.length, "cluster")}`;
  const letters = await countDeadLetters(context);
  if (letters === 0) return { detail };
  return { detail: `${detail}; ${count(letters, "event")} failed earlier`, remedy: "See `forecaddie dead-letters`." };
}
