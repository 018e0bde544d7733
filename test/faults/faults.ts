// Everything that the harness can do to a stack.
import { setTimeout as sleep } from "node:timers/promises";
import { refusal } from "../support/proxy.ts";
import * as config from "./published.ts";
import type { Random } from "./random.ts";
import { betweenRows, killedBetweenShards, refusedBetweenShards } from "./writes.ts";

export interface Fault {
  /** How often it is drawn to go with a seed's lead fault; 3 by default. Slow faults are drawn less. */
  weight?: number;
  /** No event is lost for good, so the stack must reach the right state without a resync. */
  lossless?: boolean;
  /** It changes the published config behind the functions' back, so one out-of-date publish is tolerated. */
  tampers?: boolean;
  /** For an instant fault. As the lead it strikes this many steps before the end, so later steps cannot hide it. */
  stepsLeft?: number;
  /** As the lead, it needs a history that changes this object again and again. */
  aimsAt?: string;
  /** Fault settings for the local stand-in for AWS. */
  cloud?: object;
  /** Starts the fault. It may return a function that ends it. */
  begin?(target: Target): unknown;
}

export interface Target {
  cluster: object;
  random: Random;
  /** Excuses the bystander's failed requests, until the first one that succeeds. */
  caddyDies(): void;
  /** Marks a config as written by a fault, so that the product is not blamed for it. */
  disown(digest: string): void;
  /** Excuses manifests that lack a shard, from now on. */
  damage(): void;
  /** Asks for the guarded path of every wide host. Any answer but 403 fails the seed. */
  tryGuards(): Promise<void>;
}

const isWrite = ({ caller, method }) => caller === "functions" && method !== "GET";
const isList = ({ query, watch }) => !watch && "limit" in query;

/** Disturbs a share of the requests that match. */
function some(share: number, matches, handle) {
  return ({ cluster, random }: Target) =>
    cluster.proxy.intercept(
      (request) => matches(request) && random.strikes(share),
      (request, forward) => handle({ request, forward, random, cluster }),
    );
}

function answering(status: number, matches = () => true, share = 0.25): Fault {
  return { begin: some(share, matches, () => refusal(status)) };
}

/** Fails some later pages of a listing. Pages are cut to two objects, so that every listing has several. */
function betweenPages(...statuses: number[]): Fault {
  return {
    begin: some(1, isList, ({ request, forward, random }) =>
      request.query.continue && random.strikes(0.3) ? refusal(random.pick(statuses)) : forward({ limit: "2" }),
    ),
  };
}

/** Holds a write until one with other content has been made to the same object. */
function overtaken(path: RegExp, aimsAt: string): Fault {
  return {
    lossless: true,
    aimsAt,
    begin({ cluster }) {
      const held = new Map();
      const handle = async (request, forward) => {
        const { status, data } = JSON.parse(request.body);
        const [content, rival] = [JSON.stringify(status ?? data?.["config.digest"]), held.get(request.path)];
        if (!rival) {
          await new Promise((release) => held.set(request.path, { content, release }));
          held.delete(request.path);
        }
        const answer = await forward();
        if (answer.status === 200 && rival?.content !== content) rival?.release();
        return answer;
      };
      const lift = cluster.proxy.intercept((request) => isWrite(request) && path.test(request.path), handle);
      return () => {
        lift();
        for (const { release } of held.values()) release();
      };
    },
  };
}

function killWriter({ request, cluster }) {
  return cluster.cloud.kill(request.path.endsWith("/status") ? "sync-status" : "reconcile-config").catch(() => {});
}

/** Kills a process, and keeps it down for as long as the fault lasts. */
function down(name: string): Fault {
  return {
    lossless: true,
    async begin(target) {
      if (name === "caddy") target.caddyDies();
      await target.cluster.process(name).stop("SIGKILL");
      return () => target.cluster.process(name).start();
    },
  };
}

export const RESTORE = "etcd restored from a snapshot";

