// The chart, with the values that it needs on the node.
import { join } from "node:path";
import { ROOT } from "../../../infra/aws/package.ts";
import { environmentFor, forwarderRole, REGION, STACK } from "../../../infra/local/cloud/account.ts";
import { writeJson } from "../../../infra/local/files.ts";
import { LOOPBACK } from "../../../infra/local/ports.ts";
import { register } from "../../../infra/local/register.ts";
import { REPOSITORY } from "../machine/images.ts";
import { NODE_ADDRESS } from "../machine/inside.ts";
import { apply, cloud, helm, plane, TAG } from "./cluster.ts";

export const CHART = join(ROOT, "infra/chart");

/** The metadata service is off in the chart already. */
const { AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } = environmentFor(
  forwarderRole(plane.name),
  cloud.endpoint.replace(LOOPBACK, NODE_ADDRESS),
);
const credentials = Object.entries({ AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY });
const VALUES = join(plane.dir, "values.json");
writeJson(VALUES, {
  cluster: { name: plane.name },
  aws: { region: REGION, bus: STACK },
  image: { repository: REPOSITORY, tag: TAG },
  forwarder: { env: credentials.map(([name, value]) => ({ name, value })) },
  // No load balancer has to notice that a pod leaves, only kube-proxy.
  shutdown: { drainSeconds: 5 },
});

/** Installs a chart at a level of pod security, and adds the cluster to the fleet. */
export async function installChart({ chart = CHART, flags = [], level = "restricted" } = {}) {
  const labels = { "pod-security.kubernetes.io/enforce": level };
  await apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "forecaddie", labels } });
  await helm("install", "forecaddie", chart, `--values=${VALUES}`, ...flags);
  await register(plane, plane.server, cloud.endpoint);
}

export function upgrade(...flags: string[]) {
  return helm("upgrade", "forecaddie", CHART, `--values=${VALUES}`, ...flags);
}
