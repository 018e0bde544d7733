// Runs the suite's program, and reads its output.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { tool } from "../support/programs.ts";

/** The chart makes it. */
export const GATEWAY_CLASS = "caddy";
export const OUTPUT = join(".forecaddie", "conformance");
const [LOG, REPORT] = [join(OUTPUT, "suite.log"), join(OUTPUT, "report.yaml")];

/** The line that Go prints when one of the suite's tests ends. A subtest's name has a further slash. */
const VERDICT = /--- (PASS|FAIL|SKIP): TestConformance\/(\w+) \((.+)\)/;

/** No feature is named, so the suite tests those in the GatewayClass's status. Its time limits are its defaults. */
function argumentsFor(tests: string): string[] {
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));
  return [
    // In this mode Go prints each verdict at once.
    "-test.v=test2json",
    `-test.run=^TestConformance$/(${tests})`,
    `--gateway-class=${GATEWAY_CLASS}`,
    "--conformance-profiles=GATEWAY-HTTP,GATEWAY-GRPC",
    "--cleanup-base-resources=false",
    `--report-output=${REPORT}`,
    "--organization=forecaddie",
    "--project=forecaddie",
    `--version=v${version}`,
    // The suite requires these two of a report.
    "--url=none",
    "--contact=none",
  ];
}

/** Runs the tests whose names match, or all, and prints the outcome. Tells whether they passed. */
export async function runSuite(kubeconfig: string, tests = ""): Promise<boolean> {
  rmSync(REPORT, { force: true });
  mkdirSync(OUTPUT, { recursive: true });
  const env = { KUBECONFIG: kubeconfig };
  const suite = spawn(tool("gateway-conformance"), argumentsFor(tests), { env, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(suite, "close");
  suite.stdout.pipe(createWriteStream(LOG));
  const names = { PASS: [], FAIL: [], SKIP: [] };
  for await (const line of createInterface(suite.stdout)) {
    const [, verdict, name, duration] = VERDICT.exec(line) ?? [];
    names[verdict]?.push(name);
    if (verdict && verdict !== "SKIP") console.error(`${verdict} ${name} (${duration})`);
  }
  const passed = (await closed)[0] === 0 && names.PASS.length > 0;
  // The suite writes its report before its parallel tests have run, and counts those as passed. It does the same for
  // tests that were not selected. So the report holds only if everything ran and nothing failed.
  if (passed && tests === "") console.log(readFileSync(REPORT, "utf8"));
  else rmSync(REPORT, { force: true });
  if (names.FAIL.length > 0) console.log(`Failed: ${names.FAIL.join(", ")}`);
  else if (!passed) console.log("The suite's setup failed, or no test was run.");
  console.log(`${names.PASS.length} passed, ${names.FAIL.length} failed. The suite's log is ${LOG}`);
  return passed;
}
