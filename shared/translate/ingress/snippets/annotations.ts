// The checks of snippets that look at an Ingress's other annotations too.
import { isDeepStrictEqual } from "node:util";
import { type Filter, filterOf } from "../../../model/filters.ts";
import type { Finding } from "../../../model/verdict.ts";
import { amend, reject } from "../annotations/combinations.ts";
import type { ReadAnnotations } from "../annotations/read.ts";
import { CADDY, NGINX } from "../annotations/table.ts";
import { type Block, emptyBlock, isGuarding } from "./block.ts";
import type { Snippets } from "./lower.ts";
import { quote } from "./syntax.ts";

export const SERVER_SNIPPET = `${NGINX}server-snippet`;
const CONFIGURATION_SNIPPET = `${NGINX}configuration-snippet`;
const AUTH_SNIPPET = `${NGINX}auth-snippet`;
export const SNIPPET_KEYS = [CONFIGURATION_SNIPPET, SERVER_SNIPPET, AUTH_SNIPPET];

const REWRITING = [`${NGINX}rewrite-target`, `${CADDY}rewrite-to`].concat(
  [NGINX, CADDY].flatMap((dialect) => [`${dialect}permanent-redirect`, `${dialect}temporal-redirect`]),
);

function blockOf({ values }: ReadAnnotations, key: string): Block | undefined {
  return values.get(key) as Block | undefined;
}

/** It also gives the values of the annotations that directives stand for. */
export function checkSnippets(read: ReadAnnotations): void {
  const { values } = read;
  const rewrite = blockOf(read, CONFIGURATION_SNIPPET)?.steps.find((step) => step.rewrite);
  const rival = REWRITING.find((key) => values.has(key));
  if (rewrite && rival) {
    const message = `${quote(rewrite.directive)} cannot be carried over beside "${rival}".`;
    reject(read, CONFIGURATION_SNIPPET, { outcome: "unsupported", message });
  }
  for (const key of SNIPPET_KEYS) {
    const block = blockOf(read, key);
    // A backend may trust a header because it is always replaced or removed.
    if (block) amend(read, key, { guard: isGuarding(block) || block.input.length > 0 });
    if (
      block?.access &&
      (values.has(`${NGINX}allowlist-source-range`) || values.has(`${NGINX}whitelist-source-range`))
    ) {
      const message = "As in nginx, its allow and deny do not apply to paths that have an allow list already.";
      amend(read, key, { outcome: "differs", message, notable: true });
    }
  }
  const implied = blockOf(read, CONFIGURATION_SNIPPET)?.annotations ?? {};
  for (const [name, value] of Object.entries(implied)) values.set(name.includes("/") ? name : NGINX + name, value);
}

export function snippetsOf(read: ReadAnnotations): Snippets {
  const server = blockOf(read, SERVER_SNIPPET);
  return {
    configuration: blockOf(read, CONFIGURATION_SNIPPET),
    auth: blockOf(read, AUTH_SNIPPET),
    server: isDeepStrictEqual(server, emptyBlock()) ? undefined : server,
    satisfy: read.values.get(`${NGINX}satisfy`) as Snippets["satisfy"],
  };
}

/** Whether the Ingress's `server-snippet` may turn clients away from other Ingresses' routes too. */
export function guardsHost({ server }: Snippets): boolean {
  return server !== undefined && isGuarding(server);
}

/** For an Ingress that is past a limit: the finding that closes its hosts, in place of a guard that it had for them. */
export function lostHostGuard(snippets: Snippets): Finding[] {
  const lost = { annotation: SERVER_SNIPPET, message: "The Ingress is past a limit.", guard: true, waived: false };
  return guardsHost(snippets) ? [{ ...lost, outcome: "invalid" }] : [];
}

/** Whether no request gets as far as the Ingress's backends. */
export function alwaysAnswers({ filters, snippets: { server } }: { filters: Filter[]; snippets: Snippets }): boolean {
  const answering = server?.steps.filter(({ answer }) => answer) ?? [];
  return [...answering, ...(filterOf(filters, "answers")?.rules ?? [])].some(({ when }) => when.length === 0);
}
