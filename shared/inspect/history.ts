import type { Pin } from "../protocol/published.ts";

export interface HistoryView {
  /** Newest first. A digest occurs again if the cluster came back to that config. */
  entries: HistoryItem[];
  /** The digest of the published config. */
  current?: string;
  pin?: Pin;
  /** Why there are fewer entries than usual. */
  caveat?: string;
}

export interface HistoryItem {
  digest: string;
  publishedAt?: string;
  /** The objects whose changes it took in. It may be empty, as when only the options changed. */
  causes: { kind: string; namespace: string; name: string; deleted?: boolean }[];
  /** How many further objects changed. */
  moreCauses?: number;
  /** A cause that is no object, such as `rollback` or `resume`. */
  note?: string;
}

export interface DiffView {
  /** Whole digests. `from` is absent if `to` is the oldest config, and all its routes then count as added. */
  from?: string;
  to: string;
  /** Lines that start with `+ `, `- ` or `~ `, sorted by host and path. */
  changes: string[];
}
