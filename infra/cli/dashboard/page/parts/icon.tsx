import type { VNode } from "preact";

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18";

/** Strokes on a grid of 24 by 24. */
const PATHS = {
  fleet: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  routes: "M3 12h5c4 0 3-6 7-6h6M8 12c4 0 3 6 7 6h6M18 3l3 3-3 3M18 15l3 3-3 3",
  search: "M11 4a7 7 0 1 0 0 14a7 7 0 0 0 0-14M16 16l5 5",
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4M12 15v2",
  globe: `${RING}M3 12h18M12 3c-5 5-5 13 0 18c5-5 5-13 0-18`,
  clock: `${RING}M12 7v5l3 2`,
  pulse: "M3 12h4l3-8 4 16 3-8h4",
  shield: "M12 3l8 3v6c0 4-3 8-8 9c-5-1-8-5-8-9V6z",
  filter: "M4 5h16l-6 8v6l-4 2v-8z",
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  refresh: "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 3.5v5h-5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  check: "M5 12l5 5 9-10",
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  good: `${RING}M8 12l3 3 5-6`,
  warning: "M12 4l9.5 16h-19zM12 10v4M12 17v.1",
  bad: `${RING}M9 9l6 6M15 9l-6 6`,
  neutral: `${RING}M8 12h8`,
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
