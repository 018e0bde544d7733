// Looks at pods, and does to their containers what a crash or a hang would.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { pods } from "../../../infra/local/pod.ts";
import { commandsOf, signalContainer, WORK } from "../machine/inside.ts";
import { plane } from "./cluster.ts";

export function podsIn(namespace: string, labelSelector?: string) {
  return plane.kube.list(pods, { namespace, labelSelector });
}

export function podsOf(component: "caddy" | "forwarder") {
  return podsIn("forecaddie", `app.kubernetes.io/component=${component}`);
}

export function isReady({ status }): boolean {
  return status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

export class Container {
  readonly #pod;
  readonly #name: string;

  constructor(pod, name: "caddy" | "sidecar" | "forwarder") {
    this.#pod = pod.metadata;
    this.#name = name;
  }

  async status() {
    const { status } = await plane.kube.get(pods, this.#pod);
    return [...(status.initContainerStatuses ?? []), ...status.containerStatuses].find(
      ({ name }) => name === this.#name,
    );
  }

  async commands() {
    return commandsOf((await this.status()).containerID);
  }

  /** Signals all its processes. Returns a function that waits until the container is replaced and its pod is ready. */
  async signal(signal: "SIGKILL" | "SIGSTOP") {
    const { containerID } = await this.status();
    expect(signalContainer(containerID, signal), `${this.#name} runs`).toBe(true);
    return () => this.#recovery(containerID);
  }

  /** Kills it at each start, until the kubelet backs off. Returns a function that stops that, and awaits recovery. */
  async crashLoop() {
    let [crashing, last] = [true, ""];
    const killing = (async () => {
      for (; crashing; await sleep(100)) {
        const { containerID } = await this.status();
        if (signalContainer(containerID, "SIGKILL")) last = containerID;
      }
    })();
    await expect.poll(async () => (await this.status()).state.waiting?.reason).toBe("CrashLoopBackOff");
    return async () => {
      crashing = false;
      await killing;
      await this.#recovery(last);
    };
  }

  async #recovery(old: string) {
    const recovered = async () => {
      const { containerID, ready } = await this.status();
      return containerID !== old && ready && isReady(await plane.kube.get(pods, this.#pod));
    };
    await expect.poll(recovered, { message: `${this.#name} is replaced` }).toBe(true);
  }
}

export function logOf({ metadata }, container: string): string {
  const files = globSync(join(WORK, `var-log/pods/*_${metadata.uid}`, container, "*.log"));
  return files.map((file) => readFileSync(file, "utf8")).join("");
}
