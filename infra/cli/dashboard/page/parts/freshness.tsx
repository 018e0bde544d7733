import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ago } from "../../../../../shared/runtime/phrases.ts";
import { oldestShown, refreshNow } from "../data.ts";
import { Icon } from "./icon.tsx";

/** Longer than any view waits between two readings. */
const STALE_MS = 90_000;

export function Freshness(): VNode {
  const [now, setNow] = useState(Date.now());
  const [busy, setBusy] = useState(false);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 500);
    return () => clearInterval(timer);
  }, []);
  const refresh = (): void => {
    setBusy(true);
    void refreshNow().then(() => setBusy(false));
  };
  const at = oldestShown();
  return (
    <>
      {at && (
        <span class={now - at > STALE_MS ? "age warning" : "age good"}>Updated {ago(new Date(at).toISOString())}</span>
      )}
      <button type="button" class="square" aria-label="Refresh" title="Refresh" aria-busy={busy} onClick={refresh}>
        <Icon name="refresh" />
      </button>
    </>
  );
}
