import { execFileSync } from "node:child_process";
import { generateKeyPairSync, randomBytes, X509Certificate } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pemBlock } from "../../infra/sidecar/tls/pem.ts";
import { programPath } from "../../infra/tooling/programs.mjs";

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
  const serial = options.serial ?? `1${randomBytes(8).toString("hex").slice(1)}`.toUpperCase();
  const alternatives = all.map((name) => `${isIP(name) ? "IP" : "DNS"}:${name}`).join(",");
  const extensions = ca
    ? "basicConstraints = critical,CA:true\nkeyUsage = keyCertSign,cRLSign"
    : `extendedKeyUsage = ${client ? "clientAuth" : "serverAuth"}\nsubjectAltName = ${alternatives}`;

  const files = {
    config: CONFIG + extensions + (options.ocsp ? `\nauthorityInfoAccess = OCSP;URI:${options.ocsp}` : ""),
    index: "",
    serial,
    key,
    signer: issuer?.key ?? key,
    issuer: issuer?.cert ?? "",
  };
  const cert = withOpenssl(files, (openssl) => {
    openssl("req -new -config config -key key -out request -subj", `/CN=${all[0].slice(0, 64)}`);
    return openssl(
      `ca -batch -notext -config config -extensions extensions -in request -keyfile signer ${issuer ? "-cert issuer" : "-selfsign"}`,
      ...["-startdate", stamp(notBefore), "-enddate", stamp(notAfter)],
    );
  });
  return { cert, key, serial };
}

/** The issuer's list, in PEM, with these certificates revoked. */
export function revocationList(issuer: Certificate, revoked: Pick<Certificate, "serial">[]) {
  const index = revoked
    .map(({ serial }) => `R\t491231000000Z\t250101000000Z\t${serial}\tunknown\t/CN=${serial}\n`)
    .join("");
  const files = { config: CONFIG, index, signer: issuer.key, issuer: issuer.cert };
  return withOpenssl(files, (openssl) => openssl("ca -gencrl -crldays 30 -config config -keyfile signer -cert issuer"));
}

/** The test authority's OCSP answer that this certificate is good. */
export function ocspAnswer({ cert, serial }: Certificate): Buffer {
  const { cert: issuer, key } = testAuthority();
  const files = { cert, issuer, key, index: `V\t491231000000Z\t\t${serial}\tunknown\t/CN=${serial}\n` };
  return withOpenssl(files, (openssl) => {
    openssl(
      "ocsp -index index -CA issuer -rsigner issuer -rkey key -issuer issuer -cert cert -no_nonce -ndays 1 -noverify -respout answer",
    );
    return Buffer.from(openssl("base64 -in answer"), "base64");
  });
}

/** Node reads a certificate with a negative serial number, and Go does not. */
export function withNegativeSerial({ cert, key, serial }: Certificate) {
  const der = Buffer.from(new X509Certificate(cert).raw);
  der[der.indexOf(Buffer.from(serial, "hex"))] |= 0x80;
  return { cert: pemBlock("CERTIFICATE", der), key };
}

function stamp(date: Date) {
  return date.toISOString().replace(/[-:T]|\.\d+/g, "");
}

/** Runs `use` in a folder that has these files. */
export function withOpenssl(files: Record<string, string>, use) {
  const cwd = mkdtempSync(join(tmpdir(), "certificate-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const result = use((words: string, ...more: string[]) =>
    execFileSync(programPath("openssl"), [...words.split(" "), ...more], {
      cwd,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 2 ** 24,
    }),
  );
  rmSync(cwd, { recursive: true });
  return result;
}
