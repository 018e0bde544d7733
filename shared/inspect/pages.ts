// Lambda's answer holds 6 MB, so inspect sends long lists a page at a time. The cluster is read again for each
// page. The cursor names the last item instead of a position, so a change between pages skips or repeats no other item.
import * as z from "zod";
import { compareText, keyOf, type ObjectKey } from "../kube/objects.ts";
import { ANSWER_BYTES, bytesOf } from "../lambda/size.ts";

/** The last item of a page: its list, its sort key, and its index among the items with that key. */
export const cursor = z.strictObject({ list: z.string(), key: z.string(), nth: z.int().nonnegative() });

export type Cursor = z.infer<typeof cursor>;

/** An answer that fits is one page, with no `next`. Otherwise `next` goes into the following request, as `after`. */
export type Paged<Answer> = Answer & { next?: Cursor };

type Fields = Record<string, unknown>;

const byHost = ({ host }: { host: string }): string => host;
const byGateway = ({ gateway }: { gateway: string }): string => gateway;
const inOrder = (): string => "";

/** The path of every list that can be long, in any answer, and the key by which its items are sorted. */
const LISTS: Record<string, (item: never) => string> = {
  routes: ({ id }: { id: string }) => id,
  changes: inOrder,
  pods: ({ pod }: { pod: string }) => pod,
  problems: ({ object }: { object: ObjectKey }) => keyOf(object),
  unconfirmed: byHost,
  certificates: byHost,
  dns: byHost,
  "winner.problems": inOrder,
  losers: inOrder,
  notServed: ({ ingress }: { ingress: string }) => ingress,
  gateways: byGateway,
  "gatewayApi.gateways": byGateway,
  "federation.records": keyOf,
  "federation.dns": byHost,
};

export function pageOf<Answer extends object>(answer: Answer, after?: Cursor, limit = ANSWER_BYTES): Paged<Answer> {
  if (!after && bytesOf(answer) <= limit) return answer;
  const paths = Object.keys(LISTS).filter((path) => listAt(answer, path));
  const page: Paged<Answer> = paths.reduce((rest, path) => withList(rest, path, []), answer);
  let room = limit - bytesOf(page);
  let last: Cursor | undefined;
  for (const { item, place } of paths.flatMap((path) => placed(answer, path))) {
    if (after && compare(place, after) <= 0) continue;
    room -= bytesOf(item) + 1;
    if (room < 0 && last) return { ...page, next: last };
    listAt(page, place.list)?.push(item);
    last = place;
  }
  return page;
}

/** Fetches every page and joins their lists. The other fields come from the first page. */
export async function followPages<Answer extends object>(
  ask: (after?: Cursor) => Promise<Paged<Answer>>,
): Promise<Answer> {
  let { next, ...whole } = await ask();
  while (next) {
    const page = await ask(next);
    for (const path of Object.keys(LISTS)) {
      const earlier = listAt(whole, path);
      if (earlier) whole = withList(whole, path, earlier.concat(listAt(page, path) ?? []));
    }
    ({ next } = page);
  }
  return whole as Answer;
}

function placed(answer: object, list: string): { item: unknown; place: Cursor }[] {
  const groups = Map.groupBy(listAt(answer, list) ?? [], (item) => LISTS[list]?.(item as never) ?? "");
  return [...groups]
    .sort(([a], [b]) => compareText(a, b))
    .flatMap(([key, items]) => items.map((item, nth) => ({ item, place: { list, key, nth } })));
}

function compare(a: Cursor, b: Cursor): number {
  const rank = ({ list }: Cursor): number => Object.keys(LISTS).indexOf(list);
  return (a.list === b.list ? 0 : rank(a) - rank(b)) || compareText(a.key, b.key) || a.nth - b.nth;
}

function listAt(answer: object, path: string): unknown[] | undefined {
  const found = path.split(".").reduce<unknown>((holder, field) => (holder as Fields | undefined)?.[field], answer);
  return Array.isArray(found) ? found : undefined;
}

function withList<Holder extends object>(holder: Holder, path: string, list: unknown[]): Holder {
  const [field = "", ...rest] = path.split(".");
  const inner = (holder as Fields)[field] as Fields;
  return { ...holder, [field]: rest.length > 0 ? withList(inner, rest.join("."), list) : list };
}
