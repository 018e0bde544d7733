import { CloudWatchLogsClient } from "@aws-sdk/client-cloudwatch-logs";
import { expect, test } from "vitest";
import { pastTime } from "../../../../infra/cli/arguments.ts";
import { parseLogLine } from "../../../../infra/cli/control-plane/log-line.ts";
import { LogReader } from "../../../../infra/cli/control-plane/log-reader.ts";
import { clientConfigFor } from "../../../support/programs.ts";

test.each([
  ["START RequestId: 1 Version: $LATEST\n", undefined],
  ["REPORT RequestId: 1\tDuration: 3 ms\tMax Memory Used: 90 MB\t\n", undefined],
  ["REPORT RequestId: 1\tDuration: 30000 ms\tStatus: timeout\n", "ERROR"],
  ["RequestId: 1 Error: Runtime exited with error: signal: killed\n", "ERROR"],
  ['{"_aws":{"Timestamp":1},"ResyncSucceeded":1}', undefined],
  ['2031-01-05T09:00:00.000Z\t1\tERROR\tInvoke Error \t{"errorType":"Error"}\n', undefined],
  ["2031-01-05T09:00:00.000Z\t1\tWARN\ta library's warning\n", "WARN"],
  ['{"level":"WARN","message":"Task timed out"}\n', "WARN"],
])("the level of %j is %s", (text, level) => {
  expect(parseLogLine(text)?.level).toBe(level);
});

test("a reader follows pages, and finds a line that arrives after later ones, once", async () => {
  const events = [1, 2, 3].map((n) => ({ eventId: `${n}`, timestamp: n * 20_000, message: `line ${n}` }));
  const client = new CloudWatchLogsClient(clientConfigFor("http://127.0.0.1:1"));
  client.send = async ({ input: { startTime, nextToken = "0" } }) => {
    const found = events.filter(({ timestamp }) => timestamp >= startTime).sort((a, b) => a.timestamp - b.timestamp);
    const end = Number(nextToken) + 2;
    return { events: found.slice(end - 2, end), nextToken: end < found.length ? String(end) : undefined };
  };
  const reader = new LogReader(client, "resync", "stack-resync", { since: 0 });
  const read = () => Array.fromAsync(reader.read(), ({ message }) => message);
  expect(await read()).toEqual(["line 1", "line 2", "line 3"]);
  events.push({ eventId: "late", timestamp: 35_000, message: "late" });
  expect(await read()).toEqual(["late"]);
  expect(await read()).toEqual([]);
});

test("a time is an age, or a date in UTC unless it has an offset", () => {
  expect(Math.round((Date.now() - pastTime(" 1H 30m ")) / 60_000)).toBe(90);
  for (const text of ["2031-01-05 09:00", "2031-01-05t09:00:00.000z", "2031-01-05T10:00+01:00"])
    expect(pastTime(text)).toBe(Date.UTC(2031, 0, 5, 9));
  for (const text of ["", "5", "-5m", "yesterday", "2031-02-31", "2031-01-05T25:00"])
    expect(() => pastTime(text), text).toThrow("It must be an age");
});
