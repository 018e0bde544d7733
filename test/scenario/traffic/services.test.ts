// Services change while AWS is away, so the published config is out of date.
import { nginxAnnotations } from "../../support/cli.ts";
import { expect, ingress, probe, service, slice, test } from "../../support/index.ts";
import { startLoad } from "../../support/traffic.ts";

const nginx = (name: string, target: string, values: Record<string, string>, options = {}) =>
  ingress(name, { "/": target }, { annotations: nginxAnnotations(values), ...options });

/** Who answers each host: a Service's name, or else the status. */
function answers(target, hosts: Record<string, unknown>) {
  return probe(async () => {
    const answerOf = async (name: string) => {
      const { status, echo } = await target.get(`${name}.example.com/`);
      return [name, echo?.service ?? status];
    };
    return Object.fromEntries(await Promise.all(Object.keys(hosts).map(answerOf)));
  });
}

test("a deleted Service's ClusterIP is never dialled, by any kind of route, pod or state of the sidecar", async ({
  cluster,
}) => {
  const [web] = await cluster.apply(service("web", { backend: false }));
  const { clusterIP } = web.spec;
  // It stands for whatever the ClusterIP leads to: first the Service "web", and later a stranger.
  const listener = await cluster.pod("clusterIP", { address: clusterIP, port: 80 });
  const pod = await cluster.pod("headless");
  const headless = service("headless", { spec: { clusterIP: "None" } });
  await cluster.apply(
    service("main", { pods: 1 }),
    service("empty"),
    slice("empty", []),
    headless,
    slice("headless", [pod]),
    ingress("plain", { "/": "web" }),
    ingress("headless", { "/": "headless" }),
    nginx("mesh", "web", { "service-upstream": "true" }),
    nginx("sticky", "web", { affinity: "cookie" }),
    ingress("split", { "/": "main" }),
    nginx("canary", "web", { canary: "true", "canary-weight": "100" }, { host: "split.example.com" }),
    nginx("spare", "empty", { "default-backend": "web" }),
    nginx("guarded", "main", { "auth-url": "http://web.default.svc/" }),
  );
  const dialled = {
    plain: "clusterIP",
    mesh: "clusterIP",
    sticky: "clusterIP",
    split: "clusterIP",
    spare: "clusterIP",
  };
  const before = { ...dialled, headless: "headless", guarded: "main" };
  await expect(answers(cluster, before)).toBecome(before);
  await cluster.settled();

  cluster.process("cloud").freeze();
  await cluster.delete(headless, web);
  await cluster.apply(service("stranger", { namespace: "other", backend: false, spec: { clusterIP } }));
  const after = { plain: 503, mesh: 503, sticky: 503, split: "main", spare: 503, headless: 503, guarded: 503 };
  await expect(answers(cluster, after)).toBecome(after);
  const seen = listener.requests;

  const fresh = await cluster.startCaddyPod();
  await expect(answers(fresh, after)).toBecome(after);
  await cluster.process("sidecar").stop();
  // Nothing now says that "empty" has no pods, so its own ClusterIP is dialled.
  expect(await answers(cluster, after)).toEqual({ ...after, spare: "empty" });
  cluster.process("sidecar").start();
  await cluster.apply(service("web", { pods: 1 }));
  const back = { plain: "web", mesh: "web", sticky: "web", split: "web", spare: "web", guarded: "main" };
  await expect(answers(cluster, back)).toBecome(back);
  // A killed sidecar cannot withdraw its pods, so for a few seconds Caddy still asks its DNS for the sticky route's.
  await cluster.process("sidecar").stop("SIGKILL");
  await expect(answers(cluster, back)).toBecome({
    plain: 503,
    mesh: 503,
    sticky: 503,
    split: "main",
    spare: "empty",
    guarded: 503,
  });
  expect(listener.requests).toBe(seen);
});

test("a port that an Ingress names by number is renamed with no interruption, in either order", async ({ cluster }) => {
  const pod = await cluster.pod("web");
  const objects = (portName: string) => [
    service("web", { portName, targetPort: "app", backend: false }),
    slice("web", [pod], { portName }),
  ];
  await cluster.apply(objects("http"), ingress("shop", { "/": "web:80" }), ingress("named", { "/": "web:http" }));
  await cluster.settled();
  cluster.process("cloud").freeze();
  const load = startLoad(cluster, "shop.example.com/", { clients: 2, pauseMs: 2 });
  for (const object of [...objects("web"), ...objects("www").reverse()]) {
    await cluster.apply(object);
    await load.more(40);
  }
  expect((await load.stop()).lost).toEqual([]);
  await expect(cluster.get("named.example.com/")).toAnswer(503);
});
