// HTTP-01. A challenge is in its order's record, so every pod learns of it, and writes it to a file that Caddy serves.
import { type CaddyRoute, subroute, when } from "../../../shared/caddy/routes/json.ts";
import { ACME_CHALLENGES } from "../../../shared/model/paths.ts";
import { FOLDERS, type KeyFiles } from "../tls/key-files.ts";
import type { Records } from "./records.ts";

const TOKEN = "[\\w-]{1,200}";

/** The first route of all, so no guard or redirect applies. Any other token goes on to the host's own routes. */
export function challengeRoute(files: KeyFiles): CaddyRoute {
  const root = files.path(FOLDERS.challenges);
  const file = "/{http.regexp.challenge.1}";
  const serve = when(
    { file: { root, try_files: [file] } },
    { handler: "rewrite", uri: `${file}?&` },
    { handler: "file_server", root, canonical_uris: false, index_names: [] },
  );
  const pattern = `^${ACME_CHALLENGES.replaceAll(".", "\\.")}(${TOKEN})$`;
  return when({ path_regexp: { name: "challenge", pattern } }, subroute([serve]));
}

/** Makes the files agree with the records, and returns their tokens. A probe's answer is its token. */
export function writeChallenges(files: KeyFiles, { orders, accounts }: Records): string[] {
  const answers = [
    ...orders.values().flatMap(({ challenge }) => (challenge?.type === "http-01" ? [challenge.value] : [])),
    ...accounts.values().map(({ probe }) => probe),
  ];
  const isToken = new RegExp(`^${TOKEN}$`);
  const wanted = new Map(
    answers.map((answer) => [tokenOf(answer), answer] as const).filter(([it]) => isToken.test(it)),
  );
  const present = new Set(files.list(FOLDERS.challenges));
  for (const token of present) if (!wanted.has(token)) files.remove(`${FOLDERS.challenges}/${token}`);
  for (const [token, answer] of wanted) if (!present.has(token)) files.write(`${FOLDERS.challenges}/${token}`, answer);
  return [...wanted.keys()].sort();
}

export function tokenOf(keyAuthorization: string): string {
  return String(keyAuthorization).split(".")[0] ?? "";
}
