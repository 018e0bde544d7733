// The upgrade from the first release, in its documented order: the stack, then the chart, then the pods. The fleet's
// two clusters are upgraded one after the other, and the second has a config that the first release pinned.
import { ROOT } from "../../../infra/aws/package.ts";
import { readHoldings, readRecord } from "../../../shared/installation/host-record.ts";
import { readReports } from "../../../shared/installation/reports.ts";
import { leases, pods } from "../../../shared/kube/objects.ts";
import { eventually, expect, ingress, probe, request, secret, service, test } from "../../support/index.ts";
import { HASHES, PASSWORD } from "../../support/passwords.ts";
import { buildRelease, hasRelease } from "../../support/release.ts";
import { withNginx } from "../../support/routes.ts";
import { startStack } from "../../support/stack.ts";
import { startLoad } from "../../support/traffic.ts";

const SHOP = "shop.example.com";
const OWNERSHIP = "each host belongs to one namespace";
const RELEASED_OPTIONS = { proxyProtocol: true, hostGraceSeconds: null };
const UPGRADED_VALUES = { options: { proxyProtocolFrom: ["10.0.0.0/24"] } };

/** A namespace's own Service, on one path of the shop's host. */
const onShop = (namespace: string, path: string) => [
  service(namespace, { namespace, pods: 1 }),
  ingress(namespace, { [path]: namespace }, { namespace, host: SHOP }),
];

const checkSession = ({ headers }, response) => response.writeHead(headers.cookie === "session=1" ? 200 : 401).end();

/** Hosts NAME-auth, NAME-apr1 and NAME-bcrypt. The sidecar checks apr1 passwords, and Caddy bcrypt ones. */
const guarded = (name: string) => [
  withNginx(`${name}-auth`, { "auth-url": "http://auth.default.svc/check" }),
  ...["apr1", "bcrypt"].map((hash) => withNginx(`${name}-${hash}`, { "auth-type": "basic", "auth-secret": hash })),
];

async function expectGuards(ports, name: string) {
  const admitted = {
    auth: { headers: { cookie: "session=1" } },
    apr1: { auth: `ann:${PASSWORD}` },
    bcrypt: { auth: `ann:${PASSWORD}` },
  };
  for (const [guard, credentials] of Object.entries(admitted)) {
    const url = `${name}-${guard}.example.com/`;
    await expect(request(ports, url, credentials)).toBeServedBy("web");
    // While a reload drains, the config that does not know the host yet answers too.
    const refusal = await eventually(async () => {
      const { status } = await request(ports, url, { auth: "ann:wrong" });
      expect(status, url).not.toBe(404);
      return status;
    });
    expect(refusal, url).toBe(401);
  }
}

/** What the functions tell `forecaddie status`. */
function statusOf(cluster) {
  return probe(() => cluster.invoke("inspect", { request: { view: "status" } }));
}

function expectStatus(cluster, fields) {
  return expect.poll(() => statusOf(cluster).read()).toMatchObject(fields);
}

/** A fleet that runs only the first release. Three namespaces share the shop's host, which that release allows. */
async function startReleased(release: string, onTestFinished) {
  const fleet = { clusters: 2, parameters: { hub: "" } };
  const stack = await startStack({ ...fleet, root: release, values: { options: RELEASED_OPTIONS } });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.error(await stack.diagnosis().catch(String));
    for (const cluster of stack.clusters) {
      await cluster.revive();
      await cluster.removeApplied();
    }
    await stack.stop();
  });
  await Promise.all(stack.clusters.map(serveShop));
  return stack;
}

async function serveShop(cluster) {
  await cluster.apply(
    service("web", { pods: 1 }),
    service("auth", { backend: checkSession }),
    ...["apr1", "bcrypt"].map((hash) => secret(hash, { auth: `ann:${HASHES[hash]}` })),
    guarded("old"),
    // Of Ingresses made in the same second, the first by name counts as the oldest.
    onShop("front", "/"),
    onShop("payments", "/pay"),
    onShop("promotions", "/sale"),
  );
  await expect(cluster.get(`${SHOP}/sale`)).toBeServedBy("promotions");
  await cluster.loaded();
  await expectGuards(cluster, "old");
  const { pods: reports, waiting } = await statusOf(cluster);
  expect({ pods: reports, waiting }).toMatchObject({ pods: [{ formats: [1] }], waiting: undefined });
}

