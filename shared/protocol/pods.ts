/**
 * How the sidecar hands pod addresses to Caddy without a reload.
 *
 * Each backend has a folder with one empty file, whose name lists the backend's pods. Caddy reads that name on every
 * request, which takes no lock and does not wait for the sidecar. The sidecar's DNS is used only for affinity, or for
 * too many pods for a file name, because Caddy caches just 100 answers and stalls every lookup while it awaits one.
 */

export const DEFAULT_RUN_DIRECTORY = "/run/forecaddie";
export const DEFAULT_INTERNAL_ADDRESS = "127.0.0.1:9766";

/** A link in the run directory, to the folder that holds the backends' folders. It is absent while no worker runs. */
export const PODS_LINK = "pods";
/**
 * A folder in the run directory, with an empty file for each backend whose published address is no longer its
 * Service's. It stays when the pods are withdrawn, so that Caddy does not fall back on what may be a stranger's address.
 */
export const STALE_FOLDER = "stale";
export const NO_PODS_STATE = "none";
/** The state of a backend that is always dialled at its published address, while that address is right. */
export const DIRECT_STATE = "direct";
/** In format 2, a hash of the Service port names a backend's folder. In format 1, its address does. */
export const BACKEND_KEY = /^[\da-f]{12,32}$/;
export const POD_ZONE = "pods.forecaddie.invalid.";

/** A file name lists up to this many pods. */
export const LISTED_PODS = 6;
/** Caddy picks a pod through one of these slots, at random. 1 to 6 all divide 60, so each pod gets an equal share. */
export const SLOTS = 60;

const NAME_LIMIT = 255;

export interface PodSet {
  addresses: string[];
  port: number;
}

/** Removes an IPv6 address's brackets. Caddy would take them for a glob, and match it against every folder. */
export function folderName(address: string): string {
  return address.replace(/[[\]]/g, "");
}

/** The file's name: `none`, `few,LABEL,PORT,ADDRESS…` or `many,LABEL,PORT`. LABEL is the DNS name in `POD_ZONE`. */
export function stateName(label: string, { addresses, port }: PodSet): string {
  if (addresses.length === 0) return NO_PODS_STATE;
  const hosts = addresses.map((address) => (address.includes(":") ? `[${address}]` : address));
  const listed = ["few", label, port, ...hosts].join(",");
  return hosts.length <= LISTED_PODS && listed.length <= NAME_LIMIT ? listed : `many,${label},${port}`;
}

/** An IPv6 address has up to this many pieces between its colons. */
export const ADDRESS_PIECES = 8;

/**
 * A DNS label that names a pod, from the pieces of its address. `THAT.LABEL` in `POD_ZONE` has the backend's other pods.
 * The letters are there because a label cannot start or end with a hyphen.
 */
export function avoidingLabel(pieces: string[]): string {
  return ["x", ...Array.from({ length: ADDRESS_PIECES }, (_, index) => pieces[index] ?? ""), "x"].join("-");
}

/** `next.THAT.LABEL` has only the pod that follows that one, and `next.LABEL` has all the pods. */
export const NEXT_POD = "next";
