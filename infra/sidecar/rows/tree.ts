import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import pLimit from "p-limit";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { removeLeftover } from "../leftovers.ts";
import type { PodTable } from "../pods/pod-table.ts";
import { ANY_LABEL, hostFolder, NO_HOST, ROUTES_LINK } from "./names.ts";
import { type RowFile, writeTable } from "./table.ts";

/** A replaced table stays this long, for requests that are reading it. A slower one starts its look-up again. */
const GRACE_MS = 3000;

/** A change of pods renames each row that lists them. For a backend's further rows, Caddy looks the pods up apart. */
const MOST_LISTINGS = 100;

/** Matches the star of a wildcard, or the host "", on any port. */
const WIDE = /^\*|^(?=:|$)/;

type Hold = (table: string, entry?: HostEntry) => void;

interface Table {
  directory: string;
  entry: HostEntry;
  files: [backend: string, RowFile][];
}

/** Keeps every host's rows where Caddy looks for them: see names.ts. Each worker writes a tree of its own. */
export class RowTree {
  readonly #directory: string;
  readonly #pods: PodTable;
  readonly #hold: Hold;
  readonly #tables = new Map<string, Table>();
  readonly #byBackend = new Map<string, Set<RowFile>>();
  /** Removals run one at a time, so that they do not crowd out other work. */
  readonly #removals = pLimit(1);
  #count = 0;
  #offered = false;

  /** `hold` is told of each table as it is made, and with no entry as it is removed. */
  constructor(runDirectory: string, pods: PodTable, hold: Hold) {
    this.#hold = (table, entry) => {
      pods.use(table, entry?.backends ?? {});
      hold(table, entry);
    };
    this.#directory = mkdtempSync(join(runDirectory, `${ROUTES_LINK}-`));
    this.#pods = pods;
    for (const name of ["hosts", "tables"]) mkdirSync(join(this.#directory, name));
    pods.onChange((key) => {
      for (const file of this.#byBackend.get(key) ?? []) file.list(pods.stateOf(key));
    });
  }

  /** Whether Caddy reads this tree. Until then it reads the one that an earlier worker left, if any. */
  get isOffered(): boolean {
    return this.#offered;
  }

  entryOf(host: string): HostEntry | undefined {
    return this.#tables.get(host)?.entry;
  }

  /** Writes a new table for the host, and then turns its link there. So each request sees all of a change, or none. */
  async set(host: string, entry: HostEntry): Promise<void> {
    // No id is used twice, even by another worker. A request that read an old id must not go on in another table.
    const id = `${this.#directory.slice(-6)}${(this.#count++).toString(36)}`;
    const table: Table = { directory: join(this.#directory, "tables", id), entry, files: [] };
    try {
      this.#hold(id, entry);
      await writeTable(table.directory, entry, WIDE.test(host) || host === NO_HOST, (backend, make) => {
        const files = this.#byBackend.get(backend) ?? new Set<RowFile>();
        const lists = files.size < MOST_LISTINGS;
        const file = make(lists ? this.#pods.stateOf(backend) : undefined);
        if (!lists) return;
        table.files.push([backend, file]);
        this.#byBackend.set(backend, files.add(file));
      });
      this.#link(`../tables/${id}`, this.#linkOf(host));
    } catch (error) {
      this.#retire(table);
      throw error;
    }
    this.#retire(this.#tables.get(host));
    this.#tables.set(host, table);
  }

  /** The host's requests then go to its wildcard's table, or to that of the host "". */
  delete(host: string): void {
    if (!this.#tables.has(host)) return;
    rmSync(this.#linkOf(host));
    this.#retire(this.#tables.get(host));
    this.#tables.delete(host);
  }

  /** Makes Caddy read this tree, in one step. It also reads it through the pods' link, and only then trusts its pods. */
  offer(): void {
    if (this.#offered) return;
    const [runDirectory, name] = [dirname(this.#directory), basename(this.#directory)];
    this.#link(name, join(runDirectory, ROUTES_LINK));
    this.#link(`../${name}`, join(this.#pods.directory, ROUTES_LINK));
    this.#offered = true;
    const earlier = readdirSync(runDirectory).filter((other) => other.startsWith(`${ROUTES_LINK}-`) && other !== name);
    for (const other of earlier) this.#later(() => removeLeftover(join(runDirectory, other)));
  }

  #linkOf(host: string): string {
    return join(this.#directory, hostFolder(host.replace(WIDE, ANY_LABEL)));
  }

  #link(target: string, path: string): void {
    const temporary = join(this.#directory, "link");
    rmSync(temporary, { force: true });
    symlinkSync(target, temporary);
    renameSync(temporary, path);
  }

  #retire(table: Table | undefined): void {
    if (!table) return;
    this.#later(async () => {
      for (const [backend, file] of table.files) {
        const files = this.#byBackend.get(backend);
        if (files?.delete(file) && files.size === 0) this.#byBackend.delete(backend);
      }
      this.#hold(basename(table.directory));
      // It vanishes in one step. With only some of its folders gone, a guarded path could fall to an open one.
      renameSync(table.directory, `${table.directory}.old`);
      await rm(`${table.directory}.old`, { recursive: true, force: true });
    });
  }

  /** A removal that fails only leaves files behind, until the next worker starts. */
  #later(remove: () => Promise<void>): void {
    setTimeout(() => this.#removals(remove).catch(() => {}), GRACE_MS).unref();
  }
}
