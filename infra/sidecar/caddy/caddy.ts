import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Assembly, CaddyConfig } from "../config/assemble.ts";
import { FILES_DIRECTORY } from "../config/context.ts";
import { adminSocket, type Layout } from "../flags.ts";
import { CaddyAdmin, Refusal } from "./admin.ts";
import { hasOpenConnections } from "./open-connections.ts";

/** A label that each load puts into Caddy's config. From it, a restarted sidecar learns which config Caddy runs. */
export interface Stamp {
  /** The digest of the published config. */
  digest: string;
  /** The hash of the assembled config, which also covers the Secrets in it. */
  fingerprint: string;
  spare: number;
}

/**
 * Caddy drains a server only when one of its listeners goes away. So the server has a spare listener on a free loopback
 * port. To make a load drain, the sidecar switches that listener to the other of these two spellings.
 */
const SPARES = ["tcp/127.0.0.1:0", "tcp4/127.0.0.1:0"];

/** The Caddy in this pod. */
export class Caddy {
  readonly admin: CaddyAdmin;
  private readonly layout: Layout;
  private readonly files: string;

  constructor(layout: Layout) {
    this.layout = layout;
    this.admin = new CaddyAdmin(adminSocket(layout));
    this.files = join(layout.runDirectory, FILES_DIRECTORY);
    mkdirSync(this.files, { recursive: true, mode: 0o700 });
  }

  /** Undefined while Caddy runs no config from a sidecar. Throws while Caddy cannot be reached. */
  async stamp(): Promise<Stamp | undefined> {
    const [digest, fingerprint, spare] =
      (await this.admin.read<string>("apps/http/servers/status/@id"))?.split(" ") ?? [];
    return digest && fingerprint ? { digest, fingerprint, spare: Number(spare) } : undefined;
  }

  /** Loads the config and returns its stamp. If Caddy already runs that config, it returns `running` itself. */
  async load(assembly: Assembly, digest: string, running: Stamp | undefined): Promise<Stamp> {
    const fingerprint = hash("sha256", JSON.stringify(assembly.config));
    if (running?.fingerprint === fingerprint && running.digest === digest) return running;
    // With no connection open there is nothing to drain, and the new config takes over at once.
    const drains = running && (await hasOpenConnections([this.layout.http.port, this.layout.https.port]));
    const spare = ((running?.spare ?? 0) + (drains ? 1 : 0)) % SPARES.length;
    await this.send(assembly, [SPARES[spare] ?? ""], `${digest} ${fingerprint} ${spare}`);
    for (const name of readdirSync(this.files)) {
      if (!assembly.files.has(join(this.files, name))) rmSync(join(this.files, name), { force: true });
    }
    return { digest, fingerprint, spare };
  }

  /**
   * Tests a config without running it. Caddy has no dry run, so the config is sent with its listeners doubled. Caddy
   * finds that mistake only after it has set up every module, so that one error means that all else is valid.
   */
  async wouldAccept(assembly: Assembly): Promise<boolean> {
    try {
      await this.send(assembly, assembly.config.apps.http.servers.ingress.listen, "trial");
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return error.message.includes("listener address repeated");
    }
  }

  private send({ config, files }: Assembly, alsoListen: string[], id: string): Promise<void> {
    for (const [path, content] of files) if (!existsSync(path)) writeFileSync(path, content, { mode: 0o600 });
    const { ingress, status } = config.apps.http.servers;
    const servers = {
      ...config.apps.http.servers,
      ingress: { ...ingress, listen: [...ingress.listen, ...alsoListen] },
      status: { ...status, "@id": id },
    };
    const sent: CaddyConfig = { ...config, apps: { ...config.apps, http: { ...config.apps.http, servers } } };
    return this.admin.load(JSON.stringify(sent));
  }
}
