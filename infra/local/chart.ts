import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse, parseAllDocuments } from "yaml";
import { type KubeClient, pathOf } from "../../shared/kube/client.ts";
import { discover, type KindName, UnknownKindError } from "../../shared/kube/discovery.ts";
import { messageOf } from "../../shared/kube/errors.ts";
import { DEFAULT_NAMESPACE } from "../../shared/kube/names.ts";
import { type KubeObject, keyOf, type Resource } from "../../shared/kube/objects.ts";
import { retry } from "../../shared/runtime/retry.ts";
import { programPath } from "../tooling/programs.mjs";
import { readJson, writeJson } from "./files.ts";

export type Manifest = KubeObject & { apiVersion: string; kind: string; [field: string]: unknown };

const CHART = join("infra", "chart");

/** The names of the chart's `ports`. */
export function chartPorts(root: string): string[] {
  return Object.keys((parse(readFileSync(join(root, CHART, "values.yaml"), "utf8")) as { ports: object }).ports);
}

/** Whether these values, given as to `renderChart`, turn `gateway.enabled` on. */
export function enablesGateways(values: (string | object)[]): boolean {
  const layers = values.map((layer) =>
    typeof layer === "string" ? parse(readFileSync(layer, "utf8"), { version: "1.1", uniqueKeys: false }) : layer,
  ) as ({ gateway?: { enabled?: unknown } } | null)[];
  return layers.map((layer) => layer?.gateway?.enabled).findLast((enabled) => enabled !== undefined) === true;
}

/**
 * `helm template`, for the chart of the package in `root`. Each item of `values` is a file or the values themselves,
 * and later ones win.
 */
export async function renderChart(root: string, dir: string, values: (string | object)[]): Promise<Manifest[]> {
  const files = values.map((layer, index) => {
    if (typeof layer === "string") return layer;
    const file = join(dir, `values-${index}.json`);
    writeJson(file, layer);
    return file;
  });
  const args = ["template", "forecaddie", join(root, CHART), "--namespace", DEFAULT_NAMESPACE, "--include-crds"];
  args.push(...files.flatMap((file) => ["--values", file]));
  const { stdout } = await promisify(execFile)(programPath("helm"), args).catch((error: { stderr?: string }) => {
    throw new Error(`Helm refuses the chart's values: ${error.stderr?.trim() || messageOf(error)}`);
  });
  return parseAllDocuments(stdout, { version: "1.1" })
    .map((document) => document.toJS() as Manifest | null)
    .filter((manifest) => manifest !== null);
}

/**
 * Applies the manifests that are missing, or have changed since the last call. Edits that a user made by hand therefore
 * survive when a stack resumes.
 */
export async function install(kube: KubeClient, manifests: Manifest[], recordFile: string): Promise<void> {
  const applied = readJson<{ digests: Record<string, string> }>(recordFile)?.digests ?? {};
  for (const manifest of manifests) {
    const resource = await resourceOf(kube, manifest);
    const key = `${manifest.kind} ${keyOf(manifest.metadata)}`;
    const digest = hash("sha256", JSON.stringify(manifest));
    if (applied[key] === digest && (await kube.get(resource, manifest.metadata))) continue;
    await kube.call({
      method: "PATCH",
      path: pathOf(resource, { namespace: DEFAULT_NAMESPACE, ...manifest.metadata }),
      query: { fieldManager: "helm", force: "true" },
      headers: { "content-type": "application/apply-patch+yaml" },
      body: manifest,
    });
    applied[key] = digest;
  }
  writeJson(recordFile, { version: 1, digests: applied });
}

/** Waits a little for a kind whose CRD has only just been created. */
export function resourceOf<T extends KubeObject>(kube: KubeClient, name: KindName): Promise<Resource<T>> {
  const when = (error: unknown): boolean => error instanceof UnknownKindError;
  return retry(() => discover<T>(kube, name), { retries: 8, firstPauseMs: 25, longestPauseMs: 2000, when });
}
