// What a view shows while it has no data: loading, empty or failed.
import type { VNode } from "preact";
import { type ClusterReading, isAwaited, type Reading } from "../data.ts";
import { Ago, lines, type Parent } from "./basics.tsx";
import { Icon, type IconName } from "./icon.tsx";

export function Loading(): VNode {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ icon = "search", title, children }: Parent & { icon?: IconName; title: string }): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

/** Draws nothing unless the reading has failed. */
export function Failed({ title, reading }: { title: string; reading: Reading<unknown> }): VNode | null {
  const { failure, at } = reading;
  if (!failure) return null;
  return (
    <div class="notice bad">
      <Icon name="bad" />
      <div>
        <strong role="alert">{title}</strong>
        {lines([failure.error, failure.remedy ?? ""].filter(Boolean))}
        {at && (
          <p>
            What is shown was read <Ago time={new Date(at).toISOString()} />.
          </p>
        )}
      </div>
    </div>
  );
}

export function Caveat({ text }: { text?: string }): VNode | null {
  if (!text) return null;
  return (
    <div class="notice warning">
      <Icon name="warning" />
      <div>{lines([text])}</div>
    </div>
  );
}

/** Shows its children as soon as one cluster has answered, and marks the clusters that they lack. */
export function Answered({ readings, children }: Parent & { readings: ClusterReading<unknown>[] }): VNode {
  const awaited = readings.filter(isAwaited).map(({ cluster }) => cluster);
  const hasData = readings.some(({ data }) => data);
  // If the command itself is gone, the page already says so once.
  const failed = readings.filter(({ failure }) => failure?.status || !hasData);
  return (
    <>
      {failed.map((reading) => (
        <Failed key={reading.cluster} title={`${reading.cluster} cannot be read`} reading={reading} />
      ))}
      {hasData && awaited.length > 0 && (
        <p class="muted" role="status">
          Still reading {awaited.join(", ")}…
        </p>
      )}
      {hasData ? children : awaited.length > 0 && <Loading />}
    </>
  );
}
