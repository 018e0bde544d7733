// `npm run test:caddy`: what depends on Caddy's release, with the newest one in the place of conda-forge's.
import { suite } from "../support/suite.ts";

/** These start no Caddy, or test only what the functions decide. `npm test` runs them. */
const INDEPENDENT = ["test/unit/sidecar/{limits,pods,secrets,worker}/**", "test/scenario/guards/budgets.test.ts"];

export default suite(
  [
    "test/caddy/*.test.ts",
    "test/scenario/{traffic,guards,annotations,routing}/*.test.ts",
    "test/scenario/acme/on-demand.test.ts",
    "test/scenario/deploy/http3.test.ts",
    "test/unit/sidecar/**/*.test.ts",
  ],
  INDEPENDENT,
  ["test/caddy/quiet-streams.test.ts"],
);
