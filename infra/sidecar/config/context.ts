import { hash } from "node:crypto";
import { join } from "node:path";
import { OPTIONS_NAME } from "../../../shared/kube/names.ts";
import { configMaps, type ObjectKey } from "../../../shared/kube/objects.ts";
import { type ObjectReference, type Problem, referenceTo } from "../../../shared/kube/problem.ts";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import type { Layout } from "../flags.ts";
import { type SecretSource, secretProblem } from "../secrets/secret.ts";

export const FILES_DIRECTORY = "files";

/** Passed through the assembly of one config. It supplies Secrets, and collects the problems and files that result. */
export class AssemblyContext {
  readonly layout: Layout;
  readonly secret: SecretSource;
  readonly problems: Problem[] = [];
  /** Content by path, for the settings that Caddy reads only from a file. */
  readonly files = new Map<string, string>();

  constructor(layout: Layout, secret: SecretSource) {
    this.layout = layout;
    this.secret = secret;
  }

  /** The options ConfigMap. It gets the Warning when a Secret that an option names is unusable. */
  get options(): ObjectReference {
    return referenceTo(configMaps, { metadata: { namespace: this.layout.namespace, name: OPTIONS_NAME } });
  }

  warn(object: ObjectReference, reason: string, secret: ObjectKey, rest: string): void {
    this.problems.push(secretProblem(object, reason, secret, rest));
  }

  /**
   * Registers a file and returns its path. The name is a hash of the content, so a published config cannot guess it.
   */
  file(content: string): string {
    const path = join(this.layout.runDirectory, FILES_DIRECTORY, hash("sha256", content));
    this.files.set(path, content);
    return path;
  }
}

export function inOwnNamespace(key: ObjectKey, { namespace }: Layout): ObjectKey {
  return { namespace: key.namespace ?? namespace, name: key.name };
}

/** The Secrets that the document's handlers read. */
export function secretsOf({ tls, secretUses }: ConfigDocument): ObjectKey[] {
  return [...tls.clientAuth, ...secretUses].map(({ secret }) => secret);
}
