// The issuer's thread, which the pod that holds the Lease runs: see ../acme/automatic-https.ts. It may be ended at any
// moment, so all that must not be forgotten is in Secrets before it is acted on.
import { parentPort, workerData } from "node:worker_threads";
import { KubeClient } from "../../../shared/kube/client.ts";
import type { Flags } from "../flags.ts";
import { podEndpoint } from "../worker/api-server.ts";
import { Issuer, type Update } from "./issuer.ts";

const { layout, tokenDirectory, watchNamespaces } = workerData as Flags;
const home = { kube: new KubeClient(podEndpoint(tokenDirectory)), namespace: layout.namespace };
const issuer = await Issuer.start(home, watchNamespaces);
parentPort?.on("message", (update: Update) => issuer.update(update));
