import { dirname, resolve } from "node:path";
import * as z from "zod";
import { messageOf } from "../../../shared/kube/errors.ts";
import { arn, iamArn, STAGE } from "./account.ts";
import type { Statement } from "./iam.ts";
import { compilePattern, type Matcher } from "./pattern.ts";
import { type BusEvent, policy, role, type Service, type SharedRole, serviceFile } from "./service-file.ts";
import { readTemplate, type TemplateInputs } from "./template.ts";

export interface FunctionSpec {
  /** As in serverless.yml. */
  key: string;
  name: string;
  arn: string;
  /** The handler's file, without its extension. */
  module: string;
  exportName: string;
  environment: Record<string, string>;
  timeoutSeconds: number;
  memoryMb: number;
  retries: number;
  maximumEventAgeSeconds: number;
  /** A queue's ARN. */
  onFailure?: string;
}

export interface Rule {
  name: string;
  arn: string;
  bus: string;
  enabled: boolean;
  target: FunctionSpec;
  deadLetterQueue?: string;
  pattern?: unknown;
  matches?: Matcher;
  schedule?: string;
  everyMinutes?: number;
}

/** What `serverless deploy` would have made. */
export interface Deployment {
  functions: FunctionSpec[];
  rules: Rule[];
  /** A function's role has the function's name. */
  roles: Map<string, Statement[]>;
  buses: string[];
  queues: string[];
  tables: Record<string, unknown>[];
  /** Each stack's outputs. */
  stacks: Map<string, Record<string, string>>;
}

/** Statements by the ARN of a role or a managed policy. */
type Policies = Map<string, Statement[]>;

/** Deploys each file in turn, so that a later one can import what an earlier one exports. */
export function deploy(files: string[], given: Omit<TemplateInputs, "imports">): Deployment {
  const deployment: Deployment = {
    functions: [],
    rules: [],
    roles: new Map(),
    buses: ["default"],
    queues: [],
    tables: [],
    stacks: new Map(),
  };
  const inputs = { ...given, imports: new Map<string, string>() };
  const policies: Policies = new Map();
  for (const file of files) {
    try {
      const service = serviceFile.parse(readTemplate(file, inputs));
      addResources(deployment, service, policies);
      addFunctions(deployment, service, policies, dirname(file));
      addOutputs(deployment, service, inputs.imports);
    } catch (error) {
      const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
      throw new Error(`The local stack cannot run ${file}: ${cause}`);
    }
  }
  return deployment;
}

function addResources(deployment: Deployment, { service, resources }: Service, policies: Policies): void {
  const all = Object.entries(resources.Resources);
  for (const [id, { Type, Properties }] of all) {
    if (Type === "AWS::Events::EventBus") deployment.buses.push(String(Properties.Name));
    if (Type === "AWS::SQS::Queue") deployment.queues.push(String(Properties.QueueName ?? id));
    if (Type === "AWS::DynamoDB::Table") deployment.tables.push({ TableName: id, ...Properties });
    if (Type === "AWS::Events::Rule")
      throw new Error(`the rule ${id} must be written as a function's eventBridge event`);
    if (Type === "AWS::IAM::ManagedPolicy") {
      policies.set(iamArn("policy", `${service}.${id}`), policy.parse(Properties).PolicyDocument.Statement);
    }
  }
  for (const [id, { Properties }] of all.filter(([, { Type }]) => Type === "AWS::IAM::Role")) {
    const { Policies, ManagedPolicyArns } = role.parse(Properties);
    const inline = Policies.flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    policies.set(iamArn("role", `${service}.${id}`), [...inline, ...attached(ManagedPolicyArns, policies)]);
  }
}

