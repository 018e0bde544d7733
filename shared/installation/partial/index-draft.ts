import { compareText } from "../../kube/objects.ts";
import { type Index, type IndexEntry, LIST_LIMIT, LISTED_ROLES, type Links } from "./index-entry.ts";

/** The entries that start to refer to another, and those that stop. */
type Moves = Record<"added" | "removed", string[]>;

/** Edits entries of the index, and keeps both ends of each link in step. */
export class IndexDraft {
  /** A number has fallen to where it should be a list again, which only a build of everything can make. */
  lacksList = false;
  readonly #entries: Map<string, IndexEntry>;

  /** `before` must have every stored entry that will be edited or linked to. */
  constructor(before: Index) {
    this.#entries = new Map(before);
  }

  keys(): string[] {
    return [...this.#entries.keys()];
  }

  get(key: string): IndexEntry | undefined {
    return this.#entries.get(key);
  }

  set(key: string, fields: Omit<IndexEntry, "links" | "linked">): void {
    this.#entries.set(key, { ...this.get(key), ...fields });
  }

  /** Replaces all the links of these entries. */
  link(linksByKey: Iterable<readonly [string, Links]>): void {
    const moves = new Map<string, Record<string, Moves>>();
    const note = (key: string, links: Links | undefined, way: keyof Moves): void => {
      for (const [role, targets] of Object.entries(links ?? {})) {
        for (const target of targets) {
          const byRole = moves.get(target) ?? {};
          moves.set(target, byRole);
          byRole[role] ??= { added: [], removed: [] };
          byRole[role][way].push(key);
        }
      }
    };
    for (const [key, links] of linksByKey) {
      note(key, this.get(key)?.links, "removed");
      note(key, links, "added");
      this.#entries.set(key, { ...this.get(key), links: sorted(links) });
    }
    for (const [target, byRole] of moves) {
      const linked = { ...this.get(target)?.linked };
      for (const [role, moved] of Object.entries(byRole)) linked[role] = this.#move(role, linked[role] ?? [], moved);
      this.#entries.set(target, { ...this.get(target), linked: sorted(linked) });
    }
  }

  /** The entries that hold anything. Equal ones have equal JSON. */
  finish(): Map<string, IndexEntry> {
    const entries = new Map<string, IndexEntry>();
    for (const [key, { digest, links, linked, chosen, certificate, refusal, guarded, warnings }] of this.#entries) {
      const entry = { digest, links, linked, chosen, certificate, refusal, guarded, warnings };
      if (Object.values(entry).some(Boolean)) entries.set(key, entry);
    }
    return entries;
  }

  #move(role: string, group: string[] | number, { added, removed }: Moves): string[] | number {
    const others = (typeof group === "number" ? group : group.length) - removed.length;
    const count = others + added.length;
    if (count > LIST_LIMIT || !LISTED_ROLES.includes(role)) return count;
    if (typeof group !== "number") return [...group.filter((key) => !removed.includes(key)), ...added].sort();
    this.lacksList ||= others > 0;
    return added.sort();
  }
}

/** In the order of the roles, and without the empty ones. */
function sorted<T extends string[] | number>(byRole: Record<string, T>): Record<string, T> | undefined {
  const filled = Object.entries(byRole).filter(([, it]) => (typeof it === "number" ? it : it.length) > 0);
  return filled.length > 0 ? Object.fromEntries(filled.sort(([a], [b]) => compareText(a, b))) : undefined;
}
