// Takes over what Caddy's own ACME client has stored: on a volume, under the first release, or in Secrets, under
// caddyserver/ingress. Both are only read. Any pod may do this at any time, since it replaces nothing newer.
import { createPrivateKey } from "node:crypto";
import { glob, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import pMap from "p-map";
import type { Home } from "../../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../../shared/kube/errors.ts";
import { secrets } from "../../../shared/kube/objects.ts";
import { log } from "../../../shared/runtime/log.ts";
import { textOf } from "../secrets/secret.ts";
import { isHostName } from "../tls/key-files.ts";
import { type KeyPair, parseKeyPair } from "../tls/pem.ts";
import {
  type AccountRecord,
  accountName,
  type CertificateRecord,
  certificateName,
  newAccountRecord,
  type Records,
} from "./records.ts";
import { recordOf } from "./renewal.ts";
import type { Settings } from "./settings.ts";
import { dataOf, PRIVATE_KEY, Store } from "./store.ts";

/** Caddy's storage. Its keys are paths, here with a dot for each run of other characters than letters, digits and `-`. */
type Storage = Map<string, string>;

export const CADDY_SECRET_PREFIX = "caddy.ingress--";
const CONCURRENCY = 8;

/** `volume` is the folder that Caddy had as XDG_DATA_HOME. */
export async function importStored(
  home: Home,
  volume: string | undefined,
  settings: Settings,
  records: Records,
): Promise<void> {
  const store = new Store(home);
  const namespaces = new Set([home.namespace, settings.importFrom ?? home.namespace]);
  const storages = await Promise.all([readVolume(volume), ...[...namespaces].map((it) => readSecrets(home, it))]);
  for (const storage of storages) {
    const key = accountKeyIn(storage, settings);
    if (key && !records.accounts.has(accountName(settings.directory))) await importAccount(store, key, settings);
    const take = (pair: KeyPair): Promise<void> => importCertificate(store, pair, settings.directory, records);
    await pMap(pairsIn(storage, settings.directory), take, { concurrency: CONCURRENCY });
  }
}

async function importAccount(store: Store, key: string, { directory }: Settings): Promise<void> {
  const stored = await store.read<AccountRecord>(accountName(directory));
  if (stored.metadata.resourceVersion) return;
  await store.write(stored, newAccountRecord(), { [PRIVATE_KEY]: key }).catch(ignoreStatus(409));
}

async function importCertificate(store: Store, pair: KeyPair, directory: string, records: Records): Promise<void> {
  const { names, notBefore, notAfter } = pair.leaf;
  const [host = ""] = names;
  const isAsGood = (held?: CertificateRecord): boolean => held?.directory === directory && held.notBefore >= notBefore;
  if (!isHostName(host) || notAfter < Date.now() || isAsGood(records.certificates.get(host))) return;
  const stored = await store.read<CertificateRecord>(certificateName(host));
  if (isAsGood(stored.record)) return;
  if (await store.write(stored, recordOf(host, directory, pair), dataOf(pair)).catch(ignoreStatus(409)))
    log("INFO", "Imported a certificate", { host });
}

async function* pairsIn(storage: Storage, directory: string): AsyncGenerator<KeyPair> {
  for (const [name, chain] of storage) {
    if (!name.startsWith(`certificates.${folderOf(directory)}.`) || !name.endsWith(".crt")) continue;
    await nextTurn();
    try {
      yield parseKeyPair(chain, storage.get(name.replace(/crt$/, "key")) ?? "");
    } catch {
      log("WARN", "A stored certificate is not imported, since it is damaged or lacks its key", { name });
    }
  }
}

/** Caddy keeps an account for each address that it has been given. */
function accountKeyIn(storage: Storage, { directory, email = "default" }: Settings): string | undefined {
  const users = `acme.${folderOf(directory)}.users.`;
  const names = [...storage.keys()].filter((name) => name.startsWith(users) && name.endsWith(".key")).sort();
  const own = users + dotted(`${email.toLowerCase().replaceAll("+", "_plus_")}/`);
  const name = names.find((one) => one.startsWith(own)) ?? names[0];
  if (!name) return undefined;
  try {
    return createPrivateKey(storage.get(name) ?? "")
      .export({ type: "pkcs8", format: "pem" })
      .toString();
  } catch {
    log("WARN", "A stored ACME account is not imported, since its key is damaged", { name });
    return undefined;
  }
}

/** Caddy's name for what belongs to this ACME directory. */
function folderOf(directory: string): string {
  const [, host = "", path = ""] = /^\w+:\/\/(?:[^/]*@)?([^/?#]*)([^?#]*)/.exec(directory) ?? [];
  const parts = [host, path.replaceAll("/", "-").replace(/^-+|-+$/g, "")].filter(Boolean);
  return dotted(
    parts
      .join("-")
      .toLowerCase()
      .replaceAll(":", "-")
      .replace(/\.\.|[^\w@.-]/g, ""),
  );
}

function dotted(path: string): string {
  return path.replace(/[^\da-zA-Z-]+/g, ".");
}

async function readVolume(volume: string | undefined): Promise<Storage> {
  const storage: Storage = new Map();
  if (!volume) return storage;
  const cwd = join(volume, "caddy");
  for await (const path of glob(["certificates/*/*/*.{crt,key}", "acme/*/users/*/*.key"], { cwd }))
    storage.set(dotted(path), await readFile(join(cwd, path), "utf8"));
  return storage;
}

async function readSecrets({ kube }: Home, namespace: string): Promise<Storage> {
  const found = await kube.list(secrets, { namespace, labelSelector: "manager=caddy" });
  return new Map(
    found
      .filter(({ metadata }) => metadata.name.startsWith(CADDY_SECRET_PREFIX))
      .map(({ metadata, data = {} }) => [
        metadata.name.slice(CADDY_SECRET_PREFIX.length),
        textOf({ data }, "value") ?? "",
      ]),
  );
}
