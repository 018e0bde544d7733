// `allow` and `deny`. In nginx the first that matches a client decides. Here they become lists that do not overlap.
import ipaddr from "ipaddr.js";
import { InvalidValue, range } from "../annotations/values.ts";
import { SNIPPET_LIMITS } from "../limits.ts";
import { expectArguments } from "./arguments.ts";

/** The clients that the directives admit, and those that they refuse. The two lists have none in common. */
export interface Access {
  allowed: Bits[];
  denied: Bits[];
  /** From `allow all` or `deny all`: what becomes of the other clients. */
  rest?: "allowed" | "denied";
}

/** A range as its family, "4" or "6", and then the bits of its prefix. So a range holds those that start with it. */
type Bits = string;

/** Adds one directive, of whose range only the part counts that no earlier one has decided. */
export function withAccess(before: Access | undefined, list: "allowed" | "denied", args: string[]): Access {
  expectArguments(args, 1);
  const access = before ?? { allowed: [], denied: [] };
  if (args[0] === "all") return { ...access, rest: access.rest ?? list };
  const bits = bitsOf(range(args[0] ?? ""));
  if (access.rest) return access;
  const fresh = without(bits, access[list === "allowed" ? "denied" : "allowed"]);
  if (access.allowed.length + access.denied.length + fresh.length > SNIPPET_LIMITS.ranges) {
    throw new InvalidValue(`it takes the snippet past the limit of ${SNIPPET_LIMITS.ranges} address ranges`);
  }
  return { ...access, [list]: [...access[list], ...fresh] };
}

/** With `orAuthenticated`, `allow` is the clients that need not authenticate. */
export function listsOf(
  { allowed, denied, rest }: Access,
  orAuthenticated = false,
): { allow?: string[]; deny?: string[] } {
  if (rest === "denied") return { allow: toRanges(allowed) };
  const allow = orAuthenticated ? toRanges(rest ? ["4", "6"] : allowed) : undefined;
  return { allow, deny: denied.length > 0 ? toRanges(denied) : undefined };
}

/** What is left of a range without those that are `taken`. */
function without(bits: Bits, taken: Bits[]): Bits[] {
  if (taken.some((one) => bits.startsWith(one))) return [];
  const left: Bits[] = [];
  // Each half is compared only with the ranges inside it, so that a long list stays quick.
  const halve = (whole: Bits, inside: Bits[]): void => {
    if (inside.length === 0) left.push(whole);
    else if (inside.every(({ length }) => length > whole.length)) {
      for (const bit of "01")
        halve(
          whole + bit,
          inside.filter((one) => one[whole.length] === bit),
        );
    }
  };
  halve(
    bits,
    taken.filter((one) => one.startsWith(bits)),
  );
  return left;
}

function bitsOf(cidr: string): Bits {
  const [address, length] = ipaddr.parseCIDR(cidr);
  const bits = address.toByteArray().map((byte) => byte.toString(2).padStart(8, "0"));
  return (address.kind() === "ipv4" ? "4" : "6") + bits.join("").slice(0, length);
}

function toRanges(list: Bits[]): string[] {
  return [...new Set(list)].map((text) => {
    const bits = text.slice(1);
    const bytes = bits.padEnd(text[0] === "4" ? 32 : 128, "0").match(/.{8}/g) ?? [];
    return `${ipaddr.fromByteArray(bytes.map((byte) => Number.parseInt(byte, 2)))}/${bits.length}`;
  });
}
