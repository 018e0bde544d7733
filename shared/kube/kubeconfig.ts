import { existsSync } from "node:fs";
import https from "node:https";
import { homedir } from "node:os";
import { join } from "node:path";
// The package's index would add every generated API to each bundle.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Endpoint } from "./transport.ts";

/** Loads `path`, else KUBECONFIG, else the pod's service account, else ~/.kube/config. */
export function loadKubeConfig(path?: string, context?: string): KubeConfig {
  const config = new KubeConfig();
  if (path) config.loadFromFile(path);
  else if (process.env.KUBECONFIG) config.loadFromDefault();
  else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else if (existsSync(join(homedir(), ".kube", "config"))) config.loadFromDefault();
  else throw new Error("No cluster to talk to: set KUBECONFIG, or run in a pod with a service-account token");
  if (context) {
    if (!config.getContextObject(context)) throw new Error(`The kubeconfig has no context "${context}"`);
    config.setCurrentContext(context);
  }
  return config;
}

export function kubeConfigEndpoint(config: KubeConfig): Endpoint {
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error("The kubeconfig has no current context");
  // The library makes an agent for every request, which costs a TLS handshake each time.
  const agent = cluster.proxyUrl ? undefined : new https.Agent({ keepAlive: true });
  return {
    server: cluster.server,
    async requestOptions(): Promise<https.RequestOptions> {
      const options: https.RequestOptions = {};
      await config.applyToHTTPSOptions(options);
      return { ...options, agent: agent ?? options.agent };
    },
  };
}
