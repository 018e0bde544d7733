import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { backoffMs, pause } from "../runtime/backoff.ts";
import { retry } from "../runtime/retry.ts";
import { ignoreStatus, KubeError } from "./errors.ts";
import type { KubeObject, ObjectKey, Resource } from "./objects.ts";
import { type Endpoint, type KubeRequest, send } from "./transport.ts";

export interface Scope {
  /** Absent means every namespace. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Leaves out everything but `metadata`. */
  metadataOnly?: boolean;
  /** Objects in each page of a listing. Smaller pages take less memory, and more requests. */
  pageSize?: number;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

type Call = Omit<KubeRequest, "silenceMs" | "signal">;

const PAGE_SIZE = 500;
const REQUEST_SILENCE_MS = 10_000;

/** A JSON client for one API server. It keeps unknown fields, reuses connections and retries transient errors. */
export class KubeClient {
  readonly endpoint: Endpoint;
  readonly signal: AbortSignal | undefined;

  /** Every request ends once `signal` aborts. */
  constructor(endpoint: Endpoint, signal?: AbortSignal) {
    this.endpoint = endpoint;
    this.signal = signal;
  }

  /** The same client, which also gives up when `signal` aborts. */
  until(signal: AbortSignal): KubeClient {
    return new KubeClient(this.endpoint, this.signal ? AbortSignal.any([this.signal, signal]) : signal);
  }

  async get<T extends KubeObject>(
    resource: Resource<T>,
    key: ObjectKey,
    scope: Pick<Scope, "metadataOnly"> = {},
  ): Promise<T | undefined> {
    const headers = acceptHeader(scope, "PartialObjectMetadata");
    return this.call<T>({ method: "GET", path: pathOf(resource, key), headers }).catch(ignoreStatus(404));
  }

  /** The pages of one consistent listing. If a page fails this throws, so that nobody acts on half a list. */
  async *pages<T extends KubeObject>(resource: Resource<T>, scope: Scope = {}): AsyncGenerator<Page<T>> {
    const { labelSelector, fieldSelector } = scope;
    let next: string | undefined;
    do {
      const page = await this.call<{ items: T[] | null; metadata: { resourceVersion: string; continue?: string } }>({
        method: "GET",
        path: pathOf(resource, scope),
        query: { labelSelector, fieldSelector, limit: String(scope.pageSize ?? PAGE_SIZE), continue: next },
        headers: acceptHeader(scope, "PartialObjectMetadataList"),
      });
      yield { items: page.items ?? [], resourceVersion: page.metadata.resourceVersion };
      next = page.metadata.continue;
    } while (next);
  }

  async list<T extends KubeObject>(resource: Resource<T>, scope: Scope = {}): Promise<T[]> {
    return (await Array.fromAsync(this.pages(resource, scope))).flatMap((page) => page.items);
  }

  /** Lists the given namespaces, or the whole cluster if there are none. It also takes `namespaceScopes(...)`. */
  async listIn<T extends KubeObject>(
    resource: Resource<T>,
    namespaces: Scope["namespace"][],
    scope: Scope = {},
  ): Promise<T[]> {
    if (namespaces.length === 0) return this.list(resource, scope);
    return (await Promise.all(namespaces.map((namespace) => this.list(resource, { ...scope, namespace })))).flat();
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    const path = pathOf(resource, { namespace: object.metadata.namespace });
    return this.call({ method: "POST", path, body: withKind(resource, object) });
  }

  /** Fails with 409 unless `metadata.resourceVersion` is still the current one. */
  replace<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    return this.call({ method: "PUT", path: pathOf(resource, object.metadata), body: withKind(resource, object) });
  }

  /** A JSON merge patch. A `metadata.resourceVersion` in it is a precondition. */
  patch<T extends KubeObject>(
    resource: Resource<T>,
    key: ObjectKey,
    patch: object,
    { subresource, fieldManager }: { subresource?: "status"; fieldManager?: string } = {},
  ): Promise<T> {
    const path = pathOf(resource, key) + (subresource ? `/${subresource}` : "");
    const headers = { "content-type": "application/merge-patch+json" };
    return this.call({ method: "PATCH", path, query: { fieldManager }, headers, body: patch });
  }

  /** An object that is already gone counts as deleted. Fails with 409 if one of the `preconditions` no longer holds. */
  async delete(resource: Resource, key: ObjectKey, preconditions?: { resourceVersion?: string }): Promise<void> {
    const body = preconditions && { preconditions };
    await this.call({ method: "DELETE", path: pathOf(resource, key), body }).catch(ignoreStatus(404));
  }

  /** Any JSON request. A write may be retried although it was applied, so every write should carry a precondition. */
  call<T>(call: Call): Promise<T> {
    const headers = { ...call.headers, "accept-encoding": "gzip" };
    const request = { ...call, headers, silenceMs: REQUEST_SILENCE_MS, signal: this.signal };
    // `retry` does not get the signal: it would replace an error that names the request with the signal's bare reason.
    // So `when` does the pausing, which the signal can then cut short.
    return retry(async () => (await readJson(await send(this.endpoint, request))) as T, {
      retries: 3,
      firstPauseMs: 0,
      longestPauseMs: 0,
      when: async (error, attempt) => {
        if (this.signal?.aborted || !isTransient(error, attempt)) return false;
        const askedMs = error instanceof KubeError ? error.retryAfterMs : undefined;
        await pause(askedMs ?? backoffMs(attempt, 100, 1000), this.signal);
        return true;
      },
    });
  }
}

/** The namespaces to list or watch. An empty `watched` means the whole cluster, which gives `[undefined]`. */
export function namespaceScopes(watched: string[], ...also: string[]): Scope["namespace"][] {
  return watched.length > 0 ? [...new Set([...watched, ...also])] : [undefined];
}

export function apiPathOf(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

export function pathOf({ apiVersion, plural, namespaced }: Resource, key: Partial<ObjectKey>): string {
  const namespace = namespaced && key.namespace ? `/namespaces/${encodeURIComponent(key.namespace)}` : "";
  return `${apiPathOf(apiVersion)}${namespace}/${plural}${key.name ? `/${encodeURIComponent(key.name)}` : ""}`;
}

export function acceptHeader(scope: Scope, as: string): Record<string, string> {
  return scope.metadataOnly ? { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` } : {};
}

function withKind({ apiVersion, kind }: Resource, object: KubeObject): KubeObject {
  return { apiVersion, kind, ...object };
}

async function readJson(response: IncomingMessage): Promise<unknown> {
  const body = await buffer(response);
  const plain = response.headers["content-encoding"] === "gzip" ? await promisify(gunzip)(body) : body;
  return JSON.parse(plain.toString());
}

/** A 401 is retried once, because the credential may have expired and the retry fetches a new one. */
function isTransient(error: unknown, attempt: number): boolean {
  if (!(error instanceof KubeError)) return true;
  return error.status === 429 || error.status >= 500 || (error.status === 401 && attempt === 0);
}
