import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test as base, expect } from "vitest";
import { bundlePath } from "../../infra/local/files.ts";
import { probe } from "../support/probe.ts";
import { startProgram, temporaryDirectory } from "../support/programs.ts";
import { launchChromium } from "./browser.ts";
import { startSampleFleet } from "./sample-fleet.ts";
import "../support/matchers.ts";

/** Runs the built `forecaddie dashboard`, and reads its address. */
export async function startDashboard(args: string[], more = {}) {
  const dir = temporaryDirectory();
  const printed = () => /http:\S+/.exec(readFileSync(join(dir, "dashboard.log"), "utf8"))?.[0];
  const env = { HOME: dir, AWS_EC2_METADATA_DISABLED: "true", ...more };
  const command = [process.execPath, bundlePath("cli"), "dashboard", ...args];
  const program = await startProgram("dashboard", command, async () => expect(printed()).toBeDefined(), { dir, env });
  const { href: url, origin, hash } = new URL(printed());
  return { url, origin, token: hash.replace("#token=", ""), stop: () => program.stop("SIGKILL") };
}

/** The text of an element as it is now, on one line. */
export function textOf(locator) {
  return probe(async () => (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ").trim());
}

const forWorker = (fixture) => [fixture, { scope: "worker" }];

/** All tests share one fleet, and each takes back what would disturb the next. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  stack: forWorker(async ({}, use) => {
    const stack = await startSampleFleet();
    await use(stack);
    await stack.stop();
  }),
  dashboard: forWorker(async ({ stack }, use) => {
    const dashboard = await startDashboard([], { AWS_ENDPOINT_URL: stack.awsEndpoint });
    await use(dashboard);
    await dashboard.stop();
  }),
  // biome-ignore lint/correctness/noEmptyPattern: as above.
  browser: forWorker(async ({}, use) => {
    const browser = await launchChromium();
    await use(browser);
    await browser.close();
  }),
  /** A page in a new profile. It fails the test if it throws, breaks its policy, or asks another machine or port. */
  blank: async ({ browser, dashboard }, use) => {
    const context = await browser.newContext({ baseURL: dashboard.origin, viewport: { width: 1280, height: 800 } });
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(page.url()).origin && !request.isNavigationRequest()) {
        faults.push(`It loaded ${request.url()}`);
      }
    });
    await use(page);
    await context.close();
    expect(faults).toEqual([]);
  },
  /** Such a page, once it has the token. */
  page: async ({ blank, dashboard }, use) => {
    await blank.goto(`/none#token=${dashboard.token}`);
    await use(blank);
  },
});
