// The pod table's files: see shared/protocol/pods.ts.
import fs from "node:fs";
import { basename, join } from "node:path";
import { folderName, PODS_LINK, STALE_FOLDER } from "../../../shared/protocol/pods.ts";
import { removeLeftover } from "../leftovers.ts";

/** Every state's file is a hard link to one empty file, which saves an inode. ext4 allows 65,000 links to a file. */
const LINKS_PER_FILE = 60_000;

export class Folders {
  /** This worker's own. Earlier workers' are deleted. */
  readonly directory: string;
  readonly #link: string;
  readonly #staleDirectory: string;
  /** The names in `staleDirectory`, which outlives the worker. */
  readonly #stale: Set<string>;
  #links = 0;
  #offered = false;

  constructor(runDirectory: string) {
    this.#link = join(runDirectory, PODS_LINK);
    for (const name of fs.readdirSync(runDirectory).filter((name) => name.startsWith(`${PODS_LINK}-`))) {
      removeLeftover(join(runDirectory, name)).catch(() => {});
    }
    this.directory = fs.mkdtempSync(`${this.#link}-`);
    this.#staleDirectory = join(runDirectory, STALE_FOLDER);
    fs.mkdirSync(this.#staleDirectory, { recursive: true });
    this.#stale = new Set(fs.readdirSync(this.#staleDirectory));
  }

  offer(): void {
    if (this.#offered) return;
    this.withdraw();
    fs.symlinkSync(basename(this.directory), this.#link);
    this.#offered = true;
  }

  withdraw(): void {
    fs.rmSync(this.#link, { force: true });
    this.#offered = false;
  }

  /** A rename is atomic, so a request finds either the old state or the new one. */
  setState(key: string, before: string | undefined, state: string | undefined): void {
    const folder = join(this.directory, folderName(key));
    if (!state) fs.rmSync(folder, { recursive: true, force: true });
    else if (before) fs.renameSync(join(folder, before), join(folder, state));
    else this.#create(folder, state);
  }

  isStale(key: string): boolean {
    return this.#stale.has(folderName(key));
  }

  setStale(key: string, stale: boolean): void {
    const name = folderName(key);
    if (stale === this.#stale.has(name)) return;
    if (stale) fs.writeFileSync(join(this.#staleDirectory, name), "");
    else fs.rmSync(join(this.#staleDirectory, name), { force: true });
    this.#stale[stale ? "add" : "delete"](name);
  }

  #create(folder: string, name: string): void {
    const empty = join(this.directory, ".empty");
    if (this.#links++ % LINKS_PER_FILE === 0) {
      fs.rmSync(empty, { force: true });
      fs.writeFileSync(empty, "");
    }
    fs.mkdirSync(folder, { recursive: true });
    fs.linkSync(empty, join(folder, name));
  }
}
