import { bareCli, cliJson, nginxAnnotations } from "../../support/cli.ts";
import { expect, ingress, service, slice, test } from "../../support/index.ts";

const host = "shop.example.com";
const view = (cluster, request) => cluster.invoke("inspect", { request });
const starting = () => [service("idle"), slice("idle", [{ address: "10.1.0.1", ready: false }])];

test("routes lists each host and path with its pods and guards, and its filters narrow that", async ({ cluster }) => {
  const guarded = nginxAnnotations({ "whitelist-source-range": "10.0.0.0/8", "limit-rps": "5" });
  await cluster.apply(
    service("web", { pods: 2 }),
    slice("web", ["fd00::1", "fd00::2"], { name: "web-v6" }),
    starting(),
    ingress("shop", { "/": "web", "/cart": "idle", "/old": "gone" }),
    ingress("wild", { "/": "web" }, { host: "*.example.com", annotations: guarded }),
  );
  await cluster.settled();

  const [all, text, unwell] = await Promise.all([
    cliJson(cluster, ["routes"]),
    bareCli(["routes", "--kubeconfig", cluster.kubeconfig]),
    cluster.cli(["routes", "--unwell", "--in", "default"]),
  ]);
  expect(all.code).toBe(0);
  expect(all.clusters[0].routes).toMatchObject([
    { host: "*.example.com", guards: ["rate limit", "addresses"], state: "ok" },
    { host, path: "/", source: { kind: "Ingress", name: "shop" }, backends: [{ pods: { ready: 2 } }], state: "ok" },
    { host, path: "/cart", backends: [{ service: "idle", pods: { ready: 0, total: 1 } }], state: "failing" },
    { host, path: "/old", backends: [{ missing: expect.stringContaining('"gone"') }], state: "failing" },
  ]);
  expect(text.stdout).toMatch(/shop\.example\.com +\/ +Ingress default\/shop +web:80 +2\/2 .* ok\n/);
  expect(text.stdout).toContain("4 routes, 2 unwell");
  expect(unwell.code).toBe(1);
  expect(unwell.stdout).toMatch(/Service default\/idle has no ready pod.*ServiceNotFound.*2 routes/s);

  const found = async (filter) =>
    (await view(cluster, { view: "routes", filter })).routes.map((it) => it.host + it.path);
  expect(await found({ host: " Blog.Example.com. " })).toEqual(["*.example.com/"]);
  expect(await found({ host: "*.com", service: "idle" })).toEqual([`${host}/cart`]);
  expect(await found({ search: "SHOP  gone", kind: "ingress" })).toEqual([`${host}/old`]);
  expect(await found({ namespace: "other" })).toEqual([]);
});

test("routes counts the pods of many Services from one listing", async ({ cluster }) => {
  const names = Array.from({ length: 21 }, (_, n) => `s${n}`);
  const services = names.map((name) => service(name, { backend: false, spec: { selector: { name } } }));
  const paths = Object.fromEntries(names.map((name) => [`/${name}`, name]));
  const empty = names.slice(1).map((name) => slice(name, [], { name: `${name}-empty` }));
  await cluster.apply(services, empty, slice("s7", ["10.1.0.1"]), slice("s8", ["10.1.0.2"], { portName: "other" }));
  await cluster.apply(ingress("shop", paths));
  const { routes } = await view(cluster, { view: "routes" });
  expect(routes).toHaveLength(21);
  // The first has no slice at all, so Caddy dials its ClusterIP.
  expect(routes.filter(({ state }) => state === "ok").map(({ path }) => path)).toEqual(["/s0", "/s7"]);
});

test("explain exits with 1 without a ready pod, and follows the method and headers as Caddy does", async ({
  cluster,
}) => {
  const canary = nginxAnnotations({ canary: "true", "canary-by-header": "X-Next", "canary-by-cookie": "next" });
  const noDeletes = nginxAnnotations({ "configuration-snippet": "if ($request_method = DELETE) { return 405; }" });
  await cluster.apply(
    service("web", { pods: 1 }),
    service("beta", { pods: 1 }),
    starting(),
    ingress("shop", { "/": "web", "/cart": "web", "/idle": "idle" }, { annotations: noDeletes }),
    ingress("next", { "/": "beta", "/cart": "idle" }, { host, annotations: canary }),
  );
  await cluster.settled();
  for (const [path, request, answer] of [
    ["/", {}, "web"],
    ["/", { headers: { "x-next": "always" } }, "beta"],
    ["/", { headers: { cookie: "a=b; next=always" } }, "beta"],
    ["/", { headers: { cookie: "next=always", "x-next": "never" } }, "web"],
    ["/cart", { headers: { "x-next": "always" } }, "web"],
    ["/idle", {}, 503],
    ["/", { method: "DELETE" }, 405],
  ]) {
    const { winner } = await view(cluster, { view: "explain", url: `http://${host}${path}`, ...request });
    const refuses = typeof answer === "number";
    if (refuses) await expect(cluster.get(host + path, request)).toAnswer(answer);
    else await expect(cluster.get(host + path, request)).toBeServedBy(answer);
    expect(winner).toMatchObject({ refuses, ...(!refuses && { target: `Service default/${answer}:80` }) });
  }

  const [picked, idle, deletion] = await Promise.all([
    cluster.cli(["explain", host, "-H", "X-NEXT: always"]),
    cluster.cli(["explain", `${host}/idle`]),
    cluster.cli(["explain", host, "-X", "delete"]),
  ]);
  expect(picked).toMatchObject({ code: 0, stdout: expect.stringContaining("beta:80 100%: 1 of 1 ready") });
  expect(idle).toMatchObject({ code: 1, stdout: expect.stringMatching(/idle:80\n +Pods +.*no ready pod/) });
  expect(deletion).toMatchObject({ code: 1, stdout: expect.stringMatching(/Backend +405 if/) });
});
