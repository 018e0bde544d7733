const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };

/** `/` goes to the view's search box. From there, the arrows go through the rows of its list. */
export function handleKey(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const target = event.target as HTMLElement;
  const search = document.querySelector<HTMLElement>("main [data-search]");
  let next: HTMLElement | null | undefined;
  const step = STEPS[event.key];
  if (event.key === "/" && !target.matches("input, textarea, select")) next = search;
  else if (step) {
    const stops = [search, ...document.querySelectorAll<HTMLElement>("main td:first-child a")];
    if (stops.includes(target)) next = stops[stops.indexOf(target) + step];
  }
  if (!next) return;
  event.preventDefault();
  next.focus();
}
