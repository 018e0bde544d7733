import { type AttributeValue, DynamoDBClient, GetItemCommand, paginateQuery } from "@aws-sdk/client-dynamodb";
import { requiredVariable } from "../lambda/environment.ts";
import { decodeIndex, type NameIndex } from "./name-index.ts";

export interface Table {
  client: DynamoDBClient;
  name: string;
}

export interface StoredIndex {
  index: NameIndex;
  /** Differs after every write. */
  revision?: string;
  /** Zero unless an invocation took the index and has not given it back. */
  leasedUntil: number;
}

/** A cluster's index is under its name, which can never be this. */
export const FEDERATION_KEY = "#federation";
const PARTITION = { S: "dns" };

let client: DynamoDBClient | undefined;

export function stackTable(): Table {
  client ??= new DynamoDBClient({ maxAttempts: 5 });
  return { client, name: requiredVariable("FORECADDIE_TABLE") };
}

/** The ids of the stack's hosted zones. */
export function stackZoneIds(): string[] {
  return [...new Set(process.env.FORECADDIE_DNS_ZONES?.replaceAll("/hostedzone/", "").split(/[\s,]+/))].filter(Boolean);
}

export function itemKey(key: string): Record<string, AttributeValue> {
  return { pk: PARTITION, sk: { S: key } };
}

export async function loadIndex(table: Table, key: string, abortSignal?: AbortSignal): Promise<StoredIndex> {
  const command = new GetItemCommand({ TableName: table.name, Key: itemKey(key), ConsistentRead: true });
  const { Item } = await table.client.send(command, { abortSignal });
  return {
    index: decodeIndex(Item?.index?.B),
    revision: Item?.revision?.S,
    leasedUntil: Number(Item?.leasedUntil?.N ?? 0),
  };
}

/** Every cluster's index and federation's, by key. */
export async function loadIndexes(table: Table, abortSignal: AbortSignal): Promise<Map<string, NameIndex>> {
  const query = {
    TableName: table.name,
    KeyConditionExpression: "pk = :pk",
    ExpressionAttributeValues: { ":pk": PARTITION },
    ConsistentRead: true,
  };
  const pages = await Array.fromAsync(paginateQuery({ client: table.client }, query, { abortSignal }));
  return new Map(pages.flatMap(({ Items = [] }) => Items).map(({ sk, index }) => [sk?.S ?? "", decodeIndex(index?.B)]));
}
