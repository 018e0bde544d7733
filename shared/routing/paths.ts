import { posix } from "node:path";

/** A path as it is matched: decoded, with no dot segments and no doubled slashes. */
export function plainPath(path: string): string {
  const decoded = path.replace(/(%[0-9a-f]{2})+/gi, (bytes) =>
    Buffer.from(bytes.replaceAll("%", ""), "hex").toString(),
  );
  return posix.normalize(`/${decoded}${/\/\.\.?$/.test(decoded) ? "/" : ""}`);
}

export function withoutTrailingSlash(path: string): string {
  return path.length > 1 && path.endsWith("/") ? path.slice(0, -1) : path;
}

export function segmentsOf(path: string): string[] {
  return path.split("/").filter(Boolean);
}
