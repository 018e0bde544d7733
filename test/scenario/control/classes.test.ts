import { expect, ingress, ingressClass, service, test } from "../../support/index.ts";

const web = { "/": "web" };
const legacy = (name) => ({ "kubernetes.io/ingress.class": name });

test("an Ingress is served by its field, its legacy annotation, or for having no class", async ({ cluster }) => {
  await cluster.apply(
    service("web"),
    ingress("field", web),
    ingress("legacy", web, { className: null, annotations: legacy("caddy") }),
    ingress("none", web, { className: null }),
    ingress("theirs", web, { className: "traefik" }),
    ingress("second", web, { className: "edge" }),
  );
  await cluster.settled();
  for (const name of ["field", "legacy", "none"]) await expect(cluster.get(`${name}.example.com/`)).toBeServedBy("web");
  await expect(cluster.get("second.example.com/")).toAnswer(404);

  await cluster.setOptions({ classNames: "caddy, edge", classRequired: "true" });
  await expect(cluster.get("second.example.com/")).toBeServedBy("web");
  await expect(cluster.get("none.example.com/")).toAnswer(404);
  await expect(cluster.status("none")).toBecome([]);
  await expect(cluster.get("theirs.example.com/")).toAnswer(404);
  await expect(cluster.status("theirs")).toBecome([]);
});

test("Ingresses with no class go to another controller once its class is the default", async ({ cluster }) => {
  await cluster.apply(service("web"), ingress("ours", web), ingress("none", web, { className: null }));
  await expect(cluster.get("none.example.com/")).toBeServedBy("web");
  await cluster.apply(ingressClass("traefik", { controller: "traefik.io/ingress-controller", isDefault: true }));
  await expect(cluster.get("none.example.com/")).toAnswer(404);
  await expect(cluster.get("ours.example.com/")).toBeServedBy("web");
});

test("a change that would drop most hosts is held and reported until it is confirmed", async ({ cluster }) => {
  await cluster.apply(service("web"), ingress("a", web), ingress("b", web), ingress("c", web, { className: "edge" }));
  await expect(cluster.status("a")).toBecome(["127.0.0.1"]);
  await cluster.settled();

  await cluster.setOptions({ classNames: "edge" });
  const warnings = cluster.warnings("forecaddie-options", cluster.namespace);
  await expect(warnings).toMention("would drop 2 of 2 served hosts");
  await cluster.apply(ingress("a", { "/": "web", "/new": "gone" }));
  await expect(cluster.get("a.example.com/new")).toAnswer(503);
  await expect(cluster.get("c.example.com/")).toBeServedBy("web");
  await cluster.cloud.resync();
  await expect(cluster.get("b.example.com/")).toBeServedBy("web");
  expect(await cluster.status("b")).toEqual(["127.0.0.1"]);
  expect(await cluster.cloud.metrics("SelectionHeld")).not.toEqual([]);

  await cluster.setOptions({ confirmSelection: /drop-[0-9a-f]+/.exec((await warnings).join())[0] });
  await expect(cluster.get("b.example.com/")).toAnswer(404);
  await expect(cluster.status("b")).toBecome([]);
  await expect(warnings).not.toMention("would drop");
});

test("--force confirms a change of default class that was held", async ({ cluster }) => {
  await cluster.apply(service("web"), ingress("none", web, { className: null }));
  await cluster.settled();
  await cluster.apply(ingressClass("traefik", { controller: "traefik.io/ingress-controller", isDefault: true }));
  await expect(cluster.warnings("forecaddie-options", cluster.namespace)).toMention("would drop 1 of 1");
  await expect(cluster.get("none.example.com/")).toBeServedBy("web");
  await cluster.invoke("reconcile-config", { force: true });
  await expect(cluster.get("none.example.com/")).toAnswer(404);
});

test("only the watched namespaces are served", async ({ cluster }) => {
  await cluster.setOptions({ watchNamespaces: "shop" });
  // A build that has read the former options would still serve what is created meanwhile.
  await cluster.cloud.idle();
  await cluster.apply(service("web"), ingress("outside", web));
  await cluster.apply(service("web", { namespace: "shop" }), ingress("inside", web, { namespace: "shop" }));
  await expect(cluster.get("inside.example.com/")).toBeServedBy("web");
  await expect(cluster.status("inside", "shop")).toBecome(["127.0.0.1"]);
  await expect(cluster.get("outside.example.com/")).toAnswer(404);
  expect(await cluster.status("outside")).toEqual([]);
});
