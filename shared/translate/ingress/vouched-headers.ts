// An authentication service believes what we say of the client and of the site that it asked for. If other namespaces
// may rely on that service, an Ingress can restate those facts in its own way, but cannot change them.
import type { HeaderEdit } from "../../model/headers.ts";
import { describeTemplate } from "../../model/template.ts";
import { CERTIFICATE_HEADERS, hyphenated } from "../../options/headers.ts";

const ADDRESS = /^<clientAddress>$/;
const HOST = "<host(Header)?>(:(<publicPort>|\\d+))?";
const NEVER = /(?!)/;

/** By header: its true values, as `describeTemplate` writes them. */
const TRUE_VALUES = new Map([
  ...["x-real-ip", "x-forwarded-for", "x-client-ip", "client-ip", "true-client-ip"].map((it) => [it, ADDRESS] as const),
  ...["x-forwarded-host", "x-original-host"].map((name) => [name, new RegExp(`^${HOST}$`)] as const),
  ["x-original-url", new RegExp(`^(<scheme>|https?)://${HOST}(<requestUri>|<path>|/|$)`)],
  ...[...CERTIFICATE_HEADERS, "Forwarded"].map((name) => [hyphenated(name), NEVER] as const),
]);

/** The first header that these edits would give an untrue value, on a route of this host. */
export function forgedHeader(edits: HeaderEdit[], host: string): string | undefined {
  return edits.find((edit) => {
    const form = TRUE_VALUES.get(hyphenated(edit.name));
    if (!form || edit.action === "remove" || edit.value.length === 0) return false;
    const text = describeTemplate(edit.value);
    return !form.test(text) && !form.test(text.replace(host, "<host>"));
  })?.name;
}
