import { once } from "node:events";
import { pause } from "../../shared/runtime/backoff.ts";
import { quoted } from "../../shared/runtime/phrases.ts";
import { programPath } from "../tooling/programs.mjs";
import { callControl } from "./cloud/client.ts";
import { DEMO_GATEWAY_PORT, demoAnswers, startDemo } from "./demo.ts";
import { LOOPBACK } from "./ports.ts";
import { Stack, type StackSettings } from "./stack.ts";

export interface Session extends StackSettings {
  demo: boolean;
  /** Registers the stack so that other commands find it. Returns the function that unregisters it. */
  announce(dir: string): Promise<() => Promise<void>>;
  /** Serves the dashboard of the stack in that folder. */
  serveDashboard(dir: string): Promise<{ url: string; close(): void }>;
  /** How the user runs `forecaddie`. */
  cli: string;
}

const FIRST_RESYNC_MS = 10_000;

/** Runs a stack in the foreground, until a signal stops it. */
export async function runSession(session: Session): Promise<void> {
  const interrupt = new AbortController();
  const { signal } = interrupt;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interrupt.abort());
  const stack = new Stack(session).on("progress", (line) => console.error(line));
  let withdraw = async (): Promise<void> => {};
  try {
    await stack.start(signal);
    const host = session.demo ? await runDemo(stack, session, signal) : undefined;
    await firstResync(stack, signal);
    withdraw = await session.announce(stack.dir);
    stack.publish();
    const dashboard = await session.serveDashboard(stack.dir);
    console.log(greeting(stack, session, dashboard.url, host));
    if (!signal.aborted) await once(signal, "abort");
    dashboard.close();
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    if (signal.aborted) console.error("Stopping");
    await withdraw();
    await stack.stop();
  }
}

/** Runs one resync, or `forecaddie status` would report a fault for the first minute. A failed resync is ignored. */
async function firstResync({ awsEndpoint }: Stack, signal: AbortSignal): Promise<void> {
  await callControl(awsEndpoint, "fireSchedule");
  const deadline = Date.now() + FIRST_RESYNC_MS;
  while (!signal.aborted && Date.now() < deadline && (await callControl(awsEndpoint, "pending")) !== 0) {
    await pause(50, signal);
  }
}

async function runDemo(stack: Stack, { dnsZones = [], gatewayApi }: Session, signal: AbortSignal): Promise<string> {
  const host = `demo.${dnsZones[0]?.replace(/:private$/, "") ?? "example.com"}`;
  const { clusters } = stack;
  for (const [index, cluster] of clusters.entries()) {
    const port = await stack.port(`${cluster.name}.demo`);
    await startDemo(cluster, { host, port, gatewayApi, federated: index === 0 && clusters.length > 1 });
  }
  await Promise.all(clusters.map((cluster) => demoAnswers(cluster, host, signal)));
  return host;
}

function greeting(stack: Stack, { cli, gatewayApi }: Session, dashboard: string, host: string | undefined): string {
  const { kubeconfig, http, https, awsEndpoint, route53Endpoint, members } = stack.describe();
  const kubectl = `${quoted(programPath("kubectl"))} --kubeconfig ${quoted(kubeconfig)}`;
  const gatewayAddress = `$(${kubectl} get gateway demo -o jsonpath='{.status.addresses[0].value}')`;
  const facts = [
    ["Dashboard", dashboard],
    ["Caddy", `http://${LOOPBACK}:${http} and https://${LOOPBACK}:${https}`],
    ...members.map((member) => [member.name, `http://${LOOPBACK}:${member.http}, ${member.kubeconfig}`]),
    ["AWS", `${awsEndpoint} (a stand-in)`],
    ...(route53Endpoint ? [["Route 53", route53Endpoint]] : []),
    ["State, logs", stack.dir],
  ];
  return [
    "\nThe local stack is ready. Ctrl-C stops it.\n",
    ...facts.map(([name = "", value]) => `  ${name.padEnd(12)} ${value}`),
    "\nTry:\n",
    ...(host ? [`  curl -H 'Host: ${host}' http://${LOOPBACK}:${http}/`] : []),
    ...(host && gatewayApi ? [`  curl "http://${gatewayAddress}:${DEMO_GATEWAY_PORT}/"`] : []),
    `  ${kubectl} get ingress${gatewayApi ? ",gateway,httproute" : ""}`,
    `  ${cli} status\n`,
  ].join("\n");
}
