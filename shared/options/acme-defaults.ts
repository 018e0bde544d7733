// The sidecar needs these too, for a config that the first release published. It does not load the table of options.
export const LETS_ENCRYPT = "https://acme-v02.api.letsencrypt.org/directory";

/** The order and domain limits are Let's Encrypt's. */
export const ACME_DEFAULTS = { orderLimit: 300, domainLimit: 50, onDemandLimit: 20, keepSeconds: 30 * 86_400 };

/** Whether the directory is Let's Encrypt's, and not its staging service or another CA. */
export function isLetsEncrypt(directory = LETS_ENCRYPT): boolean {
  return URL.parse(directory)?.host === new URL(LETS_ENCRYPT).host;
}
