import { parse, parseAllDocuments } from "yaml";
import { BALANCER, startBalancer } from "../../support/balancer.ts";
import { bareCli, configMap, deployment, ingressNginx, nginxAnnotations } from "../../support/cli.ts";
import { request } from "../../support/http.ts";
import { expect, ingress, ingressClass, run, service, test, tool } from "../../support/index.ts";
import { AWS, beside, front, nginx } from "../../support/migrate.ts";
import { startStack } from "../../support/stack.ts";

const REQUIRED =
  "cluster.name=local,aws.region=us-east-1,aws.bus=forecaddie-local,image.repository=example.com/forecaddie";

/** The options that the chart makes of the values that `migrate` prints for the live cluster. */
async function migratedOptions(cluster, ...flags) {
  const printed = await bareCli(["migrate", "--values", "--kubeconfig", cluster.kubeconfig, ...flags]);
  expect(printed.code, printed.stderr).toBe(0);
  const chart = await run(tool("helm"), ["template", "infra/chart", "--set", REQUIRED, "-f", "-"], {
    input: printed.stdout,
  });
  expect(chart.code, chart.stderr).toBe(0);
  const objects = parseAllDocuments(chart.stdout).map((document) => document.toJS());
  const { data } = objects.find((it) => it?.kind === "ConfigMap" && it.metadata.name === "forecaddie-options");
  return Object.fromEntries(Object.keys(parse(printed.stdout).options).map((name) => [name, data[name]]));
}

test("following the guide from ingress-nginx keeps its guard, and moves status a namespace at a time", async ({
  cluster,
}) => {
  const nginxClass = ingressClass("nginx", { controller: "k8s.io/ingress-nginx" });
  const annotations = nginxAnnotations({ "rewrite-target": "/$1" });
  const paths = { "/api/(.*)": { service: "web", pathType: "ImplementationSpecific" } };
  const apps = ["shop", "blog"].map((namespace) =>
    ingress(namespace, paths, { namespace, className: "nginx", annotations }),
  );
  await cluster.apply(nginxClass, ...ingressNginx({ "block-cidrs": "127.0.0.9", "proxy-body-size": "1k" }), ...apps);
  await cluster.apply(service("web", { namespace: "shop" }), service("web", { namespace: "blog" }));
  await cluster.apply(ingress("private", { "/": "web" }, { namespace: "shop", className: null }));
  const old = { status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } };
  for (const { metadata } of apps) {
    await cluster.kubectl([
      "patch",
      "ingress",
      metadata.name,
      "-n",
      metadata.namespace,
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify(old),
    ]);
  }

  const before = await Promise.all(apps.map((app) => cluster.read(app)));
  const report = await bareCli(["migrate"], { env: { KUBECONFIG: cluster.kubeconfig } });
  expect(report.stdout).toMatch(
    /shop\/private: no class.*From ingress-nginx \(ingress-nginx\/controller\).*2 Ingresses: 2 as is/s,
  );
  await cluster.setOptions(await migratedOptions(cluster));
  await expect(cluster.get("shop.example.com/api/a")).toBeServedBy("web");
  expect((await cluster.get("shop.example.com/api/a")).echo.url).toBe("/a");
  await expect(cluster.get("shop.example.com/api/a", { localAddress: "127.0.0.9" })).toAnswer(403);
  await expect(cluster.get("shop.example.com/api/a", { method: "POST", body: "x".repeat(2000) })).toAnswer(413);
  await cluster.cloud.resync();
  expect(await Promise.all(apps.map((app) => cluster.read(app)))).toEqual(before);

  await cluster.setOptions({ updateStatus: "true", statusNamespaces: "blog" });
  await expect(cluster.status("blog", "blog")).toBecome(["127.0.0.1"]);
  expect(await cluster.status("shop", "shop")).toEqual(["192.0.2.1"]);

  await cluster.setOptions({ statusNamespaces: null });
  await cluster.delete(nginxClass);
  await expect(cluster.status("shop", "shop")).toBecome(["127.0.0.1"]);
  await cluster.settled();
  await expect(cluster.get("blog.example.com/api/a")).toBeServedBy("web");

  await cluster.setOptions({ updateStatus: "false" });
  await cluster.cloud.resync();
  expect(await cluster.status("shop", "shop")).toEqual(["127.0.0.1"]);
});