function addFunctions(deployment: Deployment, service: Service, policies: Policies, folder: string): void {
  const { provider } = service;
  for (const [key, entry] of Object.entries(service.functions)) {
    const name = entry.name ?? `${service.service}-${STAGE}-${key}`;
    const onFailure = entry.destinations?.onFailure;
    const dot = entry.handler.lastIndexOf(".");
    const spec: FunctionSpec = {
      key,
      name,
      arn: arn("lambda", `function:${name}`),
      module: resolve(folder, entry.handler.slice(0, dot)),
      exportName: entry.handler.slice(dot + 1),
      environment: { ...provider.environment, ...entry.environment },
      timeoutSeconds: entry.timeout ?? provider.timeout,
      memoryMb: entry.memorySize ?? provider.memorySize,
      retries: entry.maximumRetryAttempts,
      maximumEventAgeSeconds: entry.maximumEventAge,
      onFailure: typeof onFailure === "object" ? onFailure.arn : onFailure,
    };
    deployment.functions.push(spec);
    deployment.roles.set(name, statementsOf(spec, entry.role ?? provider.iam?.role, policies));
    for (const [index, event] of entry.events.entries()) {
      deployment.rules.push(ruleFor(spec, event.eventBridge, index + 1, deployment.buses));
    }
  }
}

function statementsOf(
  { onFailure }: FunctionSpec,
  named: string | SharedRole | undefined,
  policies: Policies,
): Statement[] {
  if (typeof named === "string") return attached([named], policies);
  // The framework adds this to the role that it makes.
  const deadLetters: Statement[] = onFailure
    ? [{ Effect: "Allow", Action: ["sqs:SendMessage"], Resource: [onFailure] }]
    : [];
  return [...(named?.statements ?? []), ...attached(named?.managedPolicies ?? [], policies), ...deadLetters];
}

/** A policy that no file defines, such as one of AWS's own, allows nothing here. */
function attached(arns: string[], policies: Policies): Statement[] {
  return arns.flatMap((name) => policies.get(name) ?? []);
}

function ruleFor(target: FunctionSpec, event: BusEvent, number: number, buses: string[]): Rule {
  const { pattern, schedule, enabled, deadLetterQueueArn: deadLetterQueue } = event;
  const name = event.name ?? `${target.name}-rule-${number}`;
  const bus = busName(event.eventBus);
  const ruleArn = arn("events", bus === "default" ? `rule/${name}` : `rule/${bus}/${name}`);
  const rule = { name, arn: ruleArn, bus, enabled, target, deadLetterQueue };
  try {
    if (!buses.includes(bus)) throw new Error(`its bus "${bus}" does not exist`);
    if (schedule === undefined) return { ...rule, pattern, matches: compilePattern(pattern) };
    if (bus !== "default") throw new Error("schedules run only on the default bus");
    return { ...rule, schedule, everyMinutes: minutesOf(schedule) };
  } catch (error) {
    throw new Error(`rule ${number} of the function "${target.key}": ${messageOf(error)}`);
  }
}

export function busName(nameOrArn: string): string {
  return nameOrArn.replace(/^arn:.*:event-bus\//, "");
}

function minutesOf(schedule: string): number {
  const [, amount, unit = "", plural] = /^rate\(([1-9]\d*) (minute|hour|day)(s?)\)$/.exec(schedule) ?? [];
  const minutes = { minute: 1, hour: 60, day: 1440 }[unit];
  if (minutes && (amount === "1") !== (plural === "s")) return Number(amount) * minutes;
  throw new Error(`the schedule "${schedule}" is not implemented: write it as rate(1 minute) or rate(5 minutes)`);
}

function addOutputs(deployment: Deployment, { service, resources }: Service, imports: Map<string, string>): void {
  const stack = `${service}-${STAGE}`;
  const outputs = Object.entries(resources.Outputs);
  deployment.stacks.set(stack, Object.fromEntries(outputs.map(([key, { Value }]) => [key, Value])));
  for (const [key, { Value, Export }] of outputs) {
    imports.set(`${stack}.${key}`, Value);
    if (Export) imports.set(Export.Name, Value);
  }
}
