// One installation, from `helm install` to `helm uninstall`.
import { afterEach, expect, test, vi } from "vitest";
import { leases, services } from "../../shared/kube/objects.ts";
import { startPebble } from "../support/acme/pebble.ts";
import { request } from "../support/http.ts";
import { NODE_ADDRESS } from "./machine/inside.ts";
import { rollApplication, SHOP } from "./support/application.ts";
import { upgrade } from "./support/chart.ts";
import { apply, helm, kubectl, plane } from "./support/cluster.ts";
import {
  assignAddress,
  caddyPods,
  explainFailure,
  forecaddie,
  install,
  PATIENCE,
  rolledOut,
  SERVICE,
  uninstall,
} from "./support/installation.ts";
import { losingNothing, type Target } from "./support/load.ts";
import { logOf } from "./support/pods.ts";

afterEach(explainFailure);

let target: Target;
const doctor = () => forecaddie("doctor");
const caddyNames = async () => (await caddyPods()).map(({ metadata }) => metadata.name);

test("the chart installs and serves where the restricted Pod Security level is enforced", async () => {
  target = await install();
  await expect(kubectl("--namespace=forecaddie", "run", "careless", "--image=none")).rejects.toThrow("restricted");
  expect(await caddyNames()).toHaveLength(2);
});

test("doctor says that the Service has no address, and quotes its Events", async () => {
  const { uid } = (await plane.kube.get(services, SERVICE)).metadata;
  await apply({
    apiVersion: "v1",
    kind: "Event",
    metadata: { ...SERVICE, name: "no-subnets" },
    involvedObject: { apiVersion: "v1", kind: "Service", ...SERVICE, uid },
    type: "Warning",
    reason: "FailedBuildModel",
    message: "unable to resolve at least one subnet",
    lastTimestamp: new Date().toISOString(),
  });
  expect(await doctor()).toMatchObject({ code: 1, text: expect.stringMatching(/no address.*at least one subnet/s) });
  await assignAddress();
  await expect.poll(doctor).toMatchObject({ code: 0 });
  // Status fails until the first resync, and the schedule's may be a minute away.
  await forecaddie("invoke", "resync");
  await expect.poll(() => forecaddie("status")).toMatchObject({ code: 0 });
});

test("an application's rollout loses no request", async () => {
  const fresh = await losingNothing(target, rollApplication);
  expect(fresh).toContain((await request(target, SHOP)).echo.pod);
});

test("a rolling restart of Caddy loses no request, and is no cause for concern", async () => {
  const old = await caddyNames();
  await losingNothing(target, async () => {
    await kubectl("--namespace=forecaddie", "rollout", "restart", "deployment/forecaddie");
    const status = await forecaddie("status");
    expect(status.code, status.text).toBe(0);
    await rolledOut();
  });
  expect((await caddyNames()).filter((name) => old.includes(name))).toEqual([]);
});

test("doctor names a rollout that is stuck on a missing image, and the old pods serve on", async () => {
  await losingNothing(target, async () => {
    await upgrade("--set=image.tag=missing", "--set=options.watchNamespaces={default}");
    const text = expect.stringMatching(/rollout.*forecaddie:missing/is);
    await expect.poll(doctor).toMatchObject({ code: 1, text });
  }, ["keep-alive"]);
});

test("those old pods may no longer watch every namespace, and lose no request when a backend's pods change", async () => {
  const old = (await caddyPods()).filter(({ status }) => status.phase === "Running");
  expect(old).toHaveLength(2);
  await losingNothing([target, ...old], async () => {
    for (const pod of old)
      await expect.poll(() => logOf(pod, "sidecar")).toMatch(/Watching endpointslices failed.*forbidden/);
    await rollApplication();
  });
  await helm("rollback", "forecaddie");
  await expect.poll(doctor).toMatchObject({ code: 0 });
});

test("two replicas share one certificate from ACME, which a new pod serves with the CA away", async ({
  onTestFinished,
}) => {
  const ca = await startPebble(target.http, { host: NODE_ADDRESS });
  onTestFinished(ca.stop);
  const [host] = SHOP.split("/");
  // kube-proxy picks a pod at random for each connection.
  ca.resolver.addresses.set(host, [target.address]);
  await upgrade(`--set-json=options=${JSON.stringify({ ...ca.options, email: "ops@example.com" })}`);
  const serials = async () => {
    const answers = (await caddyPods()).map((pod) => request(pod, `https://${SHOP}`, { ca: ca.root }));
    return (await Promise.all(answers)).map(({ certificate }) => certificate.serialNumber);
  };
  const serial = await vi.waitFor(async () => {
    const [first, ...others] = await serials();
    expect(others).toEqual([first]);
    return first;
  }, PATIENCE);
  await expect
    .poll(() => forecaddie("status"))
    .toMatchObject({ text: expect.stringContaining("ACME, issued by Pebble") });
  expect([ca.orders(host).length, ca.issued(host)]).toEqual([1, 1]);

  await ca.stop();
  const { spec } = await plane.kube.get(leases, { namespace: SERVICE.namespace, name: "forecaddie-issuer" });
  await kubectl("--namespace=forecaddie", "delete", "pod", spec.holderIdentity);
  await expect.poll(serials).toEqual([serial, serial]);
});

test("uninstalling leaves only what the docs name", async () => {
  const left = await uninstall();
  const named = [
    /^configmap\/(forecaddie-(config|shard-.*|hosts|loaded|probe|certificates-.)|kube-root-ca\.crt)$/,
    /^secret\/forecaddie-acme-|^lease.*\/forecaddie-issuer$/,
  ];
  expect(left.filter((name) => !named.some((pattern) => pattern.test(name)))).toEqual([]);
  expect(await kubectl("get", "--output=name", "clusterroles,clusterrolebindings,ingressclasses")).not.toMatch(
    /caddy|forecaddie/,
  );
});
