// The dashboard's web server. It serves the page's files, which hold no data, and under /api/ the views that the page reads.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { ROOT } from "../../aws/package.ts";
import { asCliError, CliError, EXIT } from "../errors.ts";
import { type Api, createApi, type Source } from "./api.ts";
import { hasToken, SECURITY_HEADERS, whyForeign } from "./guard.ts";

export interface Dashboard {
  /** The page's address, with the token. */
  url: string;
  close(): void;
}

interface Reply {
  status: number;
  type: string;
  body: string | Buffer;
}

/** Everybody gets the same port if it is free, so that the address of a view also works on a colleague's machine. */
export const USUAL_PORT = 7380;
const LOOPBACK = "127.0.0.1";

/** The built files in dist/dashboard. */
const FILES = {
  "index.html": "text/html; charset=utf-8",
  "page.js": "text/javascript; charset=utf-8",
  "page.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

export async function startDashboard(source: Source, port?: number): Promise<Dashboard> {
  const [files, api, token] = [await readFiles(), createApi(source), randomBytes(24).toString("base64url")];

  async function reply(request: http.IncomingMessage): Promise<Reply> {
    const foreign = whyForeign(request);
    if (foreign) return json(403, { error: foreign });
    if (request.method !== "GET" && request.method !== "HEAD") return json(405, { error: "The dashboard only reads" });
    const url = URL.parse(`http://${LOOPBACK}${request.url}`);
    if (!url) return json(400, { error: "The address is invalid" });
    const path = url.pathname.slice(1);
    // Any other path is the address of a view, which the page draws.
    if (!path.startsWith("api/")) return files.get(path) ?? (files.get("index.html") as Reply);
    if (!hasToken(request, token)) return json(401, { error: "The token is missing, or is from an earlier run" });
    return answer(api, path.slice("api/".length), url.searchParams);
  }

  const server = http.createServer(async (request, response) => {
    const { status, type, body } = await reply(request);
    response.writeHead(status, { ...SECURITY_HEADERS, "content-type": type, allow: "GET, HEAD" }).end(body);
  });
  await listen(server, port);
  return {
    // A browser sends a fragment to no server, so the token reaches no log and no Referer.
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/#token=${token}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function readFiles(): Promise<Map<string, Reply>> {
  const read = async ([name, type]: [string, string]): Promise<[string, Reply]> => [
    name,
    { status: 200, type, body: await readFile(join(ROOT, "dist", "dashboard", name)) },
  ];
  return new Map(await Promise.all(Object.entries(FILES).map(read)));
}

async function answer(api: Api, name: string, query: URLSearchParams): Promise<Reply> {
  if (!Object.hasOwn(api, name)) return json(404, { error: "There is no such view" });
  try {
    return json(200, await api[name as keyof Api](query));
  } catch (error) {
    const { message, remedy, exitCode } = asCliError(error);
    return json(exitCode === EXIT.usage ? 400 : 502, { error: message, remedy });
  }
}

function json(status: number, value: unknown): Reply {
  return { status, type: "application/json; charset=utf-8", body: JSON.stringify(value) };
}

async function listen(server: http.Server, port: number | undefined): Promise<void> {
  try {
    await once(server.listen(port ?? USUAL_PORT, LOOPBACK), "listening");
  } catch (error) {
    if (port === undefined) return listen(server, 0);
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === "EADDRINUSE" ? "is already in use" : `cannot be used (${code})`;
    throw new CliError(`Port ${port} on ${LOOPBACK} ${cause}`, EXIT.usage, "Choose another with --port.");
  }
}
