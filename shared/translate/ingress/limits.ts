/** What one Ingress may hold. These keep it from filling the published config, which everyone shares. */
export const LIMITS = {
  /** Rule hosts and aliases. */
  hosts: 1000,
  /** Paths, summed over all hosts and aliases. */
  paths: 2000,
  /** The total length of all hosts and paths. */
  routeCharacters: 131_072,
  pathCharacters: 1024,
  pathSegments: 64,
  /** The total length of the values of the annotations that we read. */
  annotationCharacters: 65_536,
  /** For a whole namespace: the rules that answer 503 in place of its refused Ingresses' guarded paths. */
  closedPaths: 5000,
  /** For a host: the wildcard and hostless paths of other namespaces that it falls through to. */
  foreignPaths: 100,
  /** The same, of any namespace, for a host that is held although it has no Ingress. */
  vacantHostPaths: 20,
} as const;

/** What one snippet of nginx's configuration may hold. */
export const SNIPPET_LIMITS = {
  characters: 32_768,
  directives: 1000,
  /** Blocks inside blocks. */
  depth: 4,
  locations: 64,
  /** The `if`, `return` and `rewrite` directives of one block. Each request may be tried against them all. */
  steps: 32,
  /** Header edits, counted again for each of those steps that inherits them. */
  headers: 512,
  /** The ranges that `allow` and `deny` come to, once those that overlap are taken apart. */
  ranges: 2000,
} as const;
