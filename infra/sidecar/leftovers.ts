import { execFile } from "node:child_process";
import { promisify } from "node:util";

/**
 * Removes a folder that an earlier worker has left, in another process. It can hold hundreds of thousands of files.
 * Node's own `rm` starts on all of them at once, which stalls the event loop until the supervisor kills this worker too.
 */
export async function removeLeftover(folder: string): Promise<void> {
  await promisify(execFile)("rm", ["-rf", "--", folder]);
}
