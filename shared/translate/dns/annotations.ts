import parseDuration from "parse-duration";
import * as z from "zod";
import type { KubeObject } from "../../kube/objects.ts";
import type { ObjectReference, Problem } from "../../kube/problem.ts";
import { normaliseAddress } from "../../model/dns.ts";
import {
  DNS_OPT_OUT,
  EXTERNAL_DNS,
  externalDnsKey,
  hostSourceOf,
  listItems,
  readHostnames,
} from "../ingress/ownership/hostnames.ts";

export interface DnsAnnotations {
  optedOut: boolean;
  /** An invalid annotation leaves it unknown where the hosts should point, so their records stay as they are. */
  unclear: boolean;
  /** `hostname` has an invalid item, so no record that is marked for this object is deleted. */
  unclearNames: boolean;
  useRuleHosts: boolean;
  hostnames: string[];
  targets: string[];
  /** Null if it is invalid. */
  ttl?: number | null;
  alias: boolean;
  weighting?: { setId: string; weight: number };
  problems: Problem[];
}

const HOST_SOURCES = ["annotation-only", "defined-hosts-only"];
const SUPPORTED = [
  ...["hostname", "target", "ttl", "controller", "ingress-hostname-source", "gateway-hostname-source"],
  ...["alias", "set-identifier", "aws-weight"],
];
/** Unsupported routing policies. With `set-identifier` they decide who gets traffic, so they cannot be ignored. */
const ROUTING = /\/aws-(region|failover|geo|multi-value|health-check)/;
const MAX_TTL = 2 ** 31 - 1;
const MAX_WEIGHT = 255;
const STAYS = "so the DNS records stay as they are";

export function readAnnotations(source: KubeObject, object: ObjectReference): DnsAnnotations {
  const { optedOut, names: hostnames, invalid } = readHostnames(source);
  if (optedOut) {
    const nothing = { hostnames, targets: [], problems: [], alias: false };
    return { ...nothing, optedOut, unclear: false, unclearNames: false, useRuleHosts: false };
  }
  const reader = new Reader(source, object);
  const flag = (text: string): boolean | undefined => z.stringbool().safeParse(text).data;
  const enabled = reader.read(DNS_OPT_OUT, flag, `"true" or "false", ${STAYS}`);
  const from = reader.read(hostSourceOf(object), hostSource, `${HOST_SOURCES.join(" or ")}, ${STAYS}`);
  const targets = reader.read("target", addressList, `a list of addresses or host names, ${STAYS}`);
  const alias = reader.read("alias", flag, `"true" or "false", ${STAYS}`);
  const ttl = reader.read("ttl", parseTtl, "a number of seconds or a duration such as 5m, so the TTL stays as it is");
  if (invalid[0]) {
    const rule = "a host name, which has only letters, digits and hyphens";
    const effect = `That name gets no records, and none of this ${object.kind}'s is deleted`;
    reader.warn("hostname", `holds ${quoted(invalid[0])}, which is not ${rule}. ${effect}`);
  }
  const weighting = readWeighting(reader);
  return {
    optedOut,
    unclear: [enabled, from, targets, alias, weighting].includes(null),
    unclearNames: invalid.length > 0,
    useRuleHosts: from !== "annotation-only",
    hostnames,
    targets: targets ?? [],
    ttl,
    alias: alias ?? false,
    weighting: weighting ?? undefined,
    problems: reader.problems,
  };
}

/** Reads annotations and collects their problems. A `name` is a whole key, or a name under external-dns's prefixes. */
class Reader {
  readonly problems: Problem[] = [];
  readonly annotations: Record<string, string>;
  readonly #source: KubeObject;
  readonly #object: ObjectReference;

  constructor(source: KubeObject, object: ObjectReference) {
    this.#source = source;
    this.#object = object;
    this.annotations = source.metadata.annotations ?? {};
  }

  /** Returns `undefined` if the annotation is absent, and `null` if it is invalid. */
  read<T>(name: string, parse: (text: string) => T | undefined, expected: string): T | undefined | null {
    const text = this.annotations[this.#keyOf(name)]?.trim();
    if (!text) return undefined;
    const value = parse(text) ?? null;
    if (value === null) this.warn(name, `is ${quoted(text)}, which is not ${expected}`);
    return value;
  }

  warn(name: string, text: string): void {
    const key = this.#keyOf(name);
    const [object, field] = [this.#object, ["metadata", "annotations", key]];
    this.problems.push({ object, reason: "InvalidDnsAnnotation", message: `Annotation "${key}" ${text}.`, field });
  }

  #keyOf(name: string): string {
    return name.includes("/") ? name : externalDnsKey(this.#source, name);
  }
}

/** Also warns of unsupported annotations, because their effect depends on `set-identifier`. */
function readWeighting(reader: Reader): DnsAnnotations["weighting"] | null {
  const setId = reader.read("set-identifier", parseSetId, `up to 128 plain characters, ${STAYS}`);
  const weight = reader.read("aws-weight", parseWeight, `a whole number from 0 to ${MAX_WEIGHT}, ${STAYS}`);
  const unsupported = Object.keys(reader.annotations).filter(isUnsupported).sort();
  const routing = setId === undefined ? [] : unsupported.filter((key) => ROUTING.test(key));
  for (const key of unsupported)
    reader.warn(key, `is not supported, ${routing.includes(key) ? STAYS : "and is ignored"}`);
  if (setId === null || weight === null || routing.length > 0) return null;
  if (setId !== undefined && weight !== undefined) return { setId, weight };
  if (weight !== undefined) reader.warn("aws-weight", "is ignored without set-identifier");
  if (setId === undefined) return undefined;
  reader.warn("set-identifier", `needs aws-weight, ${STAYS}`);
  return null;
}

function parseSetId(text: string): string | undefined {
  return /^[ -~]{1,128}$/.test(text) ? text : undefined;
}

function parseWeight(text: string): number | undefined {
  return /^\d+$/.test(text) && Number(text) <= MAX_WEIGHT ? Number(text) : undefined;
}

/** Whole seconds, from a number or a duration in Go's notation. */
function parseTtl(text: string): number | undefined {
  const isDuration = text.length < 40 && /^(\d+(\.\d+)? ?(ms|s|m|h) ?)+$/i.test(text);
  const seconds = /^\d+$/.test(text) ? Number(text) : isDuration ? Math.floor(parseDuration(text, "s") ?? 0) : 0;
  return seconds >= 1 && seconds <= MAX_TTL ? seconds : undefined;
}

function isUnsupported(key: string): boolean {
  return EXTERNAL_DNS.some((prefix) => key.startsWith(prefix) && !SUPPORTED.includes(key.slice(prefix.length)));
}

function hostSource(text: string): string | undefined {
  return HOST_SOURCES.find((word) => word === text.toLowerCase());
}

function addressList(text: string): string[] | undefined {
  const typed = listItems(text);
  const addresses = typed.flatMap((item) => normaliseAddress(item) ?? []);
  return addresses.length > 0 && addresses.length === typed.length ? addresses : undefined;
}

function quoted(text: string): string {
  return JSON.stringify(text.slice(0, 100));
}
