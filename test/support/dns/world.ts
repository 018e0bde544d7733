import { CreateTableCommand, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { Route53Client } from "@aws-sdk/client-route-53";
import dynalite from "dynalite";
import { onTestFinished, vi } from "vitest";
import { answersTo } from "../../../functions/federate/answers.ts";
import { copyRecords } from "../../../functions/federate/copy-records.ts";
import { syncFederatedHosts } from "../../../functions/federate/dns.ts";
import { problemsOf } from "../../../functions/federate/problems.ts";
import { afterCheck } from "../../../functions/federate/readiness.ts";
import { clusterSource } from "../../../functions/sync-dns/source.ts";
import { outcomeOf, throwFailures } from "../../../shared/dns/report/outcome.ts";
import { dnsSettingsOf } from "../../../shared/dns/settings.ts";
import { INDEX_PARTITION, loadIndex } from "../../../shared/dns/store/name-index.ts";
import { Table } from "../../../shared/dns/store/table.ts";
import { syncRecords } from "../../../shared/dns/sync/sync.ts";
import { assignments, federatedView } from "../../../shared/federation/plan.ts";
import { translateDns } from "../../../shared/translate/dns/desired.ts";
import { inputsOf } from "./builders.ts";
import { clientConfig, listen, standInZones, zoneAt } from "./zones.ts";

const realNow = Date.now;
const TABLE = "forecaddie";
const STACK = "forecaddie-test:us-east-1";
export const ownerOf = (cluster: string) => `${STACK}:${cluster}`;

/**
 * DNS sync over the real SDK clients, a Route 53 and DynamoDB, with its inputs held in memory so that a test can change
 * them between any two calls. An invocation's `intercept(point, input)` is awaited at such points as
 * `before ChangeResourceRecordSets`, `after PutItem` and `after look`. Names have no grace period unless a test sets
 * `dnsGraceSeconds`, which null gives its default.
 */
export async function dnsWorld(zones = standInZones(["example.com"])) {
  const route53 = await zones;
  const dynamo = await listen(dynalite({ createTableMs: 0 }));
  onTestFinished(() => {
    route53.stop();
    dynamo.close();
  });
  const dynamoClient = () => new DynamoDBClient(clientConfig(dynamo.endpoint));
  const table = new Table(dynamoClient(), TABLE);
  await createTable(dynamoClient());
  const clusters = new Map();
  const calls = [];
  const metrics = [];
  const fleet = { records: [], members: new Map() };
  let skippedMs = 0;
  let clock: { mockRestore(): void } | undefined;
  onTestFinished(() => clock?.mockRestore());

  function invocation({ intercept = async () => {}, budgetMs = 100_000, leaseMs = 60_000, ...trigger }) {
    const intercepted = (client, log) => {
      const middleware = (next, context) => async (args) => {
        const name = context.commandName.replace("Command", "");
        await intercept(`before ${name}`, args.input);
        log?.push({ name, ...args.input });
        const result = await next(args);
        await intercept(`after ${name}`, args.input);
        return result;
      };
      client.middlewareStack.add(middleware, { step: "initialize" });
      return client;
    };
    const deadline = Date.now() + budgetMs;
    const stack = {
      route53: intercepted(new Route53Client(clientConfig(route53.endpoint)), calls),
      table: new Table(intercepted(dynamoClient()), TABLE),
      zoneIds: world.zoneIds,
      name: STACK,
      hasFederation: true,
      leaseMs,
      listClusters: async () => [...clusters.keys()].sort(),
    };
    const run = {
      trigger: { cause: "resync", dryRun: false, force: false, ...trigger },
      log: { info() {}, warn() {} },
      signal: AbortSignal.timeout(budgetMs),
      remainingMs: () => deadline - Date.now(),
      metric: (name, value) => metrics.push({ name, value }),
    };
    const reading = (read) => async () => {
      const inputs = read();
      await intercept("after look");
      return inputs;
    };
    return { stack, run, reading };
  }

  function addCluster(name) {
    let hostRecord = new Map();
    const cluster = {
      ingresses: [],
      options: {},
      ready: true,
      drained: false,
      /** As under a chart that does not let the record of hosts' owners be kept. */
      keepsNoOwners: false,
      /** Also does reconcile-config's part, and remembers who holds each host. */
      inputs() {
        const options = { dnsGraceSeconds: "0", hostGraceSeconds: "0", ...cluster.options };
        const record = cluster.keepsNoOwners ? null : hostRecord;
        const inputs = inputsOf(structuredClone(cluster.ingresses), options, record);
        hostRecord = inputs.owners.record;
        return inputs;
      },
      async sync(how = {}) {
        const { stack, run, reading } = invocation(how);
        return finished(await syncRecords(stack, clusterSource(stack, name, reading(cluster.inputs), run), run), run);
      },
      serve(...ingresses) {
        cluster.ingresses = ingresses;
        return cluster.sync();
      },
      index: async () => (await loadIndex(table, name)).index,
    };
    clusters.set(name, cluster);
    return cluster;
  }

  async function syncFederation(how, read) {
    const { stack, run, reading } = invocation(how);
    const ask = async (name) => (clusters.get(name).ready ? clusters.get(name).inputs() : undefined);
    return finished(await syncFederatedHosts(stack, { read: reading(read), ask }, run), run);
  }

  function checked(name, { ready, drained, inputs }) {
    const [read, delays] = [inputs(), { availableMs: 0, unavailableMs: 0 }];
    const reply = {
      answers: answersTo(fleet.records, translateDns(read)),
      settings: dnsSettingsOf(STACK, name, read.options),
    };
    const check = ready ? { verdict: "healthy", ...reply } : { verdict: "unreachable" };
    return { ...afterCheck(fleet.members.get(name), check, Date.now(), delays), drained };
  }

  const all = route53.zoneIds.map((id) => zoneAt(route53.endpoint, id));
  const world = {
    zoneIds: route53.zoneIds,
    zones: all,
    zone: all[0],
    cluster: addCluster("east"),
    addCluster,
    removeCluster: (name) => clusters.delete(name),
    metrics,
    clusters,
    table,
    /** Gives federation's DNS these hosts, whatever the clusters serve. */
    federate(hosts, how = {}) {
      return syncFederation(how, () => {
        const placed = (typeof hosts === "function" ? hosts() : hosts)?.map((host) => {
          return { ...host, targets: new Map(world.zoneIds.map((id) => [id, host.targets])), strandedIn: [] };
        });
        const known = [...clusters].map(([name, { ready, drained, inputs }]) => [
          name,
          { takesTraffic: ready && !drained, settings: dnsSettingsOf(STACK, name, inputs().options) },
        ]);
        return placed && { hub: "east", hosts: placed, clusters: new Map(known) };
      });
    },
    /** All of federation but its I/O: copies these IngressDNSRecords, checks each cluster, and syncs the names. */
    async federateRecords(objects, how = {}) {
      const holders = new Map([...assignments(fleet)].map(([host, { record }]) => [host, record.namespace]));
      fleet.records = copyRecords(objects, { records: fleet.records, holders }, 4000);
      for (const [name, cluster] of clusters) fleet.members.set(name, checked(name, cluster));
      const outcome = await syncFederation(how, () => federatedView(fleet, "east", world.zoneIds));
      return { ...outcome, problems: [...problemsOf(fleet), ...outcome.problems] };
    },
    fleet,
    /** Moves the clock on. */
    pass(seconds: number) {
      skippedMs += seconds * 1000;
      clock ??= vi.spyOn(Date, "now").mockImplementation(() => realNow() + skippedMs);
    },
    loseIndex: (key) => table.write(INDEX_PARTITION, key, undefined),
    /** The calls to Route 53 that `action` causes. */
    async callsOf(action) {
      const from = calls.length;
      await action();
      return calls.slice(from);
    },
  };
  return world;
}

function finished(result, run) {
  const outcome = outcomeOf(result, run);
  throwFailures(result);
  return outcome;
}

function createTable(client) {
  const command = new CreateTableCommand({
    TableName: TABLE,
    BillingMode: "PAY_PER_REQUEST",
    AttributeDefinitions: ["pk", "sk"].map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
    KeySchema: [
      { AttributeName: "pk", KeyType: "HASH" },
      { AttributeName: "sk", KeyType: "RANGE" },
    ],
  });
  return client.send(command);
}

export const messages = ({ problems }) => problems.map(({ object, message }) => `${object.name}: ${message}`);
export const writesIn = (calls) => calls.filter(({ name }) => name === "ChangeResourceRecordSets");
