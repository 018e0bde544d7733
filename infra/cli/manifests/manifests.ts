import { distance } from "fastest-levenshtein";
import * as z from "zod";
import type { KubeObject, Resource } from "../../../shared/kube/objects.ts";
import { type Problem, titleOf } from "../../../shared/kube/problem.ts";
import { type Located, parseDocuments } from "./documents.ts";
import { type FieldPath, type Finding, formatPath } from "./finding.ts";
import { TWO_VERSIONS } from "./gateway-schemas.ts";
import { SCHEMAS } from "./schemas.ts";
import type { Source } from "./sources.ts";
import { isSubdomain } from "./syntax.ts";

/** The objects of the wanted kinds, as the API server would store them. One that it would refuse is a finding. */
export class Manifests {
  readonly findings: Finding[] = [];
  readonly #objects = new Map<string, Located<KubeObject>>();
  readonly #refused: string[] = [];
  readonly #wanted: Resource[];
  readonly #namespace: string;

  /** `namespace` is for the objects that name none. */
  constructor(sources: Source[], wanted: Resource[], namespace: string) {
    this.#wanted = wanted;
    this.#namespace = namespace;
    for (const source of sources) {
      const { documents, findings } = parseDocuments(source);
      for (const finding of findings) this.findings.push(finding);
      for (const document of documents) this.#add(document);
    }
  }

  list<T extends KubeObject>({ kind }: Resource<T>): T[] {
    return [...this.#objects.values()].map(({ value }) => value as T).filter((object) => object.kind === kind);
  }

  /** How many objects of a kind the API server would refuse. */
  countRefused({ kind }: Resource): number {
    return this.#refused.filter((refused) => refused === kind).length;
  }

  /** Turns a routing problem into a finding at the line of its field. */
  place({ object, reason, message, field }: Problem, severity: Finding["severity"]): Finding {
    // The reference to a cluster-wide object has a namespace too.
    const isNamespaced = this.#wanted.find(({ kind }) => kind === object.kind)?.namespaced ?? true;
    const title = titleOf(isNamespaced ? object : { kind: object.kind, name: object.name });
    const place = this.#objects.get(title)?.locate(field) ?? { file: "<options>", line: 1, column: 1 };
    return { ...place, severity, object: title, reason, message };
  }

  #add(document: Located): void {
    const { value } = document;
    if (Array.isArray(value)) this.#addItems(document, [], value);
    else if (!isRecord(value) || typeof value.kind !== "string") this.#addKindless(document);
    else this.#addKind({ ...document, value }, value.kind);
  }

  #addKind(document: Located<Record<string, unknown>>, kind: string): void {
    const { apiVersion, items } = document.value;
    // A kind that is mistyped must be reported, not passed over as some other kind.
    const letters = kind.normalize("NFKC").replace(/\W/g, "");
    const resource = this.#wanted.find((wanted) => wanted.kind.toLowerCase() === letters.toLowerCase());
    if (resource && !isOtherProject(apiVersion, resource)) this.#addObject(document, resource);
    else if (Array.isArray(items)) {
      const itemKind = letters.replace(/list$/i, "");
      this.#addItems(document, ["items"], items, itemKind ? { apiVersion, kind: itemKind } : {});
    }
  }

  /** The API server leaves `kind` out of the items of a typed list. */
  #addItems({ locate }: Located, at: FieldPath, items: unknown[], type: object = {}): void {
    for (const [index, item] of items.entries()) {
      const value = isRecord(item) ? { ...type, ...item } : item;
      if (item !== null) this.#add({ value, locate: (path = []) => locate([...at, index, ...path]) });
    }
  }

  /** A document that is clearly no object only gets a warning. It may be a values file, or a note from Helm. */
  #addKindless({ value, locate }: Located): void {
    const looksLikeObject = isRecord(value) && ("metadata" in value || "spec" in value);
    const message = looksLikeObject ? "The object has no kind" : "This is not a Kubernetes object, and was skipped";
    this.findings.push({ ...locate(), severity: looksLikeObject ? "error" : "warning", reason: "NoKind", message });
  }

  #addObject({ value, locate }: Located<Record<string, unknown>>, resource: Resource): void {
    const given = isRecord(value.metadata) ? value.metadata : {};
    const text = (field: unknown): string => (isRecord(field) || Array.isArray(field) ? "" : String(field ?? ""));
    const namespace = resource.namespaced ? text(given.namespace) || this.#namespace : undefined;
    const name = text(given.name) || (text(given.generateName) && `${given.generateName}xxxxx`);
    const title = titleOf({ kind: resource.kind, namespace, name: name || "(no name)" });
    const metadata = { ...given, name: given.name ?? (name || undefined) };
    const { object, faults } = admit({ ...value, metadata }, resource);
    for (const [path, message] of faults) {
      this.findings.push({ ...locate(path), severity: "error", object: title, reason: "Invalid", message });
    }
    if (!object) return void this.#refused.push(resource.kind);
    const earlier = this.#objects.get(title)?.locate();
    if (earlier) {
      const message = `Also defined at ${earlier.file}:${earlier.line}. Only this later one counts`;
      this.findings.push({ ...locate(), severity: "warning", object: title, reason: "Repeated", message });
    }
    this.#objects.set(title, { value: { ...object, metadata: { ...object.metadata, namespace } }, locate });
  }
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function groupOf(apiVersion: unknown): string {
  return (typeof apiVersion === "string" && apiVersion.split("/").slice(0, -1)[0]) || "";
}

