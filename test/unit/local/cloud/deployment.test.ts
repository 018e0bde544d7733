import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../../../infra/aws/package.ts";
import { settingsOf } from "../../../../infra/aws/settings.ts";
import { deploy } from "../../../../infra/local/cloud/deployment.ts";
import { allows } from "../../../../infra/local/cloud/iam.ts";
import { WRITER_LIMIT_MS } from "../../../../shared/shards/stored.ts";
import { temporaryDirectory } from "../../../support/programs.ts";

function deployed(parameters = {}, ...services: string[]) {
  const files = services.map((text) => {
    const file = join(temporaryDirectory(), "serverless.yml");
    writeFileSync(file, text);
    return file;
  });
  const surroundings = { endpoint: "http://127.0.0.1:1", parameters, settings: settingsOf(parameters) };
  return deploy([join(ROOT, "serverless.yml"), ...files], surroundings);
}

const withFunction = (fields: string) =>
  `service: mine\nprovider: { name: aws }\nfunctions:\n  work:\n    handler: work.handler\n    ${fields}\n`;
const woken = ({ rules }) => new Set(rules.filter(({ enabled }) => enabled).map(({ target }) => target.key));

test("the parameters decide which functions have rules", () => {
  expect(woken(deployed())).toEqual(new Set(["reconcile-config", "sync-status", "resync"]));
  expect(woken(deployed({ dnsZones: "Z1" }))).toContain("sync-dns");
  expect(woken(deployed({ hub: "local" }))).toContain("federate");
});

test("reconcile-config is ended before the shards that it wrote can be collected", () => {
  const { target } = deployed().rules.find((rule) => rule.target.key === "reconcile-config");
  expect(target.timeoutSeconds * 1000).toBeLessThanOrEqual(WRITER_LIMIT_MS);
});

test("a role reaches only the configured zones", () => {
  const role = deployed({ dnsZones: "Z1" }).roles.get("forecaddie-local-sync-dns");
  const mayChange = (id) => allows(role, "route53:ChangeResourceRecordSets", `arn:aws:route53:::hostedzone/${id}`);
  expect(["Z1", "Z12", "Z2"].map(mayChange)).toEqual([true, false, false]);
});

test.for(["sync-dns", "federate"])("%s may change neither a zone's delegations nor its mail", (name) => {
  const role = deployed({ dnsZones: "Z1" }).roles.get(`forecaddie-local-${name}`);
  const mayChange = (types) =>
    allows(role, "route53:ChangeResourceRecordSets", "arn:aws:route53:::hostedzone/Z1", {
      "route53:ChangeResourceRecordSetsRecordTypes": types,
    });
  expect([["A", "AAAA", "CNAME", "TXT"], ["A", "NS"], ["MX"]].map(mayChange)).toEqual([true, false, false]);
});

test("a denial beats an allowance, and only a set operator tests every value of a key", () => {
  const everything = { Effect: "Allow", Action: ["s3:*"], Resource: ["*"] };
  const denial = { Effect: "Deny", Action: ["S3:Delete*"], Resource: ["a.?"] };
  expect(["a.b", "axb"].map((name) => allows([everything, denial], "s3:DeleteObject", name))).toEqual([false, true]);
  const verdicts = (Condition) =>
    [{ key: ["x"] }, { key: ["x", "y"] }, {}].map((keys) =>
      allows([{ ...everything, Condition }], "s3:GetObject", "a", keys),
    );
  expect(verdicts({ StringEquals: { key: ["x"] } })).toEqual([true, true, false]);
  expect(verdicts({ "ForAllValues:StringEquals": { key: ["x"] } })).toEqual([true, false, true]);
  expect(verdicts({ Null: { key: ["false"] } })).toEqual([true, true, false]);
});

test("the resync function may send no source but its own", () => {
  const role = deployed().roles.get("forecaddie-local-resync");
  const bus = "arn:aws:events:us-east-1:000000000000:event-bus/forecaddie-local";
  const maySend = (sources) => allows(role, "events:PutEvents", bus, { "events:source": sources });
  const calls = [["forecaddie.resync"], ["forecaddie.resync", "forecaddie.cluster.prod"], []];
  expect(calls.map(maySend)).toEqual([true, false, false]);
});

test.for([
  ["events: [{ eventBridge: { pattern: { a: [{ numeric: ['>', 1] }] } } }]", /rule 1 of the function "work".*numeric/],
  ["events: [{ eventBridge: { schedule: cron(0 * * * ? *) } }]", /cron.*not implemented/],
  ["events: [{ eventBridge: { schedule: rate(1 minutes) } }]", /not implemented/],
  ["events: [{ eventBridge: { eventBus: forecaddie-local, schedule: rate(1 minute) } }]", /only on the default bus/],
  ["events: [{ eventBridge: { eventBus: gone, pattern: { a: [b] } } }]", /"gone" does not exist/],
  ["events: [{ eventBridge: { pattern: { a: [b] }, inputPath: $.detail } }]", /inputPath/],
  ["events: [{ sqs: queue }]", /sqs/],
  ["role: !ImportValue nothing", /nothing.*no value/],
  ["role: !GetAtt Gone.Arn", /Gone.Arn has no value/],
  [`timeout: \${ssm:/timeout}`, /ssm:\/timeout.*no value/],
  [`timeout: \${self:functions.work.timeout}`, /cannot run/],
])("what is not implemented is refused, with its file: %s", ([fields, cause]) => {
  expect(() => deployed({}, withFunction(fields))).toThrow(cause);
  expect(() => deployed({}, withFunction(fields))).toThrow(/cannot run .*serverless\.yml/);
});

test("a byte-order mark and CRLF change nothing", () => {
  const text = withFunction(`timeout: \${param:seconds, 9}`);
  const timeoutIn = (file) => deployed({}, file).functions.at(-1).timeoutSeconds;
  expect([text, `\uFEFF${text.replaceAll("\n", "\r\n")}`].map(timeoutIn)).toEqual([9, 9]);
});
