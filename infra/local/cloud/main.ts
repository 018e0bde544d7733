// The stand-in for AWS. Its one argument is the file that the stack wrote for it.
import { readFileSync } from "node:fs";
import http from "node:http";
import { messageOf } from "../../../shared/kube/errors.ts";
import { listen } from "../ports.ts";
import type { CloudConfig } from "./account.ts";
import { Cloud } from "./cloud.ts";
import { requestListener } from "./server.ts";

try {
  const config = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8")) as CloudConfig;
  const cloud = new Cloud(config);
  const listener = requestListener(cloud);
  for (const port of [config.route53Port, config.port]) {
    if (port) await listen(http.createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, listener), port);
  }
  cloud.buses.runSchedules(config.schedule);
} catch (error) {
  console.error(messageOf(error));
  process.exit(1);
}