/** Clients that keep asking a cluster for two of the shop's paths, through its load balancer. */
function startShopping(cluster, onTestFinished) {
  const balancer = { http: cluster.http };
  const loads = ["/", "/pay"].map((path) => startLoad(balancer, SHOP + path, { clients: 2, pauseMs: 20 }));
  onTestFinished(() => Promise.all(loads.map((load) => load.stop())));
  return {
    /** The balancer turns to the new pod, and the released one goes, with its Lease. */
    async moveTo(pod) {
      balancer.http = pod.ports.http;
      for (const load of loads) await load.drained();
      for (const name of ["caddy", "sidecar"]) await cluster.process(name).stop("SIGKILL");
      for (const kind of [pods, leases]) {
        await cluster.kube.delete(kind, { namespace: cluster.namespace, name: cluster.podName });
      }
    },
    /** Each path was answered throughout, and by one backend's pod alone. */
    async expectNoLoss() {
      for (const load of loads) {
        const { answered, lost, byPod } = await load.stop();
        expect({ lost, pods: byPod.size }).toEqual({ lost: [], pods: 1 });
        expect(answered).toBeGreaterThan(100);
      }
    },
  };
}

const pin = (cluster, how: string) => cluster.invoke("reconcile-config", { request: { pin: how } });

/** Upgrades the chart and the pod of a cluster whose config is pinned, and then goes from one format to the other. */
async function upgradePinned(cluster, shopping, digest: string) {
  const released = { published: { format: 1, digest }, pods: [{ current: true }], faults: [] };
  await expectStatus(cluster, { ...released, pin: { by: "pause" } });
  await cluster.upgradeChart(ROOT, UPGRADED_VALUES);
  const pod = await cluster.startCaddyPod();
  await pod.ready();
  await shopping.moveTo(pod);
  await cluster.apply(guarded("new"));
  await eventually(() => cluster.invoke("reconcile-config"));
  await expectStatus(cluster, { ...released, pin: { by: "pause" }, pods: [{ current: true, formats: [1, 2] }] });
  await expectGuards(pod.ports, "old");
  expect((await pod.get("new-auth.example.com/")).status).toBe(404);

  await pin(cluster, "resume");
  await expectStatus(cluster, { ...released, published: { format: 2, previousDigest: digest } });
  for (const name of ["old", "new"]) await expectGuards(pod.ports, name);
  expect((await pin(cluster, "rollback")).clusters[0].changes).toContainEqual(expect.stringMatching(/^- new-auth/));
  await expectStatus(cluster, { ...released, pin: { by: "rollback" } });
  await expectGuards(pod.ports, "old");
  await pin(cluster, "resume");
  await expectStatus(cluster, { ...released, published: { format: 2 } });
  await shopping.expectNoLoss();
  return pod;
}

