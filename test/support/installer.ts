import { CaddyAdmin } from "../../infra/sidecar/caddy/admin.ts";
import { Caddy } from "../../infra/sidecar/caddy/caddy.ts";
import { assemble, parseDocument } from "../../infra/sidecar/config/assemble.ts";
import { Compiler } from "../../infra/sidecar/config/compiler.ts";
import { Installer } from "../../infra/sidecar/config/installer.ts";
import { adminSocket, limiterDirectory, parseFlags } from "../../infra/sidecar/flags.ts";
import { Limiter } from "../../infra/sidecar/limits/limiter.ts";
import { renewLinks } from "../../infra/sidecar/pods/expiring-links.ts";
import { PodTable } from "../../infra/sidecar/pods/pod-table.ts";
import { ABSENT } from "../../infra/sidecar/secrets/secret.ts";
import { SecretStore } from "../../infra/sidecar/secrets/store.ts";
import { hostTlsOf } from "./host-tls.ts";
import { freePort, memoryDirectory } from "./programs.ts";

export const LIMITER = new URL("../../dist/sidecar-limiter.mjs", import.meta.url);

/** A pod's layout, with this Caddy's two ports and free ones for the rest. */
export async function layoutFor({ http, https }) {
  const ports = { http, https, metrics: await freePort(), certificates: await freePort(), internal: await freePort() };
  const addresses = Object.entries(ports).map(([name, port]) => `--${name}-address=127.0.0.1:${port}`);
  return parseFlags(["--namespace=forecaddie", "--pod-name=caddy", `--run-dir=${memoryDirectory()}`, ...addresses])
    .layout;
}

/** The config as a sidecar has it, once it has passed through JSON. */
export function publishedForm({ document, hosts }) {
  return { document: parseDocument(JSON.stringify(document)), hosts: new Map(JSON.parse(JSON.stringify([...hosts]))) };
}

/** Tests share a Caddy, so its admin socket stays where it is, outside their run directories. */
function caddyAt(layout, socket: string) {
  const admin = new CaddyAdmin(socket);
  const load = admin.load.bind(admin);
  admin.load = (json) => load(json.replace(adminSocket(layout), socket));
  return Object.assign(new Caddy(layout), { admin });
}

/** Each call is a new worker in the same pod. */
export function installerFor(layout, caddy) {
  let held = [];
  const secrets = new SecretStore(async ({ namespace, name }) => {
    const found = held.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);
    return found ? { data: found.data } : ABSENT;
  });
  let woken = Promise.withResolvers<void>();
  const pods = new PodTable(layout.runDirectory);
  const limiter = new Limiter(limiterDirectory(layout), LIMITER, () => {});
  const parts = { layout, caddy: caddyAt(layout, caddy.admin), secrets, pods, limiter };
  const installer = new Installer(parts, () => woken.resolve());
  /** Returns once nothing waits for a reload. Of `objects`, it reads the Secrets. */
  const install = async (config, objects = []) => {
    const before = held;
    held = objects.filter(({ kind }) => kind === "Secret");
    for (const secret of [...before, ...held]) secrets.markIfChanged(secret, true);
    await installer.reloader.observe();
    renewLinks(layout.runDirectory, Date.now());
    do {
      woken = Promise.withResolvers();
      await installer.install(config);
      if (installer.failure?.startsWith("Caddy cannot")) throw new Error(installer.failure);
    } while (installer.installed !== config && (await woken.promise.then(() => true)));
  };
  const reloads = () => Object.fromEntries(installer.reloader.counts);
  return { installer, pods, limiter, install, reloads };
}

/** Caddy's config for a document of format 1. */
export async function assembleTables(document, layout, version, secrets = (_key) => ABSENT) {
  const server = new Compiler(layout).server(document, secrets);
  const tls = await hostTlsOf(layout, document.tls, secrets);
  return assemble(document, { layout, version, secrets, tls, server, parts: {} });
}
