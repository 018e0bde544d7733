import type { HostCertificate } from "../../../shared/inspect/certificates.ts";
import { compareText } from "../../../shared/kube/objects.ts";
import { count } from "../../../shared/runtime/phrases.ts";
import { dim, red, table, yellow } from "../output.ts";

/** The most hosts that are listed. `--json` has them all. */
const MOST_HOSTS = 20;
const DAY_MS = 86_400_000;

/** Those that lack a certificate come first, and then those that expire soonest. */
export function certificateLines(certificates: HostCertificate[] = []): string[] {
  const urgency = ({ missing, expiresAt = "never" }: HostCertificate): string => (missing ? "" : expiresAt);
  const sorted = certificates.toSorted((a, b) => compareText(urgency(a), urgency(b)));
  const rows = sorted.slice(0, MOST_HOSTS).map((certificate) => [certificate.host, describeCertificate(certificate)]);
  const rest = sorted.length - rows.length;
  return [...table(rows), ...(rest > 0 ? [dim(`and ${rest} more, which --json lists`)] : [])];
}

export function describeCertificate({ source, missing, secret, issuer, expiresAt }: HostCertificate): string {
  const standIn = secret ? `the default, Secret ${secret}` : "a self-signed one";
  if (missing)
    return yellow(`${source === "acme" ? "none from ACME yet" : "its Secret cannot be used"}, so ${standIn}`);
  if (!expiresAt) return standIn;
  const origin = { acme: "ACME", secret: `Secret ${secret}`, default: standIn }[source];
  const days = Math.floor((Date.parse(expiresAt) - Date.now()) / DAY_MS);
  const expiry =
    days < 0
      ? red(`expired on ${expiresAt.slice(0, 10)}`)
      : `expires on ${expiresAt.slice(0, 10)} (in ${count(days, "day")})`;
  return `${origin}, issued by ${issuer || "an unnamed authority"}, ${expiry}`;
}
