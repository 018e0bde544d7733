import type { Server } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK, listen } from "../ports.ts";
import { arn } from "./account.ts";
import { type Authorize, isRecord, type Reply } from "./protocol.ts";

type Dynalite = (options: { path: string; createTableMs: number }) => Server;

/** DynamoDB, by dynalite, which is loaded on the first call. */
export function dynamoDb(
  tables: Record<string, unknown>[],
  path: string,
): (action: string, input: unknown, authorize: Authorize) => Promise<Reply> {
  let started: Promise<string> | undefined;
  return async (action, input, authorize) => {
    for (const table of tablesIn(input)) authorize(`dynamodb:${action}`, arn("dynamodb", `table/${table}`));
    started ??= start(tables, path);
    return call(await started, action, input);
  };
}

function tablesIn(input: unknown): string[] {
  if (!isRecord(input)) return ["*"];
  return isRecord(input.RequestItems) ? Object.keys(input.RequestItems) : [String(input.TableName ?? "*")];
}

async function start(tables: Record<string, unknown>[], path: string): Promise<string> {
  const server = (createRequire(import.meta.url)("dynalite") as Dynalite)({ path, createTableMs: 0 });
  server.keepAliveTimeout = 0;
  await listen(server, 0);
  const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  for (const table of tables) {
    const { status, body } = await call(url, "CreateTable", table);
    if (status !== 200 && !body.includes("ResourceInUseException")) throw new Error(`CreateTable failed: ${body}`);
    while (status === 200 && (await call(url, "DescribeTable", table)).body.includes("CREATING")) await sleep(5);
  }
  return url;
}

async function call(url: string, action: string, input: unknown): Promise<Reply> {
  const headers = { "content-type": "application/x-amz-json-1.0" };
  const response = await fetch(url, {
    method: "POST",
    headers: {
      ...headers,
      "x-amz-target": `DynamoDB_20120810.${action}`,
      // dynalite wants these present, and does not check them.
      "x-amz-date": "20000101T000000Z",
      authorization: "AWS4-HMAC-SHA256 Credential=local, SignedHeaders=host, Signature=0",
    },
    body: JSON.stringify(input),
  });
  return { status: response.status, headers, body: await response.text() };
}
