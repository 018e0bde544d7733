import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  CloudFormationClient,
  CreateStackCommand,
  DeleteStackCommand,
  DescribeStacksCommand,
  GetTemplateCommand,
} from "@aws-sdk/client-cloudformation";
import * as events from "@aws-sdk/client-eventbridge";
import { GetFunctionConfigurationCommand, LambdaClient, ListFunctionsCommand } from "@aws-sdk/client-lambda";
import { ListBucketsCommand, ListObjectsV2Command, S3Client } from "@aws-sdk/client-s3";
import { CreateQueueCommand, ReceiveMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import { unzipSync } from "fflate";
import { afterAll, beforeAll, onTestFinished, vi } from "vitest";
import { clusterStacks } from "../../../infra/aws/cluster-stacks.ts";
import { roleOf } from "../../../infra/aws/member.ts";
import { clearInterfaces } from "../../../infra/aws/network-interfaces.ts";
import { settingsOf } from "../../../infra/aws/settings.ts";
import { deploy } from "../../../infra/local/cloud/deployment.ts";
import { allows } from "../../../infra/local/cloud/iam.ts";
import { attach, createInterface, createNetwork, interfaceIds } from "../../support/ec2.ts";
import { describe, expect, run, startMoto, temporaryDirectory, test, tool } from "../../support/index.ts";
import { MEMBERS } from "../../support/members.ts";
import { succeeds } from "../../support/programs.ts";
import { awsEnvironment, freshCheckout, serverless } from "../../support/serverless.ts";
import { requireIsolation } from "../../support/stack.ts";

const FUNCTIONS = ["federate", "inspect", "reconcile-config", "resync", "sync-dns", "sync-status"];
const TOPIC = "arn:aws:sns:eu-west-1:123456789012:alerts";
const FEATURES = { dnsZones: "ZONE1,ZONE2", hub: "prod" };
const EVERYTHING = {
  ...FEATURES,
  alarmTopic: TOPIC,
  subnetIds: "subnet-0123abcd",
  securityGroupIds: "sg-0123abcd",
  logRetentionDays: 30,
};
const params = (values) => Object.entries(values).flatMap(([name, value]) => ["--param", `${name}=${value}`]);

let [moto, cwd, env, full, plain] = [];
const sls = (...args) => serverless(args, { cwd, env });

async function packaged(...args) {
  const folder = temporaryDirectory();
  await succeeds(sls("package", "--package", folder, ...args));
  const file = join(folder, "cloudformation-template-update-stack.json");
  const { Resources } = JSON.parse(readFileSync(file, "utf8"));
  const all = (type) =>
    Object.values(Resources).flatMap(({ Type, Properties }) => (Type === `AWS::${type}` ? Properties : []));
  return { folder, file, Resources, all };
}

/** What the local stand-in makes of the same file. */
const standIn = (parameters) =>
  deploy([join(cwd, "serverless.yml")], { endpoint: moto.endpoint, settings: settingsOf(parameters), parameters });

beforeAll(async () => {
  requireIsolation();
  [moto, cwd] = await Promise.all([startMoto(), freshCheckout()]);
  env = awsEnvironment(moto.endpoint);
  expect(existsSync(join(cwd, "dist"))).toBe(false);
  full = await packaged("--stage", "live", "--region", "eu-west-1", ...params(EVERYTHING));
  plain = await packaged();
}, 300_000);

afterAll(() => moto?.stop());

describe("the packaged template", () => {
  test("passes cfn-lint, as do the templates of every kind of cluster", async () => {
    const plans = Object.values(MEMBERS).flatMap((member) => Object.values(clusterStacks(member)));
    const files = plans.map(({ template }, index) => {
      const file = join(full.folder, `cluster-${index}.json`);
      writeFileSync(file, JSON.stringify(template));
      return file;
    });
    const { code, stdout, stderr } = await run(tool("cfn-lint"), ["--template", full.file, plain.file, ...files]);
    expect({ code, findings: stdout + stderr }).toEqual({ code: 0, findings: "" });
  });

  test("gives each function a role of its own, with no * in an action", () => {
    const roles = full.all("Lambda::Function").map(({ Role }) => Role["Fn::Sub"]);
    expect(new Set(roles).size).toBe(FUNCTIONS.length);
    expect(full.all("IAM::Role")).toHaveLength(FUNCTIONS.length);
    const policies = [...full.all("IAM::Role").flatMap(({ Policies }) => Policies), ...full.all("IAM::ManagedPolicy")];
    const statements = policies.flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    expect(statements.flatMap(({ Action }) => Action).filter((action) => action.includes("*"))).toEqual([]);
    const unbounded = statements.filter(({ Resource }) => Resource === "*").flatMap(({ Action }) => Action);
    expect(unbounded.filter((action) => !action.startsWith("ec2:"))).toEqual([]);
    expect(JSON.stringify(plain.Resources)).not.toContain("ec2:");
  });

  test("lets only the DNS functions change records, and only in the configured zones", () => {
    const mayChange = (parameters, zone) =>
      [...standIn(parameters).roles]
        .filter(([, role]) => allows(role, "route53:ChangeResourceRecordSets", `arn:aws:route53:::hostedzone/${zone}`))
        .map(([name]) => name.replace("forecaddie-local-", ""));
    expect(mayChange(FEATURES, "ZONE2")).toEqual(["sync-dns", "federate"]);
    expect([...mayChange(FEATURES, "ZONE3"), ...mayChange({}, "ZONE2")]).toEqual([]);
  });

  test("lets the functions assume a cluster's access role, which trusts their path, and not its forwarder's", () => {
    const member = { ...MEMBERS.otherAccount, home: { ...MEMBERS.eks.home, region: "us-east-1", stage: "local" } };
    const role = standIn({}).roles.get("forecaddie-local-reconcile-config");
    const mayAssume = (purpose) => allows(role, "sts:AssumeRole", roleOf(member, purpose).arn);
    expect(["access", "forwarder", "pod"].filter(mayAssume)).toEqual(["access"]);
    const [trust] =
      clusterStacks(member).access.template.Resources.AccessRole.Properties.AssumeRolePolicyDocument.Statement;
    const path = standIn({}).stacks.get("forecaddie-local").ReconcilerRolePath;
    expect(trust.Condition.ArnLike["aws:PrincipalArn"]).toBe(`arn:aws:iam::111111111111:role${path}*`);
    expect(
      new Set(
        full
          .all("IAM::Role")
          .map(({ Path }) => Path["Fn::Sub"].replace(/\$.*?}/, "us-east-1").replace("live", "local")),
      ),
    ).toEqual(new Set([path]));
  });

  test("sends what rules and functions give up on to their queues", () => {
    const queue = (id) => ({ "Fn::GetAtt": [id, "Arn"] });
    for (const { Targets } of full.all("Events::Rule"))
      expect(Targets[0].DeadLetterConfig.Arn).toEqual(queue("RuleDeadLetters"));
    const failures = full.all("Lambda::EventInvokeConfig").map((it) => it.DestinationConfig.OnFailure.Destination);
    expect(failures).toEqual(Array(FUNCTIONS.length - 1).fill(queue("FunctionDeadLetters")));
    const [{ Condition }] = full.all("SQS::QueuePolicy")[0].PolicyDocument.Statement;
    const admitted = Condition.ArnLike["aws:SourceArn"].map((arn) => arn["Fn::Sub"].replace(/^.*:rule\/|\*$/g, ""));
    for (const { Name, EventBusName } of full.all("Events::Rule")) {
      expect(admitted.some((start) => `${EventBusName ? "forecaddie-live/" : ""}${Name}`.startsWith(start))).toBe(true);
    }
  });

  test("has alarms and a dashboard, and follows its stage, region and parameters", () => {
    const alarms = full.all("CloudWatch::Alarm");
    expect(alarms.map(({ AlarmName }) => AlarmName.replace("forecaddie-live-", "")).sort()).toEqual(
      [
        ...FUNCTIONS.filter((name) => name !== "inspect").map((name) => `${name}-errors`),
        ...["rule-dead-letters", "function-dead-letters", "config-pinned", "selection-held", "status-failed"],
        ...["dns-deletions-held", "dns-sync-failing", "federation-failing", "credential-refused", "no-cluster-ready"],
      ].sort(),
    );
    for (const { AlarmActions } of alarms) expect(AlarmActions).toEqual([TOPIC]);
    expect(plain.all("CloudWatch::Alarm").filter(({ AlarmActions }) => AlarmActions)).toEqual([]);
    expect(JSON.parse(full.all("CloudWatch::Dashboard")[0].DashboardBody).widgets[0].properties.region).toBe(
      "eu-west-1",
    );
    const retention = ({ all }) => [...new Set(all("Logs::LogGroup").map(({ RetentionInDays }) => RetentionInDays))];
    expect([retention(full), retention(plain)]).toEqual([[30], [14]]);
    const outsideVpc = full.all("Lambda::Function").filter(({ VpcConfig }) => !VpcConfig);
    expect(outsideVpc.map(({ FunctionName }) => FunctionName)).toEqual(["forecaddie-live-resync"]);
    const off = ({ all }) =>
      all("Events::Rule")
        .filter(({ State }) => State === "DISABLED")
        .map(({ Name }) => Name.replace(/-rule-\d$/, ""));
    expect([off(full), [...new Set(off(plain))]]).toEqual([[], ["forecaddie-dev-sync-dns", "forecaddie-dev-federate"]]);
  });

  test("alarms only on metrics that the functions record", async () => {
    const bundles = FUNCTIONS.map((name) => readFileSync(join(cwd, "dist", "functions", `${name}.mjs`), "utf8")).join();
    const cluster = Object.values(clusterStacks(MEMBERS.eks).main.template.Resources).map(
      ({ Properties }) => Properties,
    );
    const names = [...full.all("CloudWatch::Alarm"), ...cluster]
      .flatMap((alarm) => [alarm, ...(alarm.Metrics ?? []).map((query) => query.MetricStat?.Metric ?? query)])
      .flatMap(({ Namespace, MetricName, Expression }) =>
        Namespace === "Forecaddie" ? MetricName : (Expression?.match(/MAX\((\w+)/)?.[1] ?? []),
      );
    expect(new Set(names).size).toBe(13);
    // The bundler wraps long lines, inside strings too.
    const code = bundles.replaceAll("\\\n", "");
    expect(names.filter((name) => !code.includes(`"${name}"`))).toEqual([]);
  });

  test.for(FUNCTIONS)("has a zip of %s whose handler loads on Node 24 with no node_modules", async (name) => {
    const { Handler, Runtime } = full
      .all("Lambda::Function")
      .find(({ FunctionName }) => FunctionName === `forecaddie-live-${name}`);
    const zip = readFileSync(join(full.folder, `${name}.zip`));
    const task = temporaryDirectory();
    for (const [file, bytes] of Object.entries(unzipSync(zip))) {
      mkdirSync(dirname(join(task, file)), { recursive: true });
      writeFileSync(join(task, file), bytes);
    }
    const [module, exported] = Handler.split(".");
    const script = `console.log("nodejs" + parseInt(process.versions.node) + ".x", typeof (await import("./${module}.mjs")).${exported})`;
    const { stdout } = await succeeds(run(tool("node"), ["--input-type=module", "-e", script], { cwd: task }));
    expect(stdout).toBe(`${Runtime} function\n`);
    expect(zip.equals(readFileSync(join(plain.folder, `${name}.zip`)))).toBe(true);
  });
});

test("a misspelt parameter is refused", async () => {
  const { code, stdout, stderr } = await sls("package", "--param", "dnsZone=ZONE1");
  expect(code).toBe(1);
  expect(stdout + stderr).toContain('There is no parameter "dnsZone"');
});

/** Every sort of event that reaches the bus, and some that must wake nothing. */
function sampleEvents() {
  const change = { source: "forecaddie.cluster.prod", "detail-type": "Objects Changed" };
  const kinds = ["Ingress", "IngressClass", "Service", "ConfigMap", "IngressDNSRecord", "Widget"];
  const flags = [true, false].flatMap((statusOnly) =>
    [true, false].map((ownNamespace) => ({ statusOnly, ownNamespace })),
  );
  const edit = { kind: "Ingress", statusOnly: false };
  return [
    ...kinds.flatMap((kind) => flags.map((flag) => ({ ...change, detail: { kind, ...flag } }))),
    ...["HTTPRoute", "Lease"].flatMap((kind) =>
      flags.map((flag) => ({ ...change, detail: { kind, gatewayApi: true, ...flag } })),
    ),
    { ...change, detail: { ...edit, kind: "Gateway" } },
    { source: "forecaddie.resync", "detail-type": "Resync", detail: { cluster: "prod" } },
    { ...change, "detail-type": "Resync", detail: { cluster: "other" } },
    { ...change, "detail-type": "Heartbeat", detail: {} },
    { ...change, source: "other.forecaddie.cluster.prod", detail: edit },
    { ...change, detail: { ...edit, statusOnly: "false" } },
    { ...change, detail: { kind: "Ingress" } },
  ].map((event, number) => ({ ...event, detail: { ...event.detail, number } }));
}

/** moto cannot deliver to Lambda, so each deployed pattern is copied to a bus where it feeds a queue. */
async function pickedByMoto(samples) {
  const [bus, sqs] = [new events.EventBridgeClient(moto.clientConfig), new SQSClient(moto.clientConfig)];
  const { Rules } = await bus.send(new events.ListRulesCommand({ EventBusName: "forecaddie-dev" }));
  const EventBusName = "copy";
  await bus.send(new events.CreateEventBusCommand({ Name: EventBusName }));
  const queues = new Map();
  for (const { Name, EventPattern } of Rules) {
    queues.set(Name, (await sqs.send(new CreateQueueCommand({ QueueName: Name }))).QueueUrl);
    await bus.send(new events.PutRuleCommand({ EventBusName, Name, EventPattern }));
    const Targets = [{ Id: "queue", Arn: `arn:aws:sqs:us-east-1:123456789012:${Name}` }];
    await bus.send(new events.PutTargetsCommand({ EventBusName, Rule: Name, Targets }));
  }
  const entries = samples.map((it) => ({
    EventBusName,
    Source: it.source,
    DetailType: it["detail-type"],
    Detail: JSON.stringify(it.detail),
  }));
  while (entries.length > 0) await bus.send(new events.PutEventsCommand({ Entries: entries.splice(0, 10) }));
  const drain = async (QueueUrl) => {
    const { Messages = [] } = await sqs.send(
      new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10, VisibilityTimeout: 600 }),
    );
    return Messages.length > 0
      ? [...Messages.map(({ Body }) => JSON.parse(Body).detail.number), ...(await drain(QueueUrl))]
      : [];
  };
  const picked = {};
  for (const [name, url] of queues) picked[name.replace("-dev-", "-local-")] = (await drain(url)).sort((a, b) => a - b);
  return picked;
}

