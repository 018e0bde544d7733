import { expect, ingress, service, slice, test } from "../../support/index.ts";
import { withNginx } from "../../support/routes.ts";

const times = (count: number, make) => Promise.all(Array.from({ length: count }, make));

test("least connections counts each pod's own requests, and finds the one pod that is alive", async ({ cluster }) => {
  const held = [];
  const backend = ({ url, socket }, response) => {
    if (url === "/hold") held.push({ pod: socket.localAddress, response });
    else response.end(socket.localAddress);
  };
  const [pods, others] = await times(2, () => times(4, () => cluster.pod("web", { backend })));
  await cluster.setOptions({ loadBalancing: "leastConnections" });
  await cluster.apply(
    ...[service("web", { backend: false }), slice("web", pods), ingress("shop", { "/": "web" })],
    ...[service("other", { backend: false }), slice("other", others), ingress("other", { "/": "other" })],
    withNginx("any", { "load-balance": "round_robin" }),
  );
  await cluster.settled();
  const waiting = [];
  const hold = async (name: string) => {
    const before = held.length;
    waiting.push(cluster.get(`${name}.example.com/hold`, { timeout: 0 }).then(({ status }) => status));
    await expect.poll(() => held.length, { interval: 5 }).toBe(before + 1);
    return held.at(-1).pod;
  };
  const answerers = async (name: string, count: number) => {
    const seen = new Set();
    for (let index = 0; index < count; index++) seen.add((await cluster.get(`${name}.example.com/`)).body);
    return seen;
  };
  for (const name of ["shop", "other"]) await expect.poll(async () => (await answerers(name, 40)).size).toBe(4);

  // Three pods get a request each. Another Service's requests do not count for them.
  const busy = new Set();
  for (let index = 0; index < 3; index++) {
    busy.add(await hold("shop"));
    await hold("other");
  }
  const idle = pods.filter(({ address }) => !busy.has(address));
  expect([...(await answerers("shop", 10))]).toEqual(idle.map(({ address }) => address));
  expect((await answerers("any", 40)).size).toBeGreaterThan(1);

  await cluster.setOptions({ loadBalancing: "random" });
  await cluster.apply(withNginx("shop", { "load-balance": "ewma" }));
  await cluster.settled();
  expect([...(await answerers("shop", 10))]).toEqual([idle[0].address]);

  // Pods that refuse connections have the fewest, and the one that is left is busy.
  const [{ pod: survivor }] = held;
  for (const { response } of held.slice(1)) response.end();
  await Promise.all(waiting.slice(1));
  await Promise.all(pods.filter(({ address }) => address !== survivor).map((pod) => pod.close()));
  await expect.poll(async () => (await cluster.get("shop.example.com/")).body).toBe(survivor);
  expect([...(await answerers("shop", 30))]).toEqual([survivor]);
  held[0].response.end();
  expect(await Promise.all(waiting)).toEqual(Array(6).fill(200));
});
