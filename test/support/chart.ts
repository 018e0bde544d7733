import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { ROOT } from "../../infra/aws/package.ts";
import { BALANCER } from "./balancer.ts";
import { run, tool } from "./index.ts";

export const CHART = join(ROOT, "infra", "chart");

const REQUIRED = {
  cluster: { name: "prod" },
  aws: { bus: "forecaddie-dev", region: "eu-west-1" },
  image: { repository: "registry.example.com/forecaddie" },
};

/** What values-nlb-acm.yaml leaves to its user. */
export const ACM_VALUES = {
  options: { proxyProtocolFrom: [BALANCER] },
  service: {
    annotations: {
      "service.beta.kubernetes.io/aws-load-balancer-ssl-cert": "arn:aws:acm:eu-west-1:111111111111:certificate/shop",
    },
  },
};

/**
 * `helm template` with the required values, then the chart's values files, then `values`, which may be YAML text.
 * Throws Helm's message.
 */
export async function renderChart(values = {}, { namespace = "forecaddie", files = [], flags = [] } = {}) {
  const required = Object.entries(REQUIRED).flatMap(([group, entries]) =>
    Object.entries(entries)
      .filter(([name]) => values[group]?.[name] === undefined)
      .map(([name, value]) => `--set=${group}.${name}=${value}`),
  );
  const given = [...files.map((file) => `--values=${join(CHART, file)}`), "--values=-", ...required];
  const args = ["template", "forecaddie", CHART, "-n", namespace, ...given, ...flags];
  const input = typeof values === "string" ? values : JSON.stringify(values);
  const { code, stdout, stderr } = await run(tool("helm"), args, { input });
  if (code !== 0) throw new Error(stderr);
  const objects = parseAllDocuments(stdout, { version: "1.1" })
    .map((document) => document.toJS())
    .filter(Boolean);
  const find = (kind, name) => objects.find((it) => it.kind === kind && (!name || it.metadata.name === name));
  const pod = (name) => (find("Deployment", name) ?? find("DaemonSet", name)).spec.template.spec;
  return {
    text: stdout,
    objects,
    find,
    options: find("ConfigMap", "forecaddie-options").data,
    caddyPod: pod("forecaddie"),
    forwarderPod: pod("forecaddie-forwarder"),
  };
}

/** The faults that the chart finds in these values, a line each. Empty if it accepts them. */
export async function faultsOf(values, options = {}): Promise<string[]> {
  const message = await renderChart(values, options).then(
    () => "",
    (error) => error.message,
  );
  return message.match(/^- .*/gm) ?? (message ? [message] : []);
}
