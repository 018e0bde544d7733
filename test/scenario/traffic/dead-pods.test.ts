import { nginxAnnotations } from "../../support/cli.ts";
import { expect, ingress, service, slice, test } from "../../support/index.ts";
import { startStuckListener } from "../../support/stuck-listener.ts";

const nginx = (values: Record<string, string>) => ({ annotations: nginxAnnotations(values) });
const COOKIE = nginx({ affinity: "cookie" });
const cookieIn = ({ headers }) => headers["set-cookie"].at(-1).split(";")[0];
const times = (count: number, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const answerers = (answers) => new Set(answers.map(({ echo, status }) => echo?.pod ?? status));

test.for([4, 6])(
  "when one of two IPv%i pods drops every packet, the other answers all, and a cookie moves",
  async (family, { cluster, onTestFinished }) => {
    const [doomed, live] = await times(2, () => cluster.pod("web", { family }));
    await cluster.apply(
      service("web", { backend: false }),
      slice("web", [doomed]),
      ingress("plain", { "/": "web" }),
      ingress("hashed", { "/": "web" }, nginx({ "upstream-hash-by": "$request_uri" })),
      ingress("sticky", { "/": "web" }, COOKIE),
    );
    await cluster.settled();
    const cookie = cookieIn(await cluster.get("sticky.example.com/"));
    await cluster.apply(slice("web", [doomed, live]));
    const reached = async (url: string) => answerers(await times(20, (index) => cluster.get(`${url}/${index}`))).size;
    for (const name of ["plain", "hashed"]) await expect.poll(() => reached(`${name}.example.com`)).toBe(2);
    await doomed.close();
    await startStuckListener(onTestFinished, doomed);

    // If each retry picked a pod at random, one request in 16 would run out of time.
    const [plain, hashed, moved] = await Promise.all([
      times(100, () => cluster.get("plain.example.com/", { body: "order" })),
      times(20, (index) => cluster.get(`hashed.example.com/${index}`)),
      cluster.get("sticky.example.com/", { headers: { cookie } }),
    ]);
    expect(answerers([...plain, ...hashed, moved])).toEqual(new Set([live.address]));
    expect(plain.map(({ echo }) => echo.body)).toEqual(Array(100).fill("order"));
    expect(cookieIn(moved)).not.toBe(cookie);
  },
);

test("neither requests that a pod resets, nor a check by the same pod, move a client with a cookie", async ({
  cluster,
}) => {
  const backend = (request, response) =>
    request.url === "/reset" ? request.socket.destroy() : response.end(request.socket.localAddress);
  const both = await times(2, () => cluster.pod("web", { backend }));
  const check = nginx({ affinity: "cookie", "auth-url": `http://${both[0].address}:8080/` });
  await cluster.apply(service("web"), slice("web", both), ingress("shop", { "/": "web" }, check));
  await cluster.settled();
  const firsts = await times(30, () => cluster.get("shop.example.com/"));
  const headers = { cookie: cookieIn(firsts.find(({ body }) => body === both[0].address)) };
  const resets = await times(40, () => cluster.get("shop.example.com/reset", { headers }));
  expect(answerers(resets)).toEqual(new Set([502]));
  expect((await cluster.get("shop.example.com/", { headers })).body).toBe(both[0].address);
});
