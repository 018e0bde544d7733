import { type Command, Option } from "commander";
import { stackName } from "../aws/member.ts";
import { RETRY_BRIEF_FAULTS, type RetryStrategy } from "./control-plane/retries.ts";
import { CliError, EXIT, type ExitCode } from "./errors.ts";
import { chooseStack } from "./local-stacks/choose.ts";
import { type LocalStack, runningStacks, stackIn } from "./local-stacks/running.ts";
import { printJson, printLines } from "./output.ts";

export interface GlobalOptions {
  json?: boolean;
  stage?: string;
  region?: string;
  profile?: string;
  dir?: string;
}

/** The config for every AWS client, as in `new LambdaClient(context.aws)`. */
export interface AwsConfig {
  region?: string;
  profile?: string;
  endpoint?: string;
  credentials?: { accessKeyId: string; secretAccessKey: string };
  requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: boolean };
  retryStrategy: RetryStrategy;
}

/** The deployed or local stack that a command talks to. */
export interface Context {
  stage: string;
  /** `forecaddie-<stage>`: the name of the CloudFormation stack and of its bus, and the prefix of its functions. */
  stack: string;
  aws: AwsConfig;
  local?: LocalStack;
}

const LOCAL_STAGE = "local";
const DEFAULT_STAGE = "dev";
const LOCAL_ACCOUNT = { region: "us-east-1", credentials: { accessKeyId: "local", secretAccessKey: "local" } };
const TIMEOUTS = { connectionTimeout: 5000, requestTimeout: 15_000, throwOnRequestTimeout: true };

export function addGlobalOptions(program: Command): void {
  const stage = new Option("-s, --stage <stage>", "the stack's stage (default: a running local stack, else dev)");
  program
    .option("--json", "print the result as JSON")
    .addOption(stage.env("FORECADDIE_STAGE"))
    .option("-r, --region <region>", "the stack's AWS region (default: from the AWS environment)")
    .option("--profile <name>", "the AWS profile to use")
    .option("--dir <dir>", "the folder of a local stack");
}

/** Prints `value` with `--json`, else the lines, and sets the exit code. */
export function finish(command: Command, value: unknown, lines: () => string[], exitCode: ExitCode = EXIT.ok): void {
  if (command.optsWithGlobals<GlobalOptions>().json) printJson(value);
  else printLines(lines());
  process.exitCode = exitCode;
}

export function contextOf(command: Command): Promise<Context> {
  return contextFor(command.optsWithGlobals<GlobalOptions>());
}

export async function contextFor(options: GlobalOptions): Promise<Context> {
  const { region, profile } = options;
  const local = await localStackFor(options);
  const endpoint = local?.awsEndpoint ?? (process.env.AWS_ENDPOINT_URL || undefined);
  const stage = local ? LOCAL_STAGE : options.stage || (isLoopback(endpoint) ? LOCAL_STAGE : DEFAULT_STAGE);
  if (stage === LOCAL_STAGE && !endpoint) {
    throw new CliError("No local stack is running", EXIT.unavailable, "Start one with `forecaddie local`.");
  }
  const account = stage === LOCAL_STAGE ? { ...LOCAL_ACCOUNT, endpoint } : { region, profile };
  const aws = { ...account, requestHandler: TIMEOUTS, retryStrategy: RETRY_BRIEF_FAULTS };
  return { stage, stack: stackName(stage), aws, local };
}

/** The running local stack that a command should use. There is none if a flag or AWS_ENDPOINT_URL selects AWS. */
export async function localStackFor({ dir, stage, region, profile }: GlobalOptions): Promise<LocalStack | undefined> {
  if (dir) return stackIn(dir);
  if (stage ? stage !== LOCAL_STAGE : region || profile) return undefined;
  const stacks = await runningStacks();
  const endpoint = process.env.AWS_ENDPOINT_URL;
  if (endpoint) return stacks.find(({ awsEndpoint }) => URL.parse(endpoint)?.origin === new URL(awsEndpoint).origin);
  return chooseStack(stacks);
}

export function isLoopback(endpoint = ""): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(URL.parse(endpoint)?.hostname ?? "");
}
