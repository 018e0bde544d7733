import dgram from "node:dgram";
import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { decode, encode } from "dns-packet";

/** A DNS server on loopback, over UDP. `addressesOf` gives a name's addresses, or undefined if it does not exist. */
async function startUdpDns(addressesOf: (name: string) => string[] | undefined, port = 0) {
  const socket = dgram.createSocket("udp4", (message, peer) => {
    const { id, questions } = decode(message);
    const [{ name, type }] = questions;
    const answers = addressesOf(name.toLowerCase())
      ?.filter((data) => type === (data.includes(":") ? "AAAA" : "A"))
      .map((data) => ({ type, name, data }));
    const flags = answers ? 0x0480 : 0x0483;
    socket.send(encode({ type: "response", id, flags, questions, answers }), peer.port, peer.address);
  });
  await once(socket.bind(port, "127.0.0.1"), "listening");
  return socket;
}

/** A stand-in for public DNS. It knows what a test puts in `names`: for each name, its addresses. */
export async function startZone() {
  const names = new Map<string, string[]>();
  const socket = await startUdpDns((name) => names.get(name));
  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${socket.address().port}`]);
  return { names, resolver, close: () => socket.close() };
}
