// Faults in the middle of a change that takes many writes: of a function's shards, or of the sidecar's rows.
import { watch } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hostFolder, ROUTES_LINK } from "../../infra/sidecar/rows/names.ts";
import { CONFIG_NAME } from "../../shared/kube/names.ts";
import { SHARD_LABEL } from "../../shared/shards/stored.ts";
import { refusal } from "../support/proxy.ts";
import { workerPid } from "../support/traffic.ts";
import type { Fault, Target } from "./faults.ts";
import { WIDE, WIDE_HOSTS } from "./wide.ts";

const aimsAt = `${WIDE} hosts`;
const WIDE_LINKS = WIDE_HOSTS.map((host) => basename(hostFolder(host)));

const isWrite = ({ caller, method }) => caller === "functions" && ["POST", "PUT"].includes(method);
const isShardWrite = (request) => isWrite(request) && request.body.includes(SHARD_LABEL);
const isManifestWrite = (request) => isWrite(request) && request.path.endsWith(`/${CONFIG_NAME}`);

/** Lets a few shards through. Then `strike` handles the next write, of a shard or of the manifest, and so on. */
function afterSomeShards(strike): Fault {
  return {
    weight: 2,
    aimsAt,
    begin({ cluster, random }: Target) {
      let left = 1 + random.below(4);
      const handle = (request, forward) => {
        if (left > 0) {
          if (isShardWrite(request)) left--;
          return forward();
        }
        left = 1 + random.below(12);
        return strike(cluster);
      };
      return cluster.proxy.intercept((request) => isShardWrite(request) || isManifestWrite(request), handle);
    },
  };
}

export const killedBetweenShards = afterSomeShards((cluster) => cluster.cloud.kill("reconcile-config").catch(() => {}));

/** The client does not retry a 403, so the function fails there. */
export const refusedBetweenShards = afterSomeShards(() => refusal(403));

/**
 * Stops the sidecar's worker when it has touched some of the wide Ingress's hosts. Every guarded path is tried while the
 * rows are half written. Then `signal` kills the worker, or lets it go on unless its supervisor has killed it.
 */
export function betweenRows(signal: "SIGKILL" | "SIGCONT"): Fault {
  return {
    weight: 2,
    lossless: true,
    aimsAt,
    begin({ cluster, random, tryGuards }: Target) {
      const touched = new Set();
      let [limit, striking] = [1, undefined];
      const strike = async (pid: number) => {
        send(pid, "SIGSTOP");
        await Promise.all([tryGuards(), sleep(signal === "SIGCONT" ? random.below(1500) : 0)]);
        send(pid, signal);
        touched.clear();
        [limit, striking] = [1 + random.below(WIDE_HOSTS.length / 2), undefined];
      };
      const unwatch = watchHosts(cluster.runDirectory, (link) => {
        if (striking || !WIDE_LINKS.includes(link) || touched.add(link).size < limit) return;
        striking = strike(workerPid(cluster));
      });
      return () => {
        unwatch();
        return striking;
      };
    },
  };
}

/** Reports the name of each host's link that changes, also in the tree of a later worker. Returns what stops that. */
function watchHosts(runDirectory: string, changed: (link: string) => void) {
  const watchTree = () => watch(join(runDirectory, ROUTES_LINK, dirname(hostFolder(""))), (_, link) => changed(link));
  let tree = watchTree();
  const trees = watch(runDirectory, (_, name) => {
    if (name !== ROUTES_LINK) return;
    tree.close();
    tree = watchTree();
  });
  return () => [trees.close(), tree.close()];
}

/** Another fault may have ended the worker. */
function send(pid: number, signal: string) {
  try {
    if (pid > 0) process.kill(pid, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}
