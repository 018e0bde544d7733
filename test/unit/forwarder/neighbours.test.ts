import { expect, test } from "vitest";
import { MOST_NEIGHBOURS, Neighbours } from "../../../infra/forwarder/neighbours.ts";

const on = (name: string, ...hosts) => ({ metadata: { name }, spec: { rules: hosts.map((host) => ({ host })) } });

function watching(...listed) {
  const neighbours = new Neighbours();
  for (const ingress of listed) neighbours.listed(ingress);
  return (ingress, now = 0) => neighbours.changed(ingress.metadata, ingress, now)?.map(({ name }) => name);
}

test("a change names the recent ones on its hosts, also on a host that it gives up", () => {
  const change = watching(on("old", "shop.test"), on("calm", "shop.test"));
  expect(change(on("new", "shop.test"))).toEqual([]);
  expect(change(on("other", "blog.test"))).toEqual([]);
  expect(change(on("old", "elsewhere.test"))).toEqual(["new"]);
  expect(change(on("late", "shop.test"), 200_000)).toEqual([]);
});

test("a host and its wildcard name each other, and every host names the rules with no host", () => {
  const change = watching();
  change(on("shop", "shop.a.test"));
  expect(change(on("wild", "*.a.test"))).toEqual(["shop"]);
  change(on("hostless", undefined));
  expect(change(on("blog", "blog.a.test"))).toEqual(["wild", "hostless"]);
});

test("too many changes on one host ask for a listing", () => {
  const change = watching();
  const results = Array.from({ length: MOST_NEIGHBOURS + 2 }, (_, n) => change(on(`i${n}`, "shop.test")));
  expect(results.slice(-2).map((names) => names?.length)).toEqual([MOST_NEIGHBOURS, undefined]);
});