test("an upgrade from the first release loses no request, and turns each protection on", async ({
  onTestFinished,
  skip,
}) => {
  skip(!(await hasRelease()), "It builds that release from git: run `git fetch --unshallow`");
  const release = await buildRelease();
  const stack = await startReleased(release, onTestFinished);
  const { cloud, clusters } = stack;
  const [cluster, later] = clusters;
  const [shopping, laterShopping] = clusters.map((it) => startShopping(it, onTestFinished));
  await pin(later, "pause");
  const pinned = (await statusOf(later)).published.digest;
  const shared = [{ host: SHOP, owner: "front", namespaces: ["payments", "promotions"] }];

  // The stack. The new functions publish under the released RBAC and options, for the released sidecar.
  await stack.deploy(ROOT);
  await cloud.forget();
  await cluster.apply(guarded("new"));
  await expectGuards(cluster, "new");
  await expectGuards(cluster, "old");
  await expect(cluster.status("new-auth")).toBecome(["127.0.0.1"]);
  await cloud.resync();
  await cluster.settled();
  await expectStatus(cluster, { published: { format: 1 }, faults: [], problems: [], unconfirmed: shared });
  const early = await cluster.cli(["status", "--cluster", cluster.name]);
  expect(early.code, early.stdout).toBe(0);
  for (const text of [
    "until the chart is upgraded",
    OWNERSHIP,
    "RBAC hides rollouts",
    "a PROXY header",
    "used by payments, promotions",
  ]) {
    expect(early.stdout).toContain(text);
  }
  expect((await cloud.invocations()).filter(({ error }) => error)).toEqual([]);

  // The chart. Hosts get owners at once, but the config keeps its format while a released pod runs.
  await expect(cluster.upgradeChart(ROOT)).rejects.toThrow("name the load balancer's subnets");
  await cluster.upgradeChart(ROOT, UPGRADED_VALUES);
  // The options are applied before the Role, so the invocation that they cause may not yet be allowed to write the record.
  await eventually(() => cluster.invoke("reconcile-config"));
  const record = probe(async () => {
    return (await readHoldings(await readRecord(cluster))).get(SHOP);
  });
  const unconfirmed = [{ namespace: "payments" }, { namespace: "promotions" }];
  await expect(record).toBecome({ namespace: "front", unconfirmed });
  const pod = await cluster.startCaddyPod();
  await pod.ready();
  await cloud.resync();
  await cluster.settled();
  await expectStatus(cluster, { published: { format: 1 }, pods: [{ current: true }, { current: true }] });
  const { waiting } = await statusOf(cluster);
  expect([waiting.length > 0, waiting.includes(OWNERSHIP)]).toEqual([true, false]);
  await expectGuards(pod.ports, "old");

  // The pods.
  await shopping.moveTo(pod);
  await cloud.resync();
  const upgraded = { published: { format: 2 }, pods: [{ current: true }], waiting: [], faults: [] };
  await expectStatus(cluster, { ...upgraded, problems: [], unconfirmed: shared });
  for (const name of ["old", "new"]) await expectGuards(pod.ports, name);
  await expect(pod.get(`${SHOP}/sale`)).toBeServedBy("promotions");

  // A newcomer is refused. The operator confirms one of the two namespaces, which removes the other.
  await cluster.apply(onShop("stranger", "/login"));
  await expect(cluster.warnings("stranger", "stranger")).toMention('namespace "front" holds it');
  await cluster.setOptions({ sharedHosts: { [SHOP]: ["payments"] } });
  await expect(pod.get(`${SHOP}/sale`)).toBeServedBy("front");
  expect((await pod.get(`${SHOP}/login`)).echo.service).toBe("front");
  await expectStatus(cluster, { ...upgraded, unconfirmed: [] });
  const late = await cluster.cli(["status", "--cluster", cluster.name]);
  expect([late.code, late.stdout]).toEqual([0, expect.not.stringMatching(/Waiting|Shared/)]);

  await shopping.expectNoLoss();

  // The other cluster has run the first release, and served, all this time.
  const laterPod = await upgradePinned(later, laterShopping, pinned);
  expect(await cloud.denials()).toEqual([]);

  // A released pod that comes back refuses format 2, whose guards it would not enforce.
  for (const name of ["sidecar", "caddy"]) cluster.process(name).start();
  const report = probe(async () => (await readReports(cluster)).find(({ pod }) => pod === cluster.podName));
  await expect(probe(async () => (await report).error)).toMention("it is in format 2, and this release reads format 1");
  expect((await report).digest).not.toBe((await statusOf(cluster)).published.digest);

  // With the chart rolled back too, it is served again.
  await cluster.upgradeChart(release);
  await expectStatus(cluster, { published: { format: 1 }, pods: [{ current: true }, { current: true }] });
  await expect(pin(cluster, "rollback")).rejects.toThrow(`format 2, which pod "${cluster.podName}" cannot read`);

  // Each cluster of the mixed fleet takes changes in its own format.
  for (const it of clusters) await it.apply(ingress("mixed", { "/": "web" }));
  await expect(cluster.get("mixed.example.com/")).toBeServedBy("web");
  await expectGuards(cluster, "new");
  await expect(laterPod.get("mixed.example.com/")).toBeServedBy("web");
  await expectStatus(later, { published: { format: 2 } });
}, 240_000);
