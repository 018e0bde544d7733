import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Assembly, CaddyConfig, Contents } from "../config/assemble.ts";
import { FILES_DIRECTORY } from "../config/context.ts";
import { adminSocket, type Layout } from "../flags.ts";
import { PORT_SERVER, portsIn } from "../ports/servers.ts";
import { CaddyAdmin, Refusal } from "./admin.ts";
import { hasOpenConnections } from "./open-connections.ts";

/** A label that each load puts into Caddy's config. From it, a restarted sidecar learns which config Caddy runs. */
export interface Stamp {
  /** The name of the file that holds the config's `Contents`. */
  fingerprint: string;
  spare: number;
}

/**
 * Caddy drains a server only when one of its listeners goes away. So the server has a spare listener on a free loopback
 * port. To make a load drain, the sidecar switches that listener to the other of these two spellings.
 */
const SPARES = ["tcp/127.0.0.1:0", "tcp4/127.0.0.1:0"];

/** No two servers may have the same spare. So the servers of further ports switch the spelling of their own addresses. */
function otherSpelling(address: string): string {
  if (address.startsWith(":")) return `0.0.0.0${address}`;
  if (/^(0\.0\.0\.0|\[::\]):/.test(address)) return address.slice(address.lastIndexOf(":"));
  return `${address.startsWith("[") ? "tcp6" : "tcp4"}/${address}`;
}

/** The Caddy in this pod. */
export class Caddy {
  readonly admin: CaddyAdmin;
  readonly #layout: Layout;
  readonly #files: string;

  constructor(layout: Layout) {
    this.#layout = layout;
    this.admin = new CaddyAdmin(adminSocket(layout));
    this.#files = join(layout.runDirectory, FILES_DIRECTORY);
    mkdirSync(this.#files, { recursive: true, mode: 0o700 });
  }

  /** Undefined while Caddy runs no config from a sidecar. Throws while Caddy cannot be reached. */
  async stamp(): Promise<Stamp | undefined> {
    const [fingerprint, spare] = (await this.admin.read<string>("apps/http/servers/status/@id"))?.split(" ") ?? [];
    return fingerprint ? { fingerprint, spare: Number(spare) } : undefined;
  }

  /** Undefined if the stamp is not from a sidecar of this pod. */
  contentsOf({ fingerprint }: Stamp): Contents | undefined {
    const path = join(this.#files, basename(fingerprint));
    return existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as Contents) : undefined;
  }

  /** Loads the config, and returns its stamp once the config that was `running` has drained. */
  async load(assembly: Assembly, running: Stamp | undefined): Promise<Stamp> {
    const contents = JSON.stringify(assembly.contents);
    const fingerprint = hash("sha256", contents);
    const files = new Map(assembly.files).set(join(this.#files, fingerprint), contents);
    // With no connection open there is nothing to drain, and the new config takes over at once.
    const further = portsIn(assembly.contents.parts).map(({ podPort }) => podPort);
    const drains = running && (await hasOpenConnections([this.#layout.http.port, this.#layout.https.port, ...further]));
    const spare = ((running?.spare ?? 0) + (drains ? 1 : 0)) % SPARES.length;
    await this.#send({ ...assembly, files }, [SPARES[spare] ?? ""], `${fingerprint} ${spare}`, spare === 1);
    for (const name of readdirSync(this.#files)) {
      if (!files.has(join(this.#files, name))) rmSync(join(this.#files, name), { force: true });
    }
    return { fingerprint, spare };
  }

  /**
   * Why Caddy would refuse a config, if it would. It has no dry run, so the config is sent with its listeners doubled.
   * Caddy finds that mistake only after it has set up every module, so that one error means that all else is valid.
   */
  async refusalOf(assembly: Assembly): Promise<string | undefined> {
    try {
      await this.#send(assembly, assembly.config.apps.http.servers.ingress.listen, "trial");
      return undefined;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return error.message.includes("listener address repeated") ? undefined : error.message;
    }
  }

  #send({ config, files }: Assembly, alsoListen: string[], id: string, respell = false): Promise<void> {
    for (const [path, content] of files) if (!existsSync(path)) writeFileSync(path, content, { mode: 0o600 });
    const { ingress, status } = config.apps.http.servers;
    const further = Object.entries(config.apps.http.servers).filter(
      ([name]) => respell && name.startsWith(PORT_SERVER),
    );
    const servers = {
      ...config.apps.http.servers,
      ...Object.fromEntries(further.map(([name, one]) => [name, { ...one, listen: one.listen.map(otherSpelling) }])),
      ingress: { ...ingress, listen: [...ingress.listen, ...alsoListen] },
      status: { ...status, "@id": id },
    };
    const sent: CaddyConfig = { ...config, apps: { ...config.apps, http: { ...config.apps.http, servers } } };
    return this.admin.load(JSON.stringify(sent));
  }
}
