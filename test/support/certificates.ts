import { execFileSync } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { programPath } from "../../infra/local/programs.mjs";

export interface Certificate {
  cert: string;
  key: string;
  /** As `serialNumber` of a peer's certificate gives it. */
  serial: string;
}

const DAY = 86_400_000;
const CONFIG = `
[ca]
default_ca = own
[own]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = any
[any]
commonName = supplied
[req]
distinguished_name = any
[extensions]
`;

let authority: Certificate | undefined;

/** The default issuer, which requests made by tests trust. */
export function testAuthority(): Certificate {
  authority ??= certificate("Forecaddie test authority", { ca: true });
  return authority;
}

/** An `issuer` of null, or `ca` with no issuer, makes it self-signed. */
export function certificate(names: string | string[], options = {}): Certificate {
  const { ca = false, client = false, rsa = false, days = 30, issuer = ca ? null : testAuthority() } = options;
  const notAfter = new Date(options.notAfter ?? Date.now() + days * DAY);
  const notBefore = new Date(options.notBefore ?? Math.min(Date.now(), notAfter.getTime()) - DAY);
  const all = [names].flat();
  const pair = rsa
    ? generateKeyPairSync("rsa", { modulusLength: 2048 })
    : generateKeyPairSync("ec", { namedCurve: "P-256" });
  const key = pair.privateKey.export({ type: "pkcs8", format: "pem" });
  const serial = `1${randomBytes(8).toString("hex").slice(1)}`.toUpperCase();
  const alternatives = all.map((name) => `${isIP(name) ? "IP" : "DNS"}:${name}`).join(",");
  const extensions = ca
    ? "basicConstraints = critical,CA:true\nkeyUsage = keyCertSign"
    : `extendedKeyUsage = ${client ? "clientAuth" : "serverAuth"}\nsubjectAltName = ${alternatives}`;

  const cwd = mkdtempSync(join(tmpdir(), "certificate-"));
  const files = {
    config: CONFIG + extensions,
    index: "",
    serial,
    key,
    signer: issuer?.key ?? key,
    issuer: issuer?.cert ?? "",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const openssl = (words: string, ...more: string[]) =>
    execFileSync(programPath("openssl"), [...words.split(" "), ...more], { cwd, encoding: "utf8", stdio: "pipe" });
  const stamp = (date: Date) => date.toISOString().replace(/[-:T]|\.\d+/g, "");
  openssl("req -new -config config -key key -out request -subj", `/CN=${all[0].slice(0, 64)}`);
  const cert = openssl(
    `ca -batch -notext -config config -extensions extensions -in request -keyfile signer ${issuer ? "-cert issuer" : "-selfsign"}`,
    ...["-startdate", stamp(notBefore), "-enddate", stamp(notAfter)],
  );
  rmSync(cwd, { recursive: true });
  return { cert, key, serial };
}
