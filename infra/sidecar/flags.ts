import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { DEFAULT_HTTP_PORT, DEFAULT_HTTPS_PORT } from "../../shared/protocol/document.ts";
import { DEFAULT_INTERNAL_ADDRESS, DEFAULT_RUN_DIRECTORY } from "../../shared/protocol/pods.ts";
import type { Pod } from "../../shared/protocol/report.ts";

export interface Address {
  /** Empty for every interface. */
  host: string;
  port: number;
}

/** The addresses and paths of this pod. They differ from pod to pod, so they are not in the published config. */
export interface Layout {
  /** The installation's own namespace. */
  namespace: string;
  /** Shared with Caddy's container, at the same path. */
  runDirectory: string;
  http: Address;
  https: Address;
  metrics: Address;
  /** Where the sidecar answers DNS over TCP, and receives Caddy's request log over UDP. */
  internal: Address;
  /** Where Caddy asks itself for certificates. It must be on loopback. */
  certificates: Address;
  /** The hosts file, which is the same in Caddy's container. */
  hostsFile: string;
}

export interface Flags {
  layout: Layout;
  pod: Pod;
  /** An empty list means every namespace. */
  watchNamespaces: string[];
  /** Holds the service account's `token` and the API server's `ca.crt`. */
  tokenDirectory: string;
  /** The folder in which Caddy kept its own certificates, under the first release. */
  importDirectory?: string;
}

export function parseFlags(args: string[]): Flags {
  const text = (byDefault: string) => ({ type: "string", default: byDefault }) as const;
  const { values } = parseArgs({
    args,
    options: {
      namespace: text(""),
      "pod-name": text(""),
      "pod-uid": text(""),
      "watch-namespaces": text(""),
      "token-dir": text("/var/run/secrets/kubernetes.io/serviceaccount"),
      "import-dir": text(""),
      "run-dir": text(DEFAULT_RUN_DIRECTORY),
      "http-address": text(`:${DEFAULT_HTTP_PORT}`),
      "https-address": text(`:${DEFAULT_HTTPS_PORT}`),
      "metrics-address": text(":9765"),
      "internal-address": text(DEFAULT_INTERNAL_ADDRESS),
      "certificates-address": text("127.0.0.1:9768"),
    },
  });
  const { namespace, "pod-name": name, "pod-uid": uid } = values;
  if (!namespace || !name) throw new Error("--namespace and --pod-name are required");
  const address = (flag: `${"http" | "https" | "metrics" | "internal" | "certificates"}-address`): Address => {
    const [, host = "", port] = /^\[?([^[\]]*?)\]?:(\d+)$/.exec(values[flag]) ?? [];
    if (!(Number(port) > 0 && Number(port) < 65536)) throw new Error(`--${flag} "${values[flag]}" is not HOST:PORT`);
    return { host, port: Number(port) };
  };
  return {
    layout: {
      namespace,
      runDirectory: resolve(values["run-dir"]),
      http: address("http-address"),
      https: address("https-address"),
      metrics: address("metrics-address"),
      internal: address("internal-address"),
      certificates: address("certificates-address"),
      hostsFile: "/etc/hosts",
    },
    pod: { namespace, name, uid: uid || undefined },
    watchNamespaces: values["watch-namespaces"].split(/[\s,]+/).filter(Boolean),
    tokenDirectory: values["token-dir"],
    importDirectory: values["import-dir"] || undefined,
  };
}

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

export function adminSocket({ runDirectory }: Layout): string {
  return join(runDirectory, "admin.sock");
}

/** Where Caddy asks the sidecar about passwords, metrics and certificates on demand. */
export function sidecarSocket({ runDirectory }: Layout): string {
  return join(runDirectory, "sidecar.sock");
}

/** Holds the sockets where Caddy asks about rate limits. */
export function limiterDirectory({ runDirectory }: Layout): string {
  return join(runDirectory, "limits");
}
