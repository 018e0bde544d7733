// `npm run test:node`: runs the tests of this folder on a real node.
import { runBesideNode } from "./machine/run.ts";

await runBesideNode(["vitest", "run", "--config=test/node/vitest.config.ts", ...process.argv.slice(2)]);
