// Runs in the node's network: sets the cluster up as the suite expects it, and runs the suite.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "../../infra/aws/package.ts";
import { build } from "../../infra/tooling/build.mjs";
import { buildProduct, buildProgram, nameImage, PAUSE_IMAGE } from "../node/machine/images.ts";
import { WORK } from "../node/machine/inside.ts";
import { installChart, upgrade } from "../node/support/chart.ts";
import { cloud, kubectl, plane } from "../node/support/cluster.ts";
import { tool } from "../support/programs.ts";
import { parseFlags } from "./flags.ts";
import { assignAddresses } from "./load-balancer.ts";
import { GATEWAY_CLASS, OUTPUT, runSuite } from "./suite.ts";

/** The images that the suite's manifests name. */
const BACKENDS = ["v1.5.1", "v1.6.0-dev.2", "v1.6.0-dev.3"].map(
  (tag) => `registry.k8s.io/gateway-api/echo-basic:${tag}`,
);
const COREDNS = "registry.k8s.io/coredns/coredns:v1.12.2";

const { tests, keep, caddy } = parseFlags();
const flags = [
  "--set=gateway.enabled=true",
  // The suite's parallel tests keep more Gateways in one namespace than the default allows.
  "--set=options.gatewayLoadBalancers=64",
  `--set=caddy.image.tag=${caddy}-alpine`,
];

async function setUp() {
  await buildProgram("echo-basic", BACKENDS);
  // Only the tests of UDPRoute would ask it, but every test waits for its pod.
  await nameImage(PAUSE_IMAGE, [COREDNS]);
  await kubectl("apply", "--server-side", `--filename=${tool("gateway-api-crds")}`);
  await kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all");
  await installChart({ flags });
}

/** Brings the functions, the image and the chart up to date with the source, for a further run. */
async function renew() {
  const tag = `build-${Date.now()}`;
  await build();
  await buildProduct(ROOT, tag);
  await cloud.cool();
  await upgrade(...flags, `--set=image.tag=${tag}`);
}

async function run(selected?: string): Promise<boolean> {
  await kubectl("--namespace=forecaddie", "rollout", "status", "deployments", "--timeout=5m");
  await kubectl("wait", "--for=condition=Accepted", `gatewayclass/${GATEWAY_CLASS}`, "--timeout=2m");
  const passed = await runSuite(plane.kubeconfig, selected);
  if (!passed) await saveLogs();
  return passed;
}

async function saveLogs() {
  const isOurs = (path: string) => !path.includes("/pods/gateway-");
  cpSync(join(WORK, "var-log/pods"), join(OUTPUT, "pods"), { recursive: true, filter: isOurs });
  writeFileSync(join(OUTPUT, "invocations.json"), JSON.stringify(await cloud.invocations(), null, 2));
}

assignAddresses(plane.kube);
await setUp();
const failed = (error: Error) => console.error(error.message);
let passed = await run(tests).catch(failed);
if (keep) {
  const look = `nsenter --net --target $(pgrep -nx kubelet) ${tool("kubectl")} --kubeconfig=${plane.kubeconfig}`;
  const prompt = `The node is up: ${look}\nType an expression for the next tests, or none for all. Ctrl-D ends the node.`;
  console.error(prompt);
  for await (const line of createInterface(process.stdin)) {
    passed = await renew()
      .then(() => run(line.trim()))
      .catch(failed);
    console.error(prompt);
  }
}
process.exit(passed ? 0 : 1);
