// The page's address holds all of a view's state, so that it can be shared, reloaded and gone back to.
import { useEffect, useState } from "preact/hooks";

export type Params = Record<string, string | number | undefined>;

const MOVED = "forecaddie:moved";

export function addressOf(path: string, params: Params = {}): string {
  const given = Object.entries(params).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export function param(name: string): string {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** The present address, with some parameters changed. */
export function addressWith(params: Params): string {
  return addressOf(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...params });
}

export function go(address: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event(MOVED));
}

/** Changes a filter. The list returns to its first page, and the browser's history gets no entry for each keystroke. */
export function setFilter(params: Params): void {
  go(addressWith({ ...params, page: undefined }), { replace: true });
}

/** For the root component: draws it again whenever the address changes, and follows links without a reload. */
export function useAddress(): void {
  const [, setAddress] = useState(location.href);
  useEffect(() => {
    for (const event of [MOVED, "popstate"]) addEventListener(event, () => setAddress(location.href));
    addEventListener("click", followLink);
  }, []);
}

function followLink(event: MouseEvent): void {
  const href = (event.target as Element).closest("a")?.getAttribute("href");
  if (!href?.startsWith("/") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(href);
}
