// What can happen to a request between its match and its backend. A route has at most one filter of each type.
import type { AnswerRule, Condition } from "./answers.ts";
import type { Backend } from "./backend.ts";
import type { HeaderEdit, HeaderVariant, ResponseHeaderEdit } from "./headers.ts";
import type { Template } from "./template.ts";

/** The settings of each type of filter that limits who gets in. */
interface Guards {
  /** The first rule that applies answers the request, before the redirect to HTTPS and any guard but the certificate. */
  answers: { rules: AnswerRule[] };
  clientCertificate: {
    secret: LocalName;
    optional: boolean;
    depth?: number;
    subjectPattern?: string;
    errorPage?: Template;
    passToBackend?: boolean;
  };
  /** What each client address may do on one Caddy pod, over all the routes of the source object. 0 is no limit. */
  rateLimit: {
    perSecond: number;
    perMinute: number;
    /** A client may be ahead of a rate by this many times that rate. */
    burstFactor: number;
    /** Requests that are open at once. */
    concurrent: number;
    exempt: string[];
  };
  /** With `orAuthenticated`, a client needs either an allowed address or to pass the route's `authentication`. */
  addresses: { deny?: string[]; allow?: string[]; orAuthenticated?: boolean };
  /** A client must pass the password check and then the service's, where each is given. */
  authentication: {
    password?: { secret: LocalName; format: "auth-file" | "auth-map"; realm: string };
    service?: AuthService;
    /** Where the service is in the cluster. `plainHttp` is set if `backend` was found through one of our routes. */
    location?: { inCluster: boolean; backend?: Backend; plainHttp?: boolean };
  };
}

const GUARDS: Record<keyof Guards, true> = {
  answers: true,
  clientCertificate: true,
  rateLimit: true,
  addresses: true,
  authentication: true,
};

/** The settings of every type of filter. */
interface Settings extends Guards {
  /** Believes the forwarding headers of these peers. */
  trustProxies: { ranges: string[] };
  skipLog: unknown;
  /** Edits every answer: the backend's, and our own redirects and refusals. */
  responseHeaders: { edits: ResponseHeaderEdit[]; variants?: HeaderVariant[] };
  httpsRedirect: unknown;
  /** Drops the client's copies of headers that a backend trusts. */
  reserveHeaders: { names: string[] };
  /** Edits the request itself, so that authentication and later filters see the change too. */
  requestHeaders: { edits: HeaderEdit[] };
  cors: {
    /** Absent if every origin is allowed. */
    origins?: string[];
    methods: string;
    headers: string;
    exposeHeaders?: string;
    credentials: boolean;
    maxAge: number;
  };
  bodyLimit: { bytes: number };
  redirect: { status: number; location: Template };
  /** Requests with an equal key go to the same pod. */
  hashAffinity: { key: Template };
  /** With an `origin`, the client is redirected to the new URI there. */
  rewrite: Uri & { origin?: Template };
  /** The first rule that applies changes the URI. A `group` in it is one of the last pattern in `when`. */
  rewriteRules: { rules: (Uri & { when: Condition[] })[] };
  stripPrefix: { prefix: string };
  /** Overrides the backends' weights. The first rule that matches picks a backend, by its index. */
  backendChoice: {
    rules: { when: ValueMatch; backend: number }[];
    /** With `cookieAffinity`, a client stays with the backend that the weights first gave it. */
    sticky: boolean;
  };
  /** Keeps a client on one pod. The cookie's `path` is the route's by default. */
  cookieAffinity: {
    name: string;
    path?: string;
    domain?: string;
    sameSite?: string;
    secure?: boolean;
    maxAge?: number;
  };
  /** How to connect to the backend. */
  transport: {
    /** Plain HTTP by default. `auto` follows the request's scheme. */
    protocol?: "https" | "grpc" | "grpcs" | "auto";
    /** Offers HTTP/2 to an HTTPS backend. */
    http2?: boolean;
    tls?: { verify: boolean; depth?: number; secret?: LocalName; serverName?: Template };
    connectSeconds?: number;
    readSeconds?: number;
    sendSeconds?: number;
  };
  /**
   * `edits` change only the request that the backend gets, `Host` included. Their values read the request as it was before
   * any of them. `hide` drops headers from the backend's answer, and leaves ours of the same name. With
   * `includesInstallation`, `edits` start with the installation's own.
   */
  backendHeaders: { edits: HeaderEdit[]; hide?: string[]; includesInstallation?: boolean };
  editResponse: { location?: Replacement; cookieDomain?: Replacement; cookiePath?: Replacement };
  /** `backend` answers when the route's own has no pods, and renders the errors in `statuses`. */
  errorBackend: { backend?: Backend; statuses?: number[]; keepBackendErrors?: boolean };
  /** How a pod is picked. A route has this filter, and the next two, only where it departs from the options. */
  balancing: { method: "random" | "leastConnections" };
  compression: { enabled: boolean };
  /** Without `trustIncoming`, each request starts a new trace. */
  tracing: { enabled: boolean; trustIncoming?: boolean; spanName?: Template };
}

export type FilterType = keyof Settings;
export type Filter<Type extends FilterType = FilterType> = { [T in Type]: { type: T } & Settings[T] }[Type];

/** An object's name. With no namespace, it is in that of the route's source. */
export interface LocalName {
  namespace?: string;
  name: string;
}

/** A part that is absent stays as the request has it. The path is decoded. */
export interface Uri {
  path?: Template;
  query?: Template;
}

/** A service that is asked about each request before the backend is. */
export interface AuthService {
  /** An absent scheme or host stands for the request's. */
  url: Uri & { scheme?: "http" | "https"; host?: string; port?: number };
  /** Holds the authority that the service's certificate is checked against. */
  caSecret?: LocalName;
  method: string;
  signIn?: Template;
  responseHeaders: string[];
  requestRedirect?: Template;
  /** Changes only the request that the service gets, after the headers that describe the original request are set. */
  headers?: HeaderEdit[];
  /** The first of these that applies stands for the service's answer, and the service is not asked. */
  shortcuts?: { when: Condition[]; status: number }[];
}

/** A condition on a header or a cookie. A pattern is an RE2 expression. */
export type ValueMatch =
  { in: "header" | "cookie"; name: string; equals: string } | { in: "header"; name: string; pattern: string };

/**
 * `from` is text at the start of a value, and `to` replaces that text. If a `pattern`, which is an RE2 expression, is
 * found in the value, `to` replaces the whole value, and its captures are the pattern's.
 */
export type Replacement = { from: Template; to: Template } | { pattern: string; to: Template };

export function filterOf<Type extends FilterType>(filters: readonly Filter[], type: Type): Filter<Type> | undefined {
  for (const filter of filters) if (filter.type === type) return filter as Filter<Type>;
  return undefined;
}

/** Whether the filter limits who gets in. */
export function isGuard({ type }: Filter): boolean {
  return type in GUARDS;
}

const texts = new WeakMap<object, string>();

/** For comparing filters or their parts. Most are the same objects from build to build, so the text is remembered. */
export function jsonOf(value: object | undefined): string {
  if (!value) return "";
  const text = texts.get(value) ?? JSON.stringify(value);
  if (!texts.has(value)) texts.set(value, text);
  return text;
}
