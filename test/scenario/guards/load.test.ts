// Requests that pass two proxies, under load. Servers that close connections make Caddy dial often, and a dial that
// starts late must never go to the second proxy's address.

import { once } from "node:events";
import http2 from "node:http2";
import { text } from "node:stream/consumers";
import { expect, secret, service } from "../../support/index.ts";
import { HASHES, PASSWORD } from "../../support/passwords.ts";
import { test, withNginx } from "../../support/routes.ts";

const CLIENTS = 48;
const REQUESTS = 6000;

/**
 * Sends requests in volleys over one HTTP/2 connection, which keeps more of Caddy's goroutines waiting than separate
 * clients would. Request number n has `headersOf(n)`. Returns how often each `describe(n, answer)` came up.
 */
async function hammer(ports, headersOf, describe) {
  const session = http2.connect(`http://127.0.0.1:${ports.http}`);
  const counts = {};
  const send = async (n) => {
    const stream = session.request({ ":authority": "shop.example.com", ":path": "/page", ...headersOf(n) });
    const [headers] = await once(stream, "response");
    const outcome = describe(n, { status: headers[":status"], body: await text(stream) });
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  };
  for (let sent = 0; sent < REQUESTS; sent += CLIENTS) {
    await Promise.all(Array.from({ length: CLIENTS }, (_, index) => send(sent + index)));
  }
  session.close();
  return counts;
}

/** A backend that closes its connection after every fourth answer. */
function closing(statusOf, body = "") {
  let answered = 0;
  return (incoming, response) =>
    response.writeHead(statusOf(incoming), ++answered % 4 === 0 ? { connection: "close" } : {}).end(body);
}

const isStranger = (n) => n % 5 === 0;
const byClient = (n, { status }) => `${isStranger(n) ? "stranger" : "member"} ${status}`;
const JUDGED = { "member 200": REQUESTS * 0.8, "stranger 401": REQUESTS * 0.2 };

test("every check goes to the authentication service", async ({ routes }) => {
  const [urls, connections] = [new Set(), new Set()];
  const check = ({ headers, socket }) => connections.add(socket) && (headers.cookie ? 200 : 401);
  await routes.serve([
    service("auth", { backend: closing(check) }),
    service("web", { backend: closing(({ url }) => urls.add(url) && 200) }),
    withNginx("shop", { "auth-url": "http://auth.default.svc/check" }),
  ]);
  const session = (n) => (isStranger(n) ? {} : { cookie: "session=1" });
  expect(await hammer(routes, session, byClient)).toEqual(JUDGED);
  expect([...urls]).toEqual(["/page"]);
  // The race is rare, so its cause is ruled out too: no check is handed another's connection.
  expect(connections.size).toBe(REQUESTS);
});

test("every password goes to the sidecar, and none to the backend", async ({ cluster }) => {
  const seen = new Set();
  await cluster.apply(
    service("web", { backend: closing(({ url, headers }) => seen.add(`${url} ${headers.authorization}`) && 200) }),
    secret("staff", { auth: `ann:${HASHES.apr1}` }),
    withNginx("shop", { "auth-type": "basic", "auth-secret": "staff" }),
  );
  await expect(cluster.get("shop.example.com/page", { auth: `ann:${PASSWORD}` })).toAnswer(200);
  await cluster.settled();
  const password = (n) => ({
    authorization: `Basic ${Buffer.from(`ann:${isStranger(n) ? "wrong" : PASSWORD}`).toString("base64")}`,
  });
  expect(await hammer(cluster, password, byClient)).toEqual(JUDGED);
  expect([...seen]).toEqual(["/page undefined"]);
});

test("the error backend gets only the errors", async ({ routes }) => {
  const statusOf = ({ headers }) => Number(headers["x-code"] ?? headers["x-wanted"]);
  await routes.serve([
    service("web", { backend: closing(statusOf, "web") }),
    service("errors", { backend: closing(statusOf, "errors") }),
    withNginx("shop", { "default-backend": "errors", "custom-http-errors": "404" }),
  ]);
  const wanted = (n) => ({ "x-wanted": n % 4 === 0 ? 200 : 404 });
  expect(await hammer(routes, wanted, (_, { status, body }) => `${status} ${body}`)).toEqual({
    "200 web": REQUESTS * 0.25,
    "404 errors": REQUESTS * 0.75,
  });
});
