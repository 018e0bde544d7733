// The objects that the operator lets an Ingress of any namespace name.
import * as z from "zod";
import type { ObjectKey } from "../kube/objects.ts";
import { list } from "./row.ts";

const patterns = z
  .array(
    z.string().regex(/^[a-z0-9][-a-z0-9]{0,62}\/([a-z0-9][-a-z0-9.]{0,252}|\*)$/, "not namespace/name or namespace/*"),
  )
  .default([]);

export const sharedObjectOptions = {
  sharedConfigMaps: list(
    patterns,
    "ConfigMaps of headers that an Ingress of any namespace may name, as `namespace/name` or `namespace/*`.",
  ),
  sharedSecrets: list(
    patterns,
    "Secrets that the annotations of an Ingress in any namespace may name, such as a list of passwords or a CA, in the same form. Their namespace must be a watched one, or the installation's.",
  ),
};

export function isShared({ namespace, name }: ObjectKey, shared: string[]): boolean {
  return shared.includes(`${namespace}/${name}`) || shared.includes(`${namespace}/*`);
}
