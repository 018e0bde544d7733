// Stands between the sidecar and pebble, to count its calls and to be the CA that pebble cannot be: one that stalls,
// refuses, throttles or gives advice on renewal.
import { once } from "node:events";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { testAuthority } from "../certificates.ts";

const STEPS = {
  dir: "directory",
  "sign-me-up": "account",
  "order-plz": "order",
  authZ: "authorization",
  chalZ: "challenge",
  "my-order": "poll",
  "finalize-order": "finalize",
  certZ: "download",
  advice: "advice",
};

export function problem(status: number, type: string, detail: string, headers = {}) {
  const body = JSON.stringify({ type: `urn:ietf:params:acme:error:${type}`, detail });
  return { status, headers: { "content-type": "application/problem+json", ...headers }, body };
}

export async function startFront(pebblePort: number, credentials, host: string) {
  const agent = new https.Agent({ keepAlive: true, ca: testAuthority().cert });
  /** By a URL's path, the host that it is about. */
  const hosts = new Map();
  const front = {
    /** Each has a `step`, and where they apply a `host`, a `payload` and a `status`. */
    calls: [],
    /** Gets each call, and a function that passes it to pebble. Returns the answer. */
    intercept: (_call, forward) => forward(),
    /** If set, the directory offers renewal information. It gets a certificate's id, and gives the window. */
    advise: undefined,
  };

  async function forward({ method, url, headers }, sent: Buffer, call) {
    if (call.step === "advice") {
      const body = JSON.stringify({ suggestedWindow: front.advise(url.split("/").at(-1)) });
      return { status: 200, headers: { "retry-after": "1" }, body };
    }
    const options = { host: "127.0.0.1", port: pebblePort, servername: "localhost", path: url, method, headers, agent };
    const [response] = await once(https.request(options).end(sent), "response");
    const { "content-length": _, ...kept } = response.headers;
    let body = (await buffer(response)).toString();
    for (const [, path] of `"${kept.location}"${body}`.matchAll(/"https:\/\/[^/"]+([^"]+)"/g))
      if (call.host) hosts.set(path, call.host);
    if (call.step === "directory" && front.advise)
      body = JSON.stringify({ ...JSON.parse(body), renewalInfo: `https://${headers.host}/advice` });
    return { status: response.statusCode, headers: kept, body };
  }

  const server = https.createServer(credentials, async (request, response) => {
    try {
      const sent = await buffer(request);
      const payload = JSON.parse(
        Buffer.from(JSON.parse(sent.toString() || "{}").payload ?? "", "base64url").toString() || "{}",
      );
      const about = payload.identifiers?.[0].value ?? hosts.get(request.url);
      const call = { step: STEPS[request.url.split("/")[1]], host: about, payload };
      front.calls.push(call);
      const pass = async () => {
        const answer = await forward(request, sent, call);
        call.status = answer.status;
        return answer;
      };
      const { status, headers, body } = await front.intercept(call, pass);
      response.writeHead(status, headers).end(body);
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, host), "listening");
  const close = () => {
    server.close();
    server.closeAllConnections();
    agent.destroy();
  };
  return Object.assign(front, { directory: `https://${host}:${server.address().port}/dir`, close });
}
