import { isEmpty } from "../annotations/headers.ts";
import { same } from "../annotations/row.ts";
import { snippet } from "./read.ts";

/** Charts often leave a snippet empty. */
const guard = { guard: true, protects: true, idle: isEmpty };

export const rows = {
  nginx: {
    "configuration-snippet": same(
      snippet("configuration"),
      "nginx's directives for each of the Ingress's paths: headers, `return`, `rewrite`, `if`, `allow` and `deny`.",
      { ...guard, caveat: "Only [these directives](snippets.md#directives)." },
    ),
    "server-snippet": same(snippet("server"), "The same for the whole host, and a `location` that denies or returns.", {
      ...guard,
      hostWide: true,
      caveat: "Only from the namespace that holds the host.",
    }),
    "auth-snippet": same(
      snippet("auth"),
      "Headers for the request to `auth-url`, and an `if` that returns in its place.",
      { ...guard, needs: "auth-url" },
    ),
  },
};
