import dgram from "node:dgram";
import { once } from "node:events";
import net from "node:net";
import { decode, encode, streamEncode } from "dns-packet";
import { freePort } from "../programs.ts";

/**
 * A stand-in for public DNS, over UDP and TCP. Every name has the address `host`, unless `addresses` says otherwise.
 * `textsOf` gives a name's TXT values.
 */
export async function startResolver(host = "127.0.0.1") {
  const port = await freePort();
  const resolver = { address: `${host}:${port}`, addresses: new Map(), textsOf: async (_name) => [] };
  const answer = async (message: Buffer) => {
    const { id, questions } = decode(message);
    const [{ name, type }] = questions;
    const lookups = { A: (one) => resolver.addresses.get(one) ?? [host], TXT: (one) => resolver.textsOf(one) };
    const answers = ((await lookups[type]?.(name.toLowerCase())) ?? []).map((data) => ({ type, name, data }));
    return { type: "response", id, flags: 0x0480, questions, answers };
  };
  const udp = dgram.createSocket("udp4", async (message, peer) => {
    const packet = encode(await answer(message));
    if (tcp.listening) udp.send(packet, peer.port, peer.address);
  });
  const tcp = net.createServer((socket) =>
    socket.on("error", () => {}).once("data", async (data) => socket.end(streamEncode(await answer(data.subarray(2))))),
  );
  await Promise.all([once(udp.bind(port, host), "listening"), once(tcp.listen(port, host), "listening")]);
  return Object.assign(resolver, { close: () => [tcp, udp].map((server) => server.close()) });
}
