import { backoffMs, pause } from "../runtime/backoff.ts";
import { acceptHeader, type KubeClient, pathOf, type Scope } from "./client.ts";
import { hasStatus, KubeError } from "./errors.ts";
import { Known } from "./known.ts";
import { type KubeObject, keyOf, parseKey, type Resource } from "./objects.ts";
import { send } from "./transport.ts";

export type WatchEvent<T> =
  /** An object was added or modified. A relist repeats only those whose version differs. */
  | { type: "changed"; object: T }
  /** If the object was deleted while the watch was down, it has only its key and its last known resourceVersion. */
  | { type: "deleted"; object: KubeObject }
  /** A listing is complete: the events so far cover every object that exists. */
  | { type: "synced" }
  /** A request failed. The watch starts again by itself after a pause. */
  | { type: "failed"; error: unknown };

/** The server is asked to end each watch after this long, so a longer silence means a dead connection. */
const WATCH_SECONDS = 30;
const SILENCE_MS = 40_000;
/** A watch that ends sooner counts as failed, so that reconnecting backs off. */
const SHORTEST_WATCH_MS = 1000;

/** Lists, then watches, until the client's signal aborts. It never throws. */
export async function* watch<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  scope: Scope = {},
  known = new Known(),
): AsyncGenerator<WatchEvent<T>> {
  let failures = 0;
  while (!client.signal?.aborted) {
    // Every failure leads to a relist, not only a 410. A server that was restored from a backup accepts a
    // resourceVersion that it has not reached yet, and then sends nothing.
    try {
      let cursor = yield* relist(client, resource, scope, known);
      for (;;) {
        cursor = yield* follow(changes(client, resource, scope, cursor), cursor, known);
        failures = 0;
      }
    } catch (error) {
      if (client.signal?.aborted) return;
      if (!hasStatus(error, 410)) yield { type: "failed", error };
      await pause(backoffMs(failures++, 250, 5000), client.signal);
    }
  }
}

/**
 * Yields objects as they are added or modified, until the client's signal aborts. It lists nothing, so it leaves out
 * those that exist at the start, and those that change while it is down. It never throws.
 */
export async function* watchChanges<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  scope: Scope,
): AsyncGenerator<T> {
  for (let failures = 0; !client.signal?.aborted; await pause(backoffMs(failures++, 250, 5000), client.signal)) {
    try {
      // The first page of a listing tells the current resourceVersion.
      let cursor: string = (await client.pages(resource, { ...scope, metadataOnly: true }).next()).value
        .resourceVersion;
      for (let started = 0; Date.now() - started >= SHORTEST_WATCH_MS; failures = 0) {
        started = Date.now();
        for await (const { type, object } of changes(client, resource, scope, cursor)) {
          cursor = object.metadata.resourceVersion ?? cursor;
          if (type === "ADDED" || type === "MODIFIED") yield object;
        }
      }
    } catch {
      // It starts again after a pause.
    }
  }
}

/** Passes on the events of one connection, and returns the resourceVersion from which the next one resumes. */
async function* follow<T extends KubeObject>(
  stream: AsyncIterable<{ type: string; object: T }>,
  from: string,
  known: Known,
): AsyncGenerator<WatchEvent<T>, string> {
  const started = Date.now();
  let cursor = from;
  for await (const { type, object } of stream) {
    cursor = object.metadata.resourceVersion ?? cursor;
    if (type !== "BOOKMARK") yield type === "DELETED" ? forget(known, object) : remember(known, object);
  }
  if (Date.now() - started < SHORTEST_WATCH_MS) throw new Error("The API server ended the watch at once");
  return cursor;
}

async function* relist<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  scope: Scope,
  known: Known,
): AsyncGenerator<WatchEvent<T>, string> {
  const missing = new Set(known.keys());
  let resourceVersion = "";
  for await (const page of client.pages(resource, scope)) {
    resourceVersion = page.resourceVersion;
    for (const object of page.items) {
      missing.delete(keyOf(object.metadata));
      if (!known.isCurrent(object.metadata)) yield remember(known, object);
    }
  }
  for (const key of missing) {
    const { namespace, name } = parseKey(key);
    yield forget(known, { metadata: { namespace, name, resourceVersion: known.resourceVersionOf(key) } });
  }
  yield { type: "synced" };
  return resourceVersion;
}

function remember<T extends KubeObject>(known: Known, object: T): WatchEvent<T> {
  known.remember(object.metadata);
  return { type: "changed", object };
}

function forget(known: Known, object: KubeObject): WatchEvent<never> {
  known.forget(keyOf(object.metadata));
  return { type: "deleted", object };
}

async function* changes<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  scope: Scope,
  resourceVersion: string,
): AsyncGenerator<{ type: string; object: T }> {
  const { labelSelector, fieldSelector } = scope;
  const query = { watch: "true", allowWatchBookmarks: "true", timeoutSeconds: String(WATCH_SECONDS) };
  const response = await send(client.endpoint, {
    method: "GET",
    path: pathOf(resource, scope),
    query: { ...query, resourceVersion, labelSelector, fieldSelector },
    headers: acceptHeader(scope, "PartialObjectMetadata"),
    silenceMs: SILENCE_MS,
    signal: client.signal,
  });
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const event = JSON.parse(line) as { type: string; object: T & { code: number; message: string } };
      if (event.type === "ERROR") throw new KubeError(event.object.message, event.object.code);
      yield event;
    }
  }
}
