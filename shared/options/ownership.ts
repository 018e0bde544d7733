import * as z from "zod";
import { isHostName, plainHost } from "./addresses.ts";
import { namespaceName } from "./installation.ts";
import { number, structured, text } from "./row.ts";

/** Stands for every namespace in a list of namespaces, and for every host in the option `sharedHosts`. */
export const ALL = "*";

const typedName = z.string().trim().toLowerCase();

/** A list, or names separated by commas or white space. A null value is an empty list. */
const namespaces = z
  .union([z.array(typedName), typedName.transform((names) => [names]), z.null().transform(() => [])])
  .transform((items) => items.flatMap((item) => item.split(/[\s,]+/)).filter(Boolean))
  .pipe(z.array(z.literal(ALL).or(namespaceName)));

/** A map whose keys are host names, wildcards or one of `also`, in any letter case. */
function byHost<T>(value: z.ZodType<T>, ...also: string[]): z.ZodType<Record<string, T>> {
  return z
    .record(z.string(), value)
    .transform((entries, context) => {
      const plain = new Map<string, T>();
      for (const [typed, entry] of Object.entries(entries)) {
        const host = plainHost(typed.trim());
        if (!also.includes(host) && !isHostName(host.replace(/^\*\./, "")))
          context.addIssue(`"${typed}" is not a host`);
        // YAML reads `{a.example.com: shop, blog}` as two keys, of which the second has no value.
        if (host !== ALL && !host.includes(".") && Array.isArray(entry) && entry.length === 0)
          context.addIssue(`"${typed}" names no namespace; if it is one itself, put its list in brackets`);
        if (plain.has(host)) context.addIssue(`"${host}" is listed twice`);
        plain.set(host, entry);
      }
      return Object.fromEntries(plain);
    })
    .default({});
}

export const ownershipOptions = {
  sharedHosts: structured(
    byHost(namespaces, ALL),
    "For each host, the namespaces that may use it beside its owner, such as `{shop.example.com: [payments]}`. A wildcard also covers the names under it, and `*` stands for every host or every namespace.",
  ),
  hostOwners: structured(
    byHost(typedName.pipe(namespaceName)),
    "Reserves a host or a wildcard for a namespace, or takes it from its owner, such as `{shop.example.com: shop}`.",
  ),
  hostGraceSeconds: number(
    z.number().int().min(0).default(600),
    "How long a namespace still holds a host after its last Ingress or route for it has gone.",
  ),
  defaultBackend: text(
    z
      .string()
      .toLowerCase()
      .regex(
        /^[a-z0-9][-a-z0-9]*\/[a-z0-9][-a-z0-9]*(:[-a-z0-9]+)?$/,
        "not a Service's namespace/name or namespace/name:port",
      )
      .optional(),
    "A Service that gets the requests that nothing else takes, on every host, as `namespace/name` or `namespace/name:port`. Its namespace must be a watched one.",
  ),
};
