import { Command, Option } from "commander";
import { NEWEST_CADDY } from "../../infra/tooling/catalog.mjs";

export function parseFlags(): { tests?: string; keep?: boolean; caddy: string } {
  return new Command("npm run conformance --")
    .option("--tests <expression>", "run only the tests whose names match, such as 'CORS|^GRPC'")
    .option("--keep", "keep the node up, and run again for each expression that is typed")
    .addOption(
      new Option("--caddy <release>", "Caddy's release").choices([NEWEST_CADDY, "2.11.2"]).default(NEWEST_CADDY),
    )
    .parse()
    .opts();
}
