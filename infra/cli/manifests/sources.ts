import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { glob } from "tinyglobby";
import { CliError, EXIT } from "../errors.ts";

export interface Source {
  file: string;
  text: string;
}

const MIB = 1024 * 1024;
export const FILE_LIMIT_MIB = 16;
const TOTAL_LIMIT_MIB = 64;

const REASONS: Record<string, string> = {
  ENOENT: "no such file or folder",
  EACCES: "permission denied",
};

/** Reads files, folders (every YAML and JSON file below them) and `-`, the standard input. */
export async function readSources(paths: string[]): Promise<Source[]> {
  const files = (await Promise.all(paths.map(expand))).flat();
  const sources: Source[] = [];
  let total = 0;
  for (const file of new Map(files.map((file) => [resolve(file), file])).values()) {
    const name = file === "-" ? "<stdin>" : file;
    const stream = file === "-" ? process.stdin : createReadStream(file);
    const { text, size } = await readText(name, stream).catch((error) => unreadable(name, error));
    total += size;
    if (total > TOTAL_LIMIT_MIB * MIB) throw tooLarge(`The input is over the limit of ${TOTAL_LIMIT_MIB} MiB in all`);
    sources.push({ file: name, text });
  }
  return sources;
}

async function expand(path: string): Promise<string[]> {
  if (path === "-" || !(await stat(path).catch((error) => unreadable(path, error))).isDirectory()) return [path];
  const options = { cwd: path, ignore: ["**/node_modules/**"], caseSensitiveMatch: false };
  const found = await glob("**/*.{yaml,yml,json}", options);
  if (found.length === 0) throw new CliError(`${path} holds no .yaml, .yml or .json file`, EXIT.usage);
  return found.sort().map((file) => join(path, file));
}

async function readText(name: string, stream: Readable): Promise<{ text: string; size: number }> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > FILE_LIMIT_MIB * MIB) throw tooLarge(`${name} is over the limit of ${FILE_LIMIT_MIB} MiB a file`);
    chunks.push(chunk);
  }
  // This is the Encoding Standard's "decode". Like kubectl, it reads UTF-8, or UTF-16 after a byte-order mark.
  return { text: legacyHookDecode(Buffer.concat(chunks)), size };
}

function unreadable(name: string, error: NodeJS.ErrnoException): never {
  if (error instanceof CliError) throw error;
  throw new CliError(`Cannot read ${name}: ${REASONS[error.code ?? ""] ?? error.message}`, EXIT.usage);
}

function tooLarge(message: string): CliError {
  return new CliError(
    message,
    EXIT.usage,
    "Pass only the files that hold Ingresses, Gateway API's objects, and what those refer to.",
  );
}
