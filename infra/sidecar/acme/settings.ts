import { ACME_DEFAULTS, isLetsEncrypt, LETS_ENCRYPT } from "../../../shared/options/acme-defaults.ts";
import type { AcmeSettings, IssuingSettings } from "../../../shared/protocol/document.ts";
import { type AssemblyContext, inOwnNamespace } from "../config/context.ts";
import { parser, SecretFault, textOf } from "../secrets/secret.ts";

/** The published settings, with their defaults and the key for external account binding. */
export interface Settings extends IssuingSettings, Pick<AcmeSettings, "email" | "trustedRoots" | "onDemand"> {
  directory: string;
  /** Absent if none is asked for, or its key cannot be used. An account that is already bound needs none. */
  binding?: { kid: string; hmacKey: string };
}

const MAC_KEY = "acmeEABMacKey";

const macKeyOf = parser((secret) => {
  const text = textOf(secret, MAC_KEY)?.trim();
  if (!text || !/^[\w+/=-]+$/.test(text)) throw new SecretFault(`has no ${MAC_KEY} in base64`);
  return text;
});

/** If the binding's key cannot be used, `context` gets a Warning. */
export function settingsOf(acme: AcmeSettings, context: AssemblyContext): Settings {
  const { directory = LETS_ENCRYPT, email, trustedRoots, onDemand, externalAccount } = acme;
  const issuing = acme.issuing ?? { ...ACME_DEFAULTS, domainLimit: undefined, resolvers: [], httpPort: 80 };
  const domainLimit = issuing.domainLimit ?? (isLetsEncrypt(directory) ? ACME_DEFAULTS.domainLimit : undefined);
  const binding = externalAccount && bindingOf(externalAccount, context);
  return { ...issuing, domainLimit, directory, email, trustedRoots, onDemand, binding };
}

function bindingOf(
  { keyId, secret }: NonNullable<AcmeSettings["externalAccount"]>,
  context: AssemblyContext,
): Settings["binding"] {
  const key = inOwnNamespace(secret, context.layout);
  const hmacKey = macKeyOf(context.secret(key));
  if (!(hmacKey instanceof SecretFault)) return { kid: keyId, hmacKey };
  const effect = "so no ACME account can be bound to acmeEABKeyId.";
  context.warn(context.options, "AcmeKeyUnusable", key, `${hmacKey.message}, ${effect}`);
  return undefined;
}