test("the chart takes the values for caddyserver/ingress", async ({ cluster }) => {
  await cluster.apply(
    deployment("caddy", "mycaddy", "caddy/ingress:v0.2.1", ["-config-map=settings"]),
    configMap("caddy", "settings", { email: "a@example.com", proxyProtocol: "true" }),
  );
  await expect(migratedOptions(cluster)).rejects.toThrow("name the load balancer's subnets");
  expect(await migratedOptions(cluster, "--option=proxyProtocolFrom=10.0.0.0/24")).toMatchObject({
    email: "a@example.com",
    proxyProtocol: "true",
    updateStatus: "false",
  });
});

test("a stack with the values for a cluster's NLB that ends TLS serves that controller's Ingresses alone", async ({
  api,
  onTestFinished,
}) => {
  const annotations = { [`${AWS}type`]: "nlb", [`${AWS}ssl-cert`]: "arn:aws:acm:eu-west-1:111111111111:certificate/a" };
  const data = { "use-forwarded-headers": "true", "proxy-real-ip-cidr": `${BALANCER}/32`, "ssl-redirect": "false" };
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "controller" };
  const apps = [
    ingressClass("edge", { controller: "example.com/edge" }),
    nginx("site", {}, { "/": "web" }, { className: "edge" }),
    nginx("legacy", {}, { "/": "web" }, { className: null, annotations: { "kubernetes.io/ingress.class": "nginx" } }),
    nginx("wages"),
  ];
  await api.apply(
    ...ingressNginx(data, ["--controller-class=example.com/edge"]),
    front("edge", { annotations, ports: { 80: 2443, 443: 80 } }),
    front("edge-office", { type: "ClusterIP", ports: { 80: 80 } }),
    beside("autoscaling/v2", "HorizontalPodAutoscaler", "scaler", { scaleTargetRef, minReplicas: 3, maxReplicas: 9 }),
    beside("policy/v1", "PodDisruptionBudget", "budget", {
      selector: { matchLabels: { app: "controller" } },
      minAvailable: 2,
    }),
    ...apps,
  );
  const printed = await bareCli(["migrate", "--values", "--kubeconfig", api.kubeconfig]);
  expect(printed.code, printed.stderr).toBe(0);
  const values = parse(printed.stdout);
  expect(values).toMatchObject({
    autoscaling: { minReplicas: 3 },
    podDisruptionBudget: { minAvailable: 2 },
    extraServices: { office: {} },
  });

  // The local stack's public ports are its own, but clients dial the load balancer's.
  const stack = await startStack({
    values: { ...values, options: { ...values.options, publicHttpPort: 80, publicHttpsPort: 443 } },
  });
  onTestFinished(stack.stop);
  const [cluster] = stack.clusters;
  const balancer = await startBalancer(cluster.ports.http, ["*.example.com"]);
  onTestFinished(balancer.close);
  await cluster.apply(service("web"), ...apps);
  onTestFinished(() => cluster.removeApplied());
  await cluster.settled();
  const get = (url) =>
    request(balancer, url, { localAddress: "127.0.0.77", headers: { "x-forwarded-proto": "https" } });
  await expect(get("https://legacy.example.com/")).toBeServedBy("web");
  expect((await get("https://site.example.com/")).echo.headers).toMatchObject({
    "x-real-ip": "127.0.0.77",
    "x-forwarded-proto": "https",
  });
  expect(await get("site.example.com/a")).toMatchObject({
    status: 308,
    headers: { location: "https://site.example.com/a" },
  });
  expect((await get("https://wages.example.com/")).status).toBe(404);
});
