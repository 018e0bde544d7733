// `npm run conformance`: Gateway API's official suite on the real node. docs/conformance.md has the method.
import { runBesideNode } from "../node/machine/run.ts";
import { parseFlags } from "./flags.ts";

const { keep } = parseFlags();
await runBesideNode(["node", "test/conformance/session.ts", ...process.argv.slice(2)], keep ? "inherit" : "ignore");