export const FAULTS: Record<string, Fault> = {
  "events dropped": { weight: 5, cloud: { dropEvent: 0.6 } },
  "events all dropped": { weight: 2, cloud: { dropEvent: 1 } },
  "events doubled": { lossless: true, cloud: { duplicateEvent: 0.6 } },
  "events delayed and reordered": { weight: 5, lossless: true, cloud: { delayEvent: 0.7, delayMs: 1200 } },
  "PutEvents throttled": { lossless: true, cloud: { throttle: { "events:PutEvents": 0.6 } } },
  "PutEvents failing in part": { lossless: true, cloud: { failEntry: 0.4 } },
  "PutEvents away": { lossless: true, cloud: { fail: { "events:PutEvents": 1 } } },
  "Route 53 throttling": { cloud: { throttle: { route53: 0.4 } } },
  "DynamoDB and the registry failing": { cloud: { fail: { dynamodb: 0.4, ssm: 0.4, secretsmanager: 0.4 } } },

  "invocations frozen and resumed": { weight: 5, lossless: true, cloud: { freeze: 0.4, freezeMs: 1200 } },
  "invocations timed out": { weight: 2, cloud: { timeOut: 0.3 } },
  "invocations frozen before a write": {
    weight: 5,
    lossless: true,
    begin: some(0.4, isWrite, ({ forward, random }) => sleep(random.below(1500)).then(() => forward())),
  },
  "config writes overtaken": overtaken(/forecaddie-config$/, "ingress a"),
  "status writes overtaken": overtaken(/\/status$/, "address forecaddie"),
  "invocations killed before a write": {
    weight: 2,
    cloud: { killBefore: { "route53:ChangeResourceRecordSets": 0.3, "dynamodb:PutItem": 0.1 } },
    begin: some(0.25, isWrite, killWriter),
  },
  "invocations killed after a write": {
    weight: 2,
    cloud: { killAfter: { "route53:ChangeResourceRecordSets": 0.3, "dynamodb:PutItem": 0.1 } },
    begin: some(0.25, isWrite, (moment) => moment.forward().then(() => killWriter(moment))),
  },

  "API server slow": {
    weight: 5,
    lossless: true,
    begin: some(
      0.15,
      () => true,
      ({ forward, random }) => forward().then((answer) => sleep(random.below(700), answer)),
    ),
  },
  "API server silent": {
    begin(target) {
      const spoken = Promise.withResolvers();
      const lift = some(
        0.3,
        () => true,
        () => spoken.promise,
      )(target);
      target.cluster.proxy.silenceWatches();
      // The connections end with the fault, in place of the client's own time-outs, which are not scaled.
      return () => [lift(), spoken.resolve(), target.cluster.proxy.cutWatches()];
    },
  },
  "API server's answers lost": {
    begin: some(
      0.25,
      () => true,
      ({ forward }) => forward().then(() => undefined),
    ),
  },
  "API server answering 401": answering(401),
  "API server answering 409": answering(409, ({ method }) => method !== "GET", 0.5),
  "API server answering 429": answering(429),
  "API server answering 500": answering(500, () => true, 0.45),
  "API server answering 410 between pages": betweenPages(410),
  "API server answering 401, 409, 429 or 500 between pages": betweenPages(401, 409, 429, 500),
  "watches expired, with changes missed": {
    lossless: true,
    begin({ cluster }) {
      cluster.proxy.silenceWatches();
      return () => cluster.proxy.expireWatches();
    },
  },
  "API server restarted": {
    weight: 2,
    stepsLeft: 1,
    async begin({ cluster }) {
      await cluster.process("apiserver").kill();
      await cluster.plane.ready();
    },
  },
  /** It has no `begin`, because the snapshot and the restore are steps of the history. */
  [RESTORE]: { weight: 2, tampers: true, stepsLeft: 1 },

  "forwarder killed": down("forwarder"),
  "sidecar killed": down("sidecar"),
  "Caddy killed": down("caddy"),

  "config deleted": config.deleted,
  "config corrupted": config.corrupted,
  "config in an unknown format": config.inUnknownFormat,
  "config edited by hand": config.editedByHand,
  "a shard deleted or corrupted": config.shardDamaged,

  "invocations killed between shard writes": killedBetweenShards,
  "invocations refused between shard writes": refusedBetweenShards,
  "worker killed between row writes": betweenRows("SIGKILL"),
  "worker frozen between row writes": betweenRows("SIGCONT"),
};

/** Lets several faults' settings for the stand-in hold at once. */
export function merged(settings: object[]): object {
  const all = {};
  for (const [name, value] of settings.flatMap(Object.entries)) {
    all[name] = typeof value === "object" ? { ...all[name], ...value } : value;
  }
  return all;
}
