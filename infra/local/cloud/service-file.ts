// The parts of a serverless.yml that the stand-in reads, with the framework's defaults.
import * as z from "zod";
import { statement } from "./iam.ts";

const environment = z.record(z.string(), z.coerce.string()).default({});

const eventBridge = z.strictObject({
  name: z.string().optional(),
  description: z.string().optional(),
  eventBus: z.string().default("default"),
  enabled: z.boolean().default(true),
  pattern: z.unknown().optional(),
  schedule: z.string().optional(),
  deadLetterQueueArn: z.string().optional(),
  retryPolicy: z.unknown().optional(),
});

const functionEntry = z.object({
  handler: z.string(),
  name: z.string().optional(),
  role: z.string().optional(),
  timeout: z.number().optional(),
  memorySize: z.number().optional(),
  environment,
  maximumRetryAttempts: z.number().default(2),
  maximumEventAge: z.number().default(21_600),
  destinations: z.strictObject({ onFailure: z.union([z.string(), z.object({ arn: z.string() })]) }).optional(),
  events: z.array(z.strictObject({ eventBridge })).default([]),
});

export const policy = z.object({ PolicyDocument: z.object({ Statement: z.array(statement) }) });
export const role = z.object({
  Policies: z.array(policy).default([]),
  ManagedPolicyArns: z.array(z.string()).default([]),
});
const sharedRole = z.object({
  statements: z.array(statement).default([]),
  managedPolicies: z.array(z.string()).default([]),
});
const resource = z.object({ Type: z.string(), Properties: z.record(z.string(), z.unknown()).default({}) });
const output = z.object({ Value: z.string(), Export: z.object({ Name: z.string() }).optional() });

export const serviceFile = z.object({
  service: z.string(),
  provider: z.object({
    timeout: z.number().default(6),
    memorySize: z.number().default(1024),
    environment,
    iam: z.object({ role: z.union([z.string(), sharedRole]).optional() }).optional(),
  }),
  functions: z.record(z.string(), functionEntry),
  resources: z
    .object({
      Resources: z.record(z.string(), resource).default({}),
      Outputs: z.record(z.string(), output).default({}),
    })
    .prefault({}),
});

export type Service = z.infer<typeof serviceFile>;
export type BusEvent = z.infer<typeof eventBridge>;
export type SharedRole = z.infer<typeof sharedRole>;
