// The token arrives in the printed address. It moves to the storage of this host and port, where other tabs find it,
// so an address that is copied from the browser does not hold it.

const KEY = "token";

/** Returns whether the address had a token. */
export function takeToken(): boolean {
  const given = new URLSearchParams(location.hash.slice(1)).get(KEY);
  if (!given) return false;
  localStorage.setItem(KEY, given);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export function authorization(): string {
  return `Bearer ${encodeURIComponent(localStorage.getItem(KEY) ?? "")}`;
}
