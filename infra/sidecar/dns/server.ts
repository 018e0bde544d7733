import net, { isIPv6, SocketAddress } from "node:net";
import { type Answer, type Packet, type Question, streamDecode, streamEncode } from "dns-packet";
import { avoidingLabel, NEXT_POD, POD_ZONE } from "../../../shared/protocol/pods.ts";
import type { RemoteLookup } from "./external-names.ts";

export interface Lookups {
  pods(label: string): string[] | undefined;
  remote: RemoteLookup;
}

/** As many records as surely fit in a DNS message. */
const RECORD_LIMIT = 900;
const AUTHORITATIVE_WITH_RECURSION = 0x0480;
const [SERVER_FAILURE, NO_SUCH_NAME] = [2, 3];

/**
 * Answers Caddy's DNS queries for backends' pods and for external names. It serves only TCP, because over UDP Go reads
 * no more than 75 addresses.
 */
export function dnsServer(lookups: Lookups): net.Server {
  return net.createServer({ noDelay: true }, (socket) => {
    let pending = Buffer.alloc(0);
    const close = (): void => void socket.destroy();
    socket.on("error", close);
    socket.on("data", (chunk: Buffer) => {
      pending = Buffer.concat([pending, chunk]);
      try {
        for (let query = firstQuery(pending); query; query = firstQuery(pending)) {
          pending = pending.subarray(2 + pending.readUInt16BE());
          answer(query, lookups)
            .then((packet) => socket.write(streamEncode(packet)))
            .catch(close);
        }
      } catch {
        close();
      }
    });
  });
}

/** A message starts with its length, in two bytes. */
function firstQuery(bytes: Buffer): Packet | null {
  return bytes.length < 2 ? null : streamDecode(bytes);
}

async function answer({ id, questions = [] }: Packet, lookups: Lookups): Promise<Packet> {
  const [question = { name: "", type: "A" }] = questions;
  const respond = (code: number, answers: Answer[] = []): Packet => {
    return { type: "response", id, flags: AUTHORITATIVE_WITH_RECURSION | code, questions, answers };
  };
  const addresses = await addressesOf(question, lookups).catch(() => null);
  if (!addresses) return respond(addresses === null ? SERVER_FAILURE : NO_SUCH_NAME);
  const answers = addresses
    .slice(0, RECORD_LIMIT)
    .map((data): Answer => ({ type: data.includes(":") ? "AAAA" : "A", name: question.name, data }))
    .filter(({ type }) => type === question.type);
  return respond(0, answers);
}

async function addressesOf({ name, type }: Question, { pods, remote }: Lookups): Promise<string[] | undefined> {
  if (`${name}.`.endsWith(`.${POD_ZONE}`)) return podsNamed(name.slice(0, -POD_ZONE.length), pods);
  return type === "A" || type === "AAAA" ? remote(name, type) : [];
}

/** `name` is a backend's label. For a request's retry, a label before it names the pod that could not be dialled. */
function podsNamed(name: string, pods: Lookups["pods"]): string[] | undefined {
  const labels = name.split(".");
  const wantsNext = labels.length > 1 && labels[0] === NEXT_POD;
  const [label = "", avoided] = labels.slice(wantsNext ? 1 : 0).reverse();
  const all = pods(label);
  if (!avoided || !all || all.length === 1) return all;
  const at = all.findIndex((address) => avoidingLabel(shortest(address).split(/[.:]/)) === avoided);
  if (at < 0) return all;
  return wantsNext ? all.slice((at + 1) % all.length).slice(0, 1) : all.toSpliced(at, 1);
}

/** Caddy writes an IPv6 address in its shortest form, and an EndpointSlice need not. */
function shortest(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: "ipv6" }).address : address;
}
