import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  randomBytes,
  sign,
  X509Certificate,
} from "node:crypto";
import { type Certificate, certificate, testAuthority } from "../../support/certificates.ts";

const SPKI = { type: "spki", format: "der" };
const ECDSA_WITH_SHA256 = Buffer.from("300a06082a8648ce3d040302", "hex");

/**
 * Returns a function that issues a certificate, with a key of its own, for any name as long as `sample`. openssl would
 * take minutes for 20,000. So it makes one, and the others are copies with a new name, serial, key and signature.
 */
export function issuerFor(sample: string): (name: string) => Certificate {
  const model = certificate(sample);
  const { raw } = new X509Certificate(model.cert);
  // The signed part is the first element of the outer sequence. Both have a header of four bytes.
  const signed = raw.subarray(4, 8 + raw.readUInt16BE(6)).toString("latin1");
  const modelKey = createPublicKey(model.key).export(SPKI).toString("latin1");
  const signer = createPrivateKey(testAuthority().key);
  return (name) => {
    const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const serial = `1${randomBytes(8).toString("hex").slice(1)}`.toUpperCase();
    const text = signed
      .replaceAll(sample, name)
      .replace(bytesOf(model.serial), () => bytesOf(serial))
      .replace(modelKey, () => publicKey.export(SPKI).toString("latin1"));
    const body = Buffer.from(text, "latin1");
    const signature = sign("sha256", body, signer);
    const content = Buffer.concat([body, ECDSA_WITH_SHA256, Buffer.of(0x03, signature.length + 1, 0), signature]);
    const der = Buffer.concat([Buffer.of(0x30, 0x82, content.length >> 8, content.length & 0xff), content]);
    const lines = der.toString("base64").replace(/.{1,64}/g, "$&\n");
    const cert = `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
    return { cert, key: privateKey.export({ type: "pkcs8", format: "pem" }), serial };
  };
}

function bytesOf(hex: string): string {
  return Buffer.from(hex, "hex").toString("latin1");
}
