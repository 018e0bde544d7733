import * as z from "zod";
import { normaliseName } from "./domain.ts";
import { choice, flag, list, number, text } from "./row.ts";

export const DELETION_DEFAULTS = { graceSeconds: 60, limitPercent: 50, windowSeconds: 900 };
export const POLICIES = ["sync", "upsert-only", "create-only"] as const;
export const LISTING_SECONDS = 900;

const affix = z
  .string()
  .toLowerCase()
  .max(100)
  .regex(/^([a-z0-9_.-]|%\{record_type\})*$/, "may hold letters, digits, `_`, `.`, `-` and `%{record_type}`")
  .default("");

const domain = z
  .string()
  .overwrite((value) => normaliseName(value) ?? value)
  .refine((value) => normaliseName(value) === value, "not a domain's name");

const zoneId = z.string().overwrite((value) => value.replace("/hostedzone/", "").toUpperCase());

export const dnsOptions = {
  dnsSync: flag(
    true,
    "Keeps Route 53 in step with this cluster's Ingresses and routes, once the stack has `dnsZones`.",
  ),
  dnsZoneIds: list(z.array(zoneId).default([]), "Uses only these of the stack's hosted zones. Empty means all."),
  dnsDomains: list(
    z.array(domain).default([]),
    "Manages only names in these domains, like external-dns's `--domain-filter`. Empty means all.",
  ),
  dnsExcludeDomains: list(
    z.array(domain).default([]),
    "Leaves names in these domains alone, like external-dns's `--exclude-domains`.",
  ),
  dnsPolicy: choice([...POLICIES], "`upsert-only` never deletes a name, and `create-only` never changes one either."),
  dnsOwnerId: text(
    z
      .string()
      .regex(/^[\w.:/@+=-]{1,128}$/, "may hold up to 128 letters, digits and `_.:/@+=-`")
      .optional(),
    "The owner id in the marks, like external-dns's `--txt-owner-id`. By default `STACK:REGION:CLUSTER`.",
  ),
  dnsTxtPrefix: text(affix, "Goes before the names of owner marks, like external-dns's `--txt-prefix`."),
  dnsTxtSuffix: text(affix, "Goes after the first label of owner marks, like external-dns's `--txt-suffix`."),
  dnsTxtWildcard: text(
    z
      .string()
      .toLowerCase()
      .regex(/^[a-z0-9_-]{0,50}$/, "not a DNS label")
      .default(""),
    "Stands for `*` in the names of owner marks, like external-dns's `--txt-wildcard-replacement`.",
  ),
  dnsLegacyAliasMarks: flag(false, "Also marks aliases under `cname-`, to go back to external-dns before 0.22."),
  dnsGraceSeconds: number(
    z.int().min(0).max(86_400).default(DELETION_DEFAULTS.graceSeconds),
    "How long a name's records outlive its last Ingress or route.",
  ),
  dnsDeleteLimitPercent: number(
    z.int().min(0).max(100).default(DELETION_DEFAULTS.limitPercent),
    "A net loss of more than five hosts, and more than this share of the owned ones, waits for `--force`.",
  ),
  dnsDeleteWindowSeconds: number(
    z.int().min(0).max(86_400).default(DELETION_DEFAULTS.windowSeconds),
    "The time over which that loss is counted.",
  ),
  dnsNamesPerNamespace: number(
    z.int().min(1).default(4000),
    "How many names one namespace may ask for. Its names may have three times as many `target` values in all.",
  ),
  dnsListingSeconds: number(
    z.int().min(1).max(86_400).default(LISTING_SECONDS),
    "About how often each zone is listed whole, to repair drift.",
  ),
};
