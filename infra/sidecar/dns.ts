import net from "node:net";
import { type Answer, type Packet, streamDecode, streamEncode } from "dns-packet";

type Lookup = (label: string) => string[] | undefined;

/** As many records as surely fit in a DNS message. */
const RECORD_LIMIT = 900;
const AUTHORITATIVE_WITH_RECURSION = 0x0480;
const NO_SUCH_NAME = 3;

/** Answers Caddy's questions about pods. It speaks TCP alone: over UDP, Go reads no more than 75 addresses. */
export function dnsServer(lookup: Lookup): net.Server {
  return net.createServer({ noDelay: true }, (socket) => {
    let pending = Buffer.alloc(0);
    socket.on("error", () => socket.destroy());
    socket.on("data", (chunk: Buffer) => {
      pending = Buffer.concat([pending, chunk]);
      try {
        for (let query = streamDecode(pending); query; query = streamDecode(pending)) {
          pending = pending.subarray(2 + pending.readUInt16BE());
          socket.write(streamEncode(answer(query, lookup)));
        }
      } catch {
        socket.destroy();
      }
    });
  });
}

function answer({ id, questions = [] }: Packet, lookup: Lookup): Packet {
  const { name = "", type } = questions[0] ?? {};
  const pods = lookup(name.split(".", 1)[0] ?? "");
  const answers = (pods ?? [])
    .slice(0, RECORD_LIMIT)
    .map((data): Answer => ({ type: data.includes(":") ? "AAAA" : "A", name, data }))
    .filter((record) => record.type === type);
  return { type: "response", id, flags: AUTHORITATIVE_WITH_RECURSION | (pods ? 0 : NO_SUCH_NAME), questions, answers };
}
