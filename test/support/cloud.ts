import { callControl } from "../../infra/local/cloud/client.ts";
import { Control } from "../../infra/local/cloud/control.ts";
import { eventually } from "./probe.ts";
import { clientConfigFor } from "./programs.ts";

/** Longer than the forwarder holds an event back, and than a restarted process needs to ask for something. */
const QUIET_MS = 400;

/** The stand-in for AWS: every method of `Control`, as a promise, and a few waits. */
export function testCloud(endpoint: string, route53Endpoint?: string) {
  const methods = Object.getOwnPropertyNames(Control.prototype).filter((name) => name !== "constructor");
  const control = Object.fromEntries(methods.map((name) => [name, (...args) => callControl(endpoint, name, args)]));

  /** Waits until no event has come and no function has run for a moment. */
  async function idle(quietMs = QUIET_MS) {
    await eventually(
      async () => {
        if ((await control.quietMs()) < quietMs) throw new Error("Functions are still running");
      },
      { timeout: 90_000 },
    );
  }

  return {
    ...control,
    endpoint,
    route53Endpoint,
    clientConfig: clientConfigFor(endpoint),
    env: { AWS_ENDPOINT_URL: endpoint },
    idle: async (quietMs = QUIET_MS) => {
      // A change made just before this call may not have reached the bus yet.
      await new Promise((resolve) => setTimeout(resolve, quietMs));
      await idle(quietMs);
    },

    /** Fires the one-minute rule, and waits for the invocations that it causes. */
    async resync() {
      await control.fireSchedule();
      await idle(1);
    },

    /** Calls a function synchronously, and returns its result. A function's error is thrown. */
    async invoke(name: string, payload = {}) {
      const full = name.includes("-local-") ? name : `forecaddie-local-${name}`;
      const url = `${endpoint}/2015-03-31/functions/${full}/invocations`;
      const response = await fetch(url, { method: "POST", body: JSON.stringify(payload) });
      const answer = await response.json();
      if (!response.ok || response.headers.has("x-amz-function-error")) {
        throw new Error(`${name} failed: ${answer.errorMessage ?? answer.message}`);
      }
      return answer;
    },
  };
}
