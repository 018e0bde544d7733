import { createReadStream, existsSync } from "node:fs";
import { createInterface } from "node:readline";

/** On a busy pod the kernel takes long to list its sockets, and the answer is plain anyway. */
const PATIENCE_MS = 20;

/** Whether a connection to one of this pod's ports is open. In doubt, one is. */
export async function hasClients(ports: number[]): Promise<boolean> {
  const hex = ports.map((port) => port.toString(16).padStart(4, "0"));
  const established = new RegExp(`^ *\\d+: \\w+:(${hex.join("|")}) \\S+ 01 `, "i");
  const tables = ["/proc/net/tcp6", "/proc/net/tcp"].filter((table) => existsSync(table));
  const deadline = performance.now() + PATIENCE_MS;
  const mayHave = async (table: string): Promise<boolean> => {
    const input = createReadStream(table);
    try {
      for await (const line of createInterface({ input })) {
        if (established.test(line) || performance.now() > deadline) return true;
      }
      return false;
    } catch {
      return true;
    } finally {
      input.destroy();
    }
  };
  return tables.length === 0 || (await Promise.all(tables.map(mayHave))).includes(true);
}
