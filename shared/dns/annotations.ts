import parseDuration from "parse-duration";
import * as z from "zod";
import { PREFIX } from "../kube/names.ts";
import { type Ingress, ingresses } from "../kube/objects.ts";
import { type Problem, referenceTo } from "../kube/problem.ts";
import { APEX_LABEL } from "./marks.ts";
import { normaliseAddress, normaliseName } from "./names.ts";

export interface DnsAnnotations {
  /** Where the hosts should point is not known, so their records stay as they are. */
  unclear: boolean;
  useRuleHosts: boolean;
  hostnames: string[];
  targets: string[];
  ttl?: number;
  problems: Problem[];
}

const OPT_OUT = `${PREFIX}/dns`;
/** The first wins where an Ingress has both. */
const PREFIXES = ["external-dns.kubernetes.io/", "external-dns.alpha.kubernetes.io/"];
const HOST_SOURCES = ["annotation-only", "defined-hosts-only"];
const SUPPORTED = ["hostname", "target", "ttl", "controller", "ingress-hostname-source"];
const MAX_TTL = 2 ** 31 - 1;
const LIST_LIMIT = 1000;

export function readAnnotations(ingress: Ingress): DnsAnnotations {
  const all = ingress.metadata.annotations ?? {};
  const problems: Problem[] = [];
  const warn = (key: string, text: string): void => {
    const [object, field] = [referenceTo(ingresses, ingress), ["metadata", "annotations", key]];
    problems.push({ object, reason: "InvalidDnsAnnotation", message: `Annotation "${key}" ${text}.`, field });
  };
  const keyFor = (name: string): string =>
    PREFIXES.map((prefix) => prefix + name).find((key) => all[key]?.trim()) ?? "";
  /** Absent is `undefined`, and invalid is `null`. */
  const read = <T>(key: string, parse: (text: string) => T | undefined, fault: string): T | undefined | null => {
    const text = all[key]?.trim();
    const value = text ? (parse(text) ?? null) : undefined;
    if (value === null) warn(key, `is ${JSON.stringify(text?.slice(0, 100))}, which is not ${fault}`);
    return value;
  };

  const stays = "so the DNS records stay as they are";
  const enabled = read(OPT_OUT, (text) => z.stringbool().safeParse(text).data, `"true" or "false", ${stays}`);
  const controller = all[keyFor("controller")]?.trim() ?? "dns-controller";
  if (enabled === false || controller !== "dns-controller") {
    return { unclear: false, useRuleHosts: false, hostnames: [], targets: [], problems };
  }
  const source = read(keyFor("ingress-hostname-source"), hostSource, `${HOST_SOURCES.join(" or ")}, so it is ignored`);
  const targets = read(
    keyFor("target"),
    addressList,
    `a list of up to ${LIST_LIMIT} addresses or host names, ${stays}`,
  );
  const ttl = read(keyFor("ttl"), parseTtl, "a number of seconds or a duration such as 5m, so the default is used");
  const typed = source === "defined-hosts-only" ? [] : items(all[keyFor("hostname")] ?? "");
  const invalid = typed.find((text) => !hostName(text));
  if (invalid) warn(keyFor("hostname"), `holds ${JSON.stringify(invalid.slice(0, 100))}, which is not a host name`);

  const hasRouting = keyFor("set-identifier") !== "";
  for (const key of Object.keys(all).filter(isUnsupported).sort()) {
    warn(key, `is not supported, ${hasRouting ? `${stays}. An IngressDNSRecord weights clusters` : "and is ignored"}`);
  }
  return {
    unclear: enabled === null || targets === null || hasRouting,
    useRuleHosts: source !== "annotation-only",
    hostnames: typed.flatMap((text) => hostName(text) ?? []),
    targets: targets ?? [],
    ttl: ttl ?? undefined,
    problems,
  };
}

/** Whole seconds, from a number or a duration in Go's notation. */
function parseTtl(text: string): number | undefined {
  const isDuration = text.length < 40 && /^(\d+(\.\d+)? ?(ms|s|m|h) ?)+$/i.test(text);
  const seconds = /^\d+$/.test(text) ? Number(text) : isDuration ? Math.floor(parseDuration(text, "s") ?? 0) : 0;
  return seconds >= 1 && seconds <= MAX_TTL ? seconds : undefined;
}

function isUnsupported(key: string): boolean {
  return PREFIXES.some((prefix) => key.startsWith(prefix) && !SUPPORTED.includes(key.slice(prefix.length)));
}

function hostSource(text: string): string | undefined {
  return HOST_SOURCES.find((word) => word === text.toLowerCase());
}

function hostName(text: string): string | undefined {
  const name = normaliseName(text);
  return name?.startsWith(`${APEX_LABEL}.`) ? undefined : name;
}

function addressList(text: string): string[] | undefined {
  const typed = items(text);
  const addresses = typed.length > LIST_LIMIT ? [] : typed.flatMap((item) => normaliseAddress(item) ?? []);
  return addresses.length === typed.length ? addresses : undefined;
}

function items(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}
