/** So few that a small cluster can delete its last Ingresses. */
const ALWAYS_ALLOWED = 5;

/** A host in several zones counts once. */
export function countHosts(names: { host: string }[]): number {
  return new Set(names.map(({ host }) => host)).size;
}

export function isOverLimit(removals: { host: string }[], owned: number, limitPercent: number): boolean {
  const count = countHosts(removals);
  return count > ALWAYS_ALLOWED && count * 100 > owned * limitPercent;
}
