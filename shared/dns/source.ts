// The input of DNS sync. A cluster is one source of desired records, and federation is another.
import type { ObjectReference, Problem } from "../kube/problem.ts";
import type { DesiredRecords } from "../model/dns.ts";
import type { DnsRecord } from "./records.ts";
import type { DnsSettings } from "./settings.ts";
import type { Entry, Name, NameIndex } from "./store/name-index.ts";
import type { Disposal, Task } from "./task.ts";

/** An owner of names, and where its desired records come from. */
export interface Source<V extends View> {
  /** The key of its index in the table. */
  key: string;
  /** Reads the inputs afresh. Undefined means that nothing may be changed. */
  read(): Promise<V | undefined>;
  /** Reads only what this invocation's event concerns, as a view with `covers`. Undefined if all must be read. */
  readPart?(index: NameIndex): Promise<V | undefined>;
  /** Called before planning, and only if names are due. It may throw to stop the pass. */
  prepare(view: V): Promise<TransferRules>;
  /** Names to read from Route 53 even if the index says they are in sync, such as those that others have written. */
  recheck(index: NameIndex, view: V): Promise<Name[]>;
  /** Gets the entries that were just planned, and returns new versions of any that it wants to correct. */
  amend?(entries: Entry[]): Promise<Entry[]>;
  /** Whether this invocation's event asks for a retry, which the lease's holder would not know of. */
  wantsRetry?(index: NameIndex): boolean;
}

/** A reading of one owner's desired records and settings. */
export interface View {
  /** If set, the reading is complete only for these hosts, and no other may be planned. */
  covers?: ReadonlySet<string>;
  setup: NonNullable<NameIndex["setup"]>;
  zoneIds: string[];
  /** By host. It may include hosts outside the zone, which are ignored. */
  desiredIn(zoneId: string): Map<string, DesiredRecords>;
  /** Whether a name that is no longer wanted keeps its records anyway. `leadsTo` tells where they point. */
  spares?(host: string, resource: string | undefined, leadsTo: (address: string) => boolean): boolean;
  /** The namespace that owns or wants exactly this name. If absent, the desired records are used to tell. */
  namespaceUsing?(host: string): string | undefined;
  /** The owner id was taken over from external-dns, so it may also mark records that are not ours. */
  isTakenOver: boolean;
  /** It may also mark the records of routes that another controller serves, since this cluster serves no Gateways. */
  leavesRoutes?: boolean;
  deletion: DnsSettings["deletion"];
  listingSeconds: number;
  /** By host: the objects that get its Warnings. */
  requesters: Map<string, ObjectReference[]>;
  /** The problems that are known without reading Route 53. */
  problems: Problem[];
}

/** How names move between owners. Only federation has such rules. */
export interface TransferRules {
  peers?(zoneId: string, host: string): Task["peers"];
  /** Decides what happens to unwanted names. It reads every cluster, so it is called only if there are such names. */
  disposals?(): Promise<(task: Task, records: DnsRecord[], resource: string | undefined) => Disposal>;
}
