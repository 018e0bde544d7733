// What clients that never retry lose while the cluster changes.
import { setTimeout as sleep } from "node:timers/promises";
import { ingresses, services } from "../../../shared/kube/objects.ts";
import { ingress, service } from "../../support/builders.ts";
import { nginxAnnotations } from "../../support/cli.ts";
import { until } from "../../support/probe.ts";
import { startEveryLoad } from "../../support/traffic.ts";
import { quiet, sum } from "./machine.ts";
import { ask, poll, served, servedSecurely } from "./traffic.ts";
import { hostOf, range } from "./workload.ts";

/** Each round makes four changes. */
const ROUNDS = 25;
/** Long enough for the forwarder to send each change on its own. */
const CHANGE_MS = 350;
const CLIENT_PAUSE_MS = 200;
const RELOADS = 10;

/** Runs `work` while every kind of client asks the first applications, over HTTP and HTTPS in turn. */
async function underLoad(subject, work) {
  const urls = range(0, ROUNDS).map((n) => `${n % 2 ? "http" : "https"}://${hostOf(n)}/api/x`);
  const reloads = subject.reloads?.().length;
  const loads = startEveryLoad(subject, urls, { clients: ROUNDS, pauseMs: CLIENT_PAUSE_MS });
  try {
    await loads.more(2 * ROUNDS);
    await work();
    await loads.more(2 * ROUNDS);
  } catch (error) {
    await loads.stop();
    throw error;
  }
  const clients = Object.entries(await loads.stop()).map(([name, { answered, lost }]) => [
    name,
    { lost: lost.length, requests: answered + lost.length, errors: [...new Set(lost)] },
  ]);
  const lost = sum(clients, ([, client]) => client.lost);
  return { lost, reloads: subject.reloads?.().slice(reloads).length, clients: Object.fromEntries(clients) };
}

/** 100 changes. Each round adds a host, renews a certificate and moves a backend that are in use, and deletes a host. */
export async function changes(subject, { signal }) {
  const { workload } = subject;
  const [coming, going] = [await workload.newcomers(ROUNDS), await workload.newcomers(ROUNDS)];
  for (const n of going) await workload.create(n);
  for (const n of going) await served(subject, n, signal);
  await quiet();
  // Each of these makes a change, and returns the wait for its effect.
  const kinds = [
    (round) => workload.create(coming[round]).then(() => () => servedSecurely(subject, coming[round], signal)),
    (round) => workload.renew(round).then(() => () => servedSecurely(subject, round, signal, workload.serialOf(round))),
    (round) => workload.move(round).then((pods) => () => served(subject, round, signal, pods)),
    (round) => workload.delete(going[round]).then(() => () => gone(subject, going[round], signal)),
  ];
  return underLoad(subject, async () => {
    const effects = [];
    for (const round of range(0, ROUNDS)) {
      for (const change of kinds) effects.push((await Promise.all([change(round), sleep(CHANGE_MS)]))[0]);
    }
    for (const effect of effects) await effect();
  });
}

function gone(subject, n: number, signal: AbortSignal) {
  return poll(async () => (await ask(subject, n)).status === 404, signal);
}

/** Makes each change wait for the reload of the one before, so that none share a reload. */
function reloading(subject, change) {
  return underLoad(subject, async () => {
    for (const count of range(1, RELOADS + 1)) {
      const before = subject.reloads().length;
      await change(count);
      await until(() => subject.reloads().length > before, "Caddy did not reload");
    }
  });
}

/** Each is in a namespace of its own, because one namespace's reloads are limited in rate. */
export function newExpressions(subject, { size }) {
  const { kube, seeder } = subject.workload;
  return reloading(subject, async (count) => {
    const name = `expression-${size}-${count}`;
    const options = { namespace: name, annotations: nginxAnnotations({ "use-regex": "true" }) };
    const paths = { [`/item/[a-z]{${count}}-${size}`]: { service: name, pathType: "ImplementationSpecific" } };
    await seeder.namespace(name);
    await kube.create(services, service(name, { namespace: name, spec: { clusterIP: "None" } }));
    await kube.create(ingresses, ingress(name, paths, options));
  });
}

/** The last change takes the option away again. */
export function changedOptions(subject) {
  return reloading(subject, (count) =>
    subject.setOptions({ maxResponseDuration: count < RELOADS ? `${count}h` : null }),
  );
}