/** Knative has a Service and an Ingress of its own, and Istio a Gateway. A group close to ours counts as a typo. */
function isOtherProject(apiVersion: unknown, resource: Resource): boolean {
  const group = groupOf(apiVersion);
  const ours = ["networking.k8s.io", groupOf(resource.apiVersion)];
  return group.includes(".") && isSubdomain(group) && ours.every((it) => !it || distance(group, it) > 4);
}

/** A kind that routing does not read may come in any version of its group, as `autoscaling/v1` still does. */
function isOtherVersion(apiVersion: unknown, { kind, apiVersion: usual }: Resource): boolean {
  if (!apiVersion || groupOf(apiVersion) !== groupOf(usual)) return false;
  return !SCHEMAS[kind] || (TWO_VERSIONS.includes(kind) && /\/v1(beta1)?$/.test(String(apiVersion)));
}

const anyObject = z.looseObject({ metadata: z.looseObject({ name: z.string() }) });

/** Validates an object and fills in its defaults, as the API server does. */
function admit(
  value: Record<string, unknown>,
  resource: Resource,
): { object?: KubeObject; faults: [FieldPath, string][] } {
  for (const field of isOtherVersion(value.apiVersion, resource)
    ? (["kind"] as const)
    : (["apiVersion", "kind"] as const)) {
    if (value[field] !== resource[field]) return { faults: [[[field], `${field}: must be "${resource[field]}"`]] };
  }
  const result = (SCHEMAS[resource.kind] ?? anyObject).safeParse(withoutNulls(value), { error: explainIssue });
  if (result.success) return { object: result.data as KubeObject, faults: [] };
  return {
    faults: result.error.issues.map((issue) => {
      const path = issue.path as FieldPath;
      const at = issue.code === "unrecognized_keys" ? [...path, ...issue.keys.slice(0, 1)] : path;
      const message = issue.code === "invalid_key" ? issue.issues[0]?.message : issue.message;
      return [at, `${formatPath(path) || "top level"}: ${message}`];
    }),
  };
}

const TYPES: Record<string, string> = {
  string: "text",
  array: "a list",
  number: "a whole number",
  int: "a whole number",
};

function explainIssue(issue: z.core.$ZodRawIssue): string | undefined {
  const choices = issue.code === "invalid_value" ? issue.values.join(", ") : undefined;
  if (issue.input === undefined) return choices ? `is required: one of ${choices}` : "is required";
  if (choices) return `must be one of ${choices}`;
  if (issue.code !== "invalid_type") return undefined;
  if (issue.expected === "string" && typeof issue.input !== "object") return "must be text: put the value in quotes";
  return `must be ${TYPES[issue.expected] ?? "a map"}`;
}

const TEXT_MAPS = new Set(["annotations", "labels", "matchLabels", "selector", "data"]);

/** Reads nulls as the API server does: as an absent field, an empty item in a list, or "" in a map of strings. */
function withoutNulls(value: unknown, field = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item ?? (field === "hosts" ? "" : {})));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null || TEXT_MAPS.has(field));
  return Object.fromEntries(entries.map(([key, item]) => [key, item === null ? "" : withoutNulls(item, key)]));
}