async function storedObjects() {
  const s3 = new S3Client({ ...moto.clientConfig, forcePathStyle: true });
  const { Buckets } = await s3.send(new ListBucketsCommand());
  const { Contents = [] } = await s3.send(new ListObjectsV2Command({ Bucket: Buckets[0].Name }));
  return Contents.map(({ Key }) => Key);
}

test("an interface that Lambda still holds is waited for", async () => {
  const network = await createNetwork(moto.clientConfig);
  const NetworkInterfaceId = await createInterface(network, "AWS Lambda VPC ENI-slow");
  const detach = await attach(network, NetworkInterfaceId);
  vi.stubEnv("SLS_AWS_MONITORING_FREQUENCY", "20");
  const said = vi.spyOn(console, "error").mockReturnValue();
  onTestFinished(() => vi.unstubAllEnvs().restoreAllMocks());
  const clearing = clearInterfaces(moto.clientConfig, ["slow"], {});
  await expect.poll(() => said.mock.calls.join()).toContain(`Waiting for Lambda to let go of ${NetworkInterfaceId}`);
  expect(await interfaceIds(network)).toContain(NetworkInterfaceId);
  await detach();
  await clearing;
  expect(await interfaceIds(network)).not.toContain(NetworkInterfaceId);
});

test("deploys, routes as the stand-in does, redeploys and is removed, against moto", { timeout: 300_000 }, async () => {
  const lambda = new LambdaClient(moto.clientConfig);
  const functions = async () =>
    (await lambda.send(new ListFunctionsCommand())).Functions.map((it) => it.FunctionName).sort();
  const network = await createNetwork(moto.clientConfig);
  const vpc = { subnetIds: network.subnetId, securityGroupIds: network.groupId };
  await succeeds(sls("deploy", ...params({ ...FEATURES, ...vpc })));
  expect(await functions()).toEqual(FUNCTIONS.map((name) => `forecaddie-dev-${name}`));

  const samples = sampleEvents();
  const picks = ({ name, matches }) => [name, samples.filter(matches).map(({ detail }) => detail.number)];
  const expected = Object.fromEntries(
    standIn(FEATURES)
      .rules.filter(({ matches }) => matches)
      .map(picks),
  );
  expect(Object.values(expected).filter((numbers) => numbers.length === 0)).toEqual([]);
  expect(await pickedByMoto(samples)).toEqual(expected);

  const forgetful = await sls("deploy", ...params({ hub: "prod" }));
  expect(forgetful.stdout + forgetful.stderr).toContain("was deployed with --param dnsZones=ZONE1,ZONE2");
  await succeeds(
    sls("deploy", ...params({ hub: "other", dnsZones: "none", subnetIds: "none", securityGroupIds: "none" })),
  );
  const { Environment } = await lambda.send(
    new GetFunctionConfigurationCommand({ FunctionName: "forecaddie-dev-federate" }),
  );
  expect(Environment.Variables).toMatchObject({ FORECADDIE_HUB: "other", FORECADDIE_DNS_ZONES: "" });

  const cloudFormation = new CloudFormationClient(moto.clientConfig);
  const { TemplateBody } = await cloudFormation.send(new GetTemplateCommand({ StackName: "forecaddie-dev" }));
  const { FederateRole, FederateLambdaFunction } = JSON.parse(TemplateBody).Resources;
  expect(FederateLambdaFunction.Properties.VpcConfig).toBeUndefined();
  expect(JSON.stringify(FederateRole)).toContain("ec2:DeleteNetworkInterface");

  const { name: StackName, template } = clusterStacks({
    ...MEMBERS.eks,
    home: { ...MEMBERS.eks.home, stage: "dev" },
  }).main;
  await cloudFormation.send(new CreateStackCommand({ StackName, TemplateBody: JSON.stringify(template) }));
  const stored = await storedObjects();
  const refused = await sls("remove");
  expect(refused.code).toBe(1);
  expect(refused.stdout + refused.stderr).toMatch(
    /Nothing was removed[\s\S]*forecaddie cluster remove \w+ --stage dev/,
  );
  expect(stored.length).toBeGreaterThan(FUNCTIONS.length);
  expect(await storedObjects()).toEqual(stored);
  await cloudFormation.send(new DeleteStackCommand({ StackName }));

  await createInterface(network, "AWS Lambda VPC ENI-forecaddie-dev-federate");
  const foreign = await createInterface(network, "AWS Lambda VPC ENI-forecaddie-dev-eu-federate");
  await succeeds(sls("remove"));
  expect(await functions()).toEqual([]);
  expect(await interfaceIds(network)).toEqual([foreign]);
  const described = cloudFormation.send(new DescribeStacksCommand({ StackName: "forecaddie-dev" }));
  await expect(described).rejects.toThrow(/does not exist/);
});

test("`serverless invoke` with no payload reconciles the whole fleet", async ({ cluster }) => {
  const local = { cwd, env: awsEnvironment(cluster.cloud.endpoint) };
  const { stdout } = await succeeds(serverless(["invoke", "-f", "reconcile-config", "--stage", "local"], local));
  expect(JSON.parse(stdout)).toMatchObject({ dryRun: false, clusters: [{ cluster: "local" }] });
});
