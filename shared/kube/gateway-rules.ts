// The rules of HTTPRoutes and GRPCRoutes. Words such as a filter's `type` are plain strings, since later CRDs add some.

export interface NamedValue {
  name: string;
  value: string;
}

/** For a header or a query parameter. */
export interface NamedMatch extends NamedValue {
  type?: string;
}

export interface HttpMatch {
  path?: { type?: string; value?: string };
  method?: string;
  headers?: NamedMatch[];
  queryParams?: NamedMatch[];
}

export interface GrpcMatch {
  method?: { type?: string; service?: string; method?: string };
  headers?: NamedMatch[];
}

export interface HeaderModifier {
  set?: NamedValue[];
  add?: NamedValue[];
  remove?: string[];
}

export interface PathModifier {
  type: string;
  replaceFullPath?: string;
  replacePrefixMatch?: string;
}

export interface RouteFilter {
  type: string;
  requestHeaderModifier?: HeaderModifier;
  responseHeaderModifier?: HeaderModifier;
  requestRedirect?: { scheme?: string; hostname?: string; port?: number; path?: PathModifier; statusCode?: number };
  urlRewrite?: { hostname?: string; path?: PathModifier };
  cors?: {
    allowOrigins?: string[];
    allowMethods?: string[];
    allowHeaders?: string[];
    exposeHeaders?: string[];
    allowCredentials?: boolean;
    maxAge?: number;
  };
  requestMirror?: object;
  extensionRef?: { group: string; kind: string; name: string };
}

export interface BackendRef {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
  port?: number;
  weight?: number;
  filters?: RouteFilter[];
}

interface RuleOf<Match> {
  name?: string;
  matches?: Match[];
  filters?: RouteFilter[];
  backendRefs?: BackendRef[];
  /** Only in the experimental channel, as is `retry`. */
  sessionPersistence?: object;
}

export type GrpcRule = RuleOf<GrpcMatch>;

export interface HttpRule extends RuleOf<HttpMatch> {
  timeouts?: { request?: string; backendRequest?: string };
  retry?: object;
}
