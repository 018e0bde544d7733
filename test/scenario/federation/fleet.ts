// The three clusters that federation's scenarios share.
import { endpointSlices } from "../../../shared/kube/objects.ts";
import { federationOf } from "../../support/federation.ts";
import { testWith } from "../../support/index.ts";

export const [ONE, TWO, THREE] = ["127.0.0.1", "127.0.0.2", "127.0.0.3"];
export const ALL = [ONE, TWO, THREE];
export const functions = { caller: "functions" };

export const test = testWith({
  clusters: 3,
  dnsZones: ["example.com"],
  proxy: true,
  parameters: { unavailableDelay: "8", availableDelay: "2" },
}).extend({
  fleet: async ({ stack }, use) => use(await federationOf(stack)),
  clusters: ({ stack }, use) => use(stack.clusters),
  cloud: ({ stack }, use) => use(stack.cloud),
});

export const setCaddyReady = (cluster, ready) =>
  cluster.kube.patch(
    endpointSlices,
    { namespace: cluster.namespace, name: "forecaddie" },
    { endpoints: [{ addresses: ["192.0.2.2"], conditions: { ready } }] },
  );
export const alarms = async (cloud, name) => (await cloud.metrics(name)).map(({ dimensions }) => dimensions.Cluster);
