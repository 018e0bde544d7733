import { AwsError } from "./protocol.ts";

const WAIT_MS = 30_000;

/** Calls the stand-in's controls: see `Control`. */
export async function callControl(endpoint: string, method: string, args: unknown[] = []): Promise<unknown> {
  return ((await post(`${endpoint}/_local/${method}`, {}, args)) as { value: unknown }).value;
}

/** Calls an operation of a JSON service, as the administrator. */
export function callAws(endpoint: string, target: string, input: object): Promise<unknown> {
  return post(endpoint, { "x-amz-target": target }, input);
}

async function post(url: string, headers: Record<string, string>, input: unknown): Promise<unknown> {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(input),
    signal: AbortSignal.timeout(WAIT_MS),
  });
  const answer = (await response.json()) as { __type: string; message: string };
  if (!response.ok) throw new AwsError(answer.__type, answer.message, response.status);
  return answer;
}
