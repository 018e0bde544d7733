import { expect, ingress, service, test } from "../../support/index.ts";
import { specific, withNginx } from "../../support/routes.ts";

const web = { "/": "web" };
const greedy = { namespace: "greedy" };

test("a namespace that asks for too much is refused by name, and the others go on", async ({ cluster }) => {
  const gone = ingress("gone", web);
  await cluster.apply(service("web"), service("web", greedy), gone, ingress("modest", web, greedy));
  await expect(cluster.get("http://modest.example.com/")).toAnswer(200);
  const hosts = Array.from({ length: 50_000 }, (_, n) => `h${n}.test`);
  const paths = Object.fromEntries(
    Array.from({ length: 2000 }, (_, n) => [`/x${n}/[a-z0-9]{1,1000}`, specific("web")]),
  );
  await cluster.apply(
    ingress("names", web, { ...greedy, tls: [{ hosts, secretName: "cert" }] }),
    withNginx("expressions", { "use-regex": "true" }, paths, greedy),
  );
  await expect(cluster.warnings("names", "greedy")).toMention("budget of 10000 hosts");
  await expect(cluster.warnings("expressions", "greedy")).toMention('"expressionSteps"');
  await cluster.apply(ingress("fresh", web));
  await cluster.delete(gone);
  await expect(cluster.get("http://fresh.example.com/")).toAnswer(200);
  await expect(cluster.get("http://gone.example.com/")).toAnswer(404);
  expect((await cluster.get("http://names.example.com/")).status).toBe(404);
  expect((await cluster.get("http://modest.example.com/")).status).toBe(200);
});

test("what is served stays, a refused guard is closed, and freed room goes to those that wait", async ({ cluster }) => {
  const young = ingress("young", web);
  await cluster.apply(service("web"), ingress("old", web), young, ingress("third", web));
  for (const name of ["old", "young", "third"]) await expect(cluster.get(`http://${name}.example.com/`)).toAnswer(200);
  await cluster.setOptions({ namespaceBudgets: "{default: {hosts: 2}}" });
  await cluster.cloud.idle();

  const guard = { "allowlist-source-range": "192.0.2.0/24" };
  const admin = withNginx("admin", guard, { "/admin": "web" }, { host: "old.example.com" });
  await cluster.apply(ingress("old", web, { hosts: ["old.example.com", "more.example.com"] }), admin);
  await expect(cluster.warnings("old")).toMention("new hosts and paths are not served");
  await expect(cluster.get("http://old.example.com/admin")).toAnswer(503);
  await cluster.cloud.resync();
  const statusOf = async (name) => (await cluster.get(`http://${name}.example.com/`)).status;
  expect(await Promise.all(["old", "young", "third", "more"].map(statusOf))).toEqual([200, 200, 200, 404]);
  expect([await cluster.status("old"), await cluster.status("admin")]).toEqual([["127.0.0.1"], []]);
  expect((await cluster.cli(["explain", "http://more.example.com/"])).stdout).toContain("budget of 2 hosts");

  await cluster.delete(young, ingress("third", web));
  await expect(cluster.get("http://more.example.com/")).toAnswer(200);
  await expect(cluster.warnings("old")).toBecome([]);
  await cluster.apply(ingress("old", web));
  await expect(cluster.get("http://old.example.com/admin")).toAnswer(403);
  await expect(cluster.status("admin")).toBecome(["127.0.0.1"]);
});
