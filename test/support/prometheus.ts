import { join } from "node:path";
import { answers } from "../../infra/local/process.ts";
import { folderWith } from "./cli.ts";
import { freePort, startProgram, tool } from "./programs.ts";

/** The scrape that the Prometheus Operator makes of the chart's PodMonitor, with the cluster's own ports. */
function scrapeOf({ find, caddyPod, forwarderPod }, cluster) {
  const { metadata, spec } = find("PodMonitor");
  const [{ port, honorLabels }] = spec.podMetricsEndpoints;
  const pods = [
    [cluster.podName, caddyPod, cluster.ports.metrics],
    ["forecaddie-forwarder-0", forwarderPod, cluster.ports.forwarder],
  ];
  const static_configs = pods.map(([pod, { containers, initContainers = [] }, number]) => {
    const container = [...containers, ...initContainers].find(({ ports }) => ports?.some(({ name }) => name === port));
    const labels = { namespace: metadata.namespace, pod, container: container.name };
    return { targets: [`127.0.0.1:${number}`], labels };
  });
  return { job_name: `${metadata.namespace}/${metadata.name}`, honor_labels: honorLabels, static_configs };
}

/** A Prometheus that scrapes a cluster and evaluates alerts, both as the rendered `chart` says, every second. */
export async function startPrometheus(chart, cluster) {
  const global = { scrape_interval: "1s", evaluation_interval: "1s" };
  const dir = folderWith({
    "rules.json": JSON.stringify(chart.find("PrometheusRule").spec),
    "config.json": JSON.stringify({ global, rule_files: ["rules.json"], scrape_configs: [scrapeOf(chart, cluster)] }),
  });
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [`--config.file=${join(dir, "config.json")}`, `--storage.tsdb.path=${join(dir, "data")}`];
  const command = [tool("prometheus"), ...flags, `--web.listen-address=${address}`];
  const program = await startProgram("prometheus", command, () => answers(`http://${address}/-/ready`), { dir });
  /** The `data` of an answer of the HTTP API. */
  const api = async (path: string, parameters = {}) => {
    const answer = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    if (answer.status !== "success") throw new Error(`${answer.error}: ${JSON.stringify(parameters)}`);
    return answer.data;
  };
  return {
    api,
    query: async (query: string) => (await api("query", { query })).result,
    stop: () => program.stop("SIGKILL"),
  };
}
