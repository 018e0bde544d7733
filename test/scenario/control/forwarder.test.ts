import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import pMap from "p-map";
import { onTestFinished } from "vitest";
import { digestOfVersions } from "../../../infra/forwarder/kind-watch.ts";
import { configMaps, ingresses } from "../../../shared/kube/objects.ts";
import { built, eventually, expect, freePort, ingress, probe, run, test } from "../../support/index.ts";

const web = { "/": "web" };

/** A bus whose every answer the test decides. The stand-in's own faults are random. */
async function startBus() {
  const bus = { exists: true, refuse: () => false, calls: [], accepted: [] };
  const server = createServer(async (request, response) => {
    const { Entries } = await json(request);
    if (!Entries) {
      const missing = { __type: "ResourceNotFoundException", message: "no such bus" };
      return response.writeHead(bus.exists ? 200 : 400).end(JSON.stringify(bus.exists ? {} : missing));
    }
    const events = Entries.map(({ Source, DetailType, Detail }) => ({ Source, DetailType, ...JSON.parse(Detail) }));
    const refused = events.filter((event) => bus.refuse(event, events));
    bus.calls.push(events);
    bus.accepted.push(...events.filter((event) => !refused.includes(event)));
    const results = events.map((event) =>
      refused.includes(event) ? { ErrorCode: "InternalFailure" } : { EventId: "1" },
    );
    response.end(JSON.stringify({ FailedEntryCount: refused.length, Entries: results }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const names = (kind) =>
    bus.accepted.filter((it) => it.kind === kind).flatMap((it) => it.objects.map(({ name }) => name));
  return Object.assign(bus, {
    url: `http://127.0.0.1:${server.address().port}`,
    names: (kind) => probe(() => names(kind)),
  });
}

async function startForwarder(api, bus, ...flags) {
  await built();
  const address = `127.0.0.1:${await freePort()}`;
  const args = ["dist/forwarder.mjs", "--cluster=prod", "--bus=main", `--health-address=${address}`, ...flags];
  const child = spawn(process.execPath, args, {
    env: { ...process.env, KUBECONFIG: api.kubeconfig, AWS_ENDPOINT_URL: bus.url },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let log = "";
  child.stdout.on("data", (text) => {
    log += text;
  });
  const page = (path) =>
    probe(async () => {
      const response = await fetch(`http://${address}${path}`);
      return { status: response.status, headers: {}, body: await response.text() };
    });
  return { child, page, log: probe(() => log) };
}

test("existing objects are sent at start, a page at a time, and a burst is folded", async ({ api }) => {
  const many = (prefix, length) =>
    Array.from({ length }, (_, n) => ({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: `${prefix}-${n}`, labels: { bulk: "yes" } },
    }));
  await pMap(many("old", 510), (object) => api.apply(object), { concurrency: 10 });
  await api.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "unlabelled" } });
  const bus = await startBus();
  await startForwarder(api, bus, '--kinds=[{"kind":"v1/ConfigMap","namespace":"default","labelSelector":"bulk=yes"}]');
  await eventually(async () => expect(await bus.names("ConfigMap")).toHaveLength(510));
  bus.accepted.length = 0;
  await pMap(many("new", 100), (object) => api.apply(object), { concurrency: 20 });
  await eventually(async () => expect(await bus.names("ConfigMap")).toHaveLength(100));
  expect(bus.accepted.length).toBeLessThan(25);
});

test("events name what changed, and tell a status change from an edit", async ({ api }) => {
  const bus = await startBus();
  await api.apply(ingress("shop", web, { namespace: "shop" }), ingress("unwatched", web));
  await startForwarder(api, bus, "--watch-namespaces=shop", "--namespace=shop");
  const last = probe(() => bus.accepted.findLast(({ kind }) => kind === "Ingress"));
  await expect(bus.names("Ingress")).toBecome(["shop"]);
  const key = { namespace: "shop", name: "shop" };
  const head = {
    Source: "forecaddie.cluster.prod",
    DetailType: "Objects Changed",
    version: 1,
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    ownNamespace: true,
  };
  const eventOf = ({ metadata: { resourceVersion } }, statusOnly) => ({
    ...head,
    statusOnly,
    objects: [{ ...key, resourceVersion }],
  });

  const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
  await expect(last).toBecome(
    eventOf(await api.kube.patch(ingresses, key, { status }, { subresource: "status" }), true),
  );
  await expect(last).toBecome(
    eventOf(await api.kube.patch(ingresses, key, { metadata: { annotations: { note: "private" } } }), false),
  );
  await api.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "shop", name: "other" } });
  await api.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "shop", name: "forecaddie-options" } });
  await expect(bus.names(configMaps.kind)).toBecome(["forecaddie-options"]);
});

test("changes that concern no function are folded, and are sent in the end", async ({ api }) => {
  const bus = await startBus();
  const data = { classNames: "caddy, edge", defaultBackend: "default/by-option" };
  await api.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "own", name: "forecaddie-options" },
    data,
  });
  const { child, page } = await startForwarder(api, bus, "--namespace=own");
  await expect(page("/readyz")).toAnswer(200);
  const of = (className, name, annotations = {}) => {
    const { spec, ...rest } = ingress(name, web);
    return { ...rest, metadata: { ...rest.metadata, annotations }, spec: { ...spec, ingressClassName: className } };
  };
  const plain = (name, namespace = "default") => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, namespace },
    spec: { clusterIP: "None", ports: [{ port: 80 }] },
  });
  const sent = probe(async () => [...(await bus.names("Ingress")), ...(await bus.names("Service"))]);
  const sends = (...names) => eventually(async () => expect(await sent).toEqual(expect.arrayContaining(names)));

  // The first idle change of each kind goes at once, and begins the fold.
  await api.apply(of("alb", "first"), plain("first-unused"));
  await sends("first", "first-unused");
  const annotations = {
    "nginx.ingress.kubernetes.io/default-backend": "errors",
    "nginx.ingress.kubernetes.io/auth-url": "http://login.auth.svc.cluster.local/check",
  };
  await api.apply(of("alb", "foreign"), plain("unused"), of("edge", "ours", annotations));
  await sends("ours");
  await api.apply(plain("web"), plain("errors"), plain("login", "auth"), plain("by-option"), plain("lb", "own"));
  await sends("web", "errors", "login", "by-option", "lb");
  expect(await sent).not.toContain("foreign");
  expect(await sent).not.toContain("unused");

  bus.accepted.length = 0;
  await api.apply(of("alb", "ours"));
  await sends("ours");
  child.kill("SIGTERM");
  await sends("foreign", "unused");
});

test("refused entries are retried one by one, and accepted ones are not repeated", async ({ api }) => {
  const bus = await startBus();
  const { page } = await startForwarder(api, bus);
  await expect(page("/readyz")).toAnswer(200);
  bus.refuse = () => true;
  // Objects of the installation's own namespace get an event of their own.
  await api.apply(ingress("shop", web), ingress("own", web, { namespace: "forecaddie" }));
  await eventually(() => expect(bus.calls.some((call) => call.length > 1)).toBe(true));
  bus.refuse = (event, call) => !event.ownNamespace && call.length > 1;
  await eventually(async () => expect((await bus.names("Ingress")).sort()).toEqual(["own", "shop"]));
  await expect(page("/metrics")).toMention(/^forecaddie_forwarder_send_failures_total [1-9]/m);
});

test("the cursor matches the API server's state only once the bus has accepted it", async ({ api }) => {
  const bus = await startBus();
  const { page } = await startForwarder(api, bus);
  const cursor = probe(async () => {
    const { unsent, watches } = JSON.parse((await page("/cursor")).body);
    return { unsent, digest: watches.find(({ kind }) => kind === "Ingress").digest };
  });
  bus.refuse = () => true;
  const [shop] = await api.apply(ingress("shop", web));
  await expect(cursor).toBecome({ unsent: true, digest: digestOfVersions([shop.metadata]) });
  bus.refuse = () => false;
  await api.delete(shop);
  await expect(cursor).toBecome({ unsent: false, digest: digestOfVersions([]) });
  expect(bus.accepted.flatMap(({ objects = [] }) => objects)).toContainEqual(
    expect.objectContaining({ name: "shop", deleted: true }),
  );
});

test("a bus that does not exist is reported, and events wait for it", async ({ api }) => {
  const bus = Object.assign(await startBus(), { exists: false });
  await api.apply(ingress("shop", web));
  const { page, log } = await startForwarder(api, bus);
  await expect(log).toMention('The event bus \\"main\\" does not exist');
  await expect(page("/metrics")).toMention(/pending_objects\S* [1-9]/);
  await expect(page("/readyz")).toAnswer(503);
  await expect(page("/healthz")).toAnswer(200);
  expect(bus.calls).toEqual([]);
  bus.exists = true;
  await expect(bus.names("Ingress")).toBecome(["shop"]);
  await expect(page("/readyz")).toAnswer(200);
});

test("it is ready only after the first list, and then beats", async ({ api }) => {
  const bus = await startBus();
  api.process("apiserver").freeze();
  const { page } = await startForwarder(api, bus, "--heartbeat-seconds=0.1");
  await expect(page("/readyz")).toMention("Not listed yet: Ingress");
  expect(bus.calls).toEqual([]);
  api.process("apiserver").thaw();
  await expect(page("/readyz")).toAnswer(200);
  await eventually(() =>
    expect(bus.accepted.filter(({ DetailType }) => DetailType === "Heartbeat").length).toBeGreaterThan(1),
  );
});

test("on SIGTERM it sends what it holds, and exits", async ({ api }) => {
  const bus = await startBus();
  const { child, page } = await startForwarder(api, bus);
  await expect(page("/readyz")).toAnswer(200);
  bus.refuse = () => true;
  await api.apply(ingress("shop", web));
  await eventually(() => expect(bus.calls.flat().map(({ kind }) => kind)).toContain("Ingress"));
  child.kill("SIGTERM");
  bus.refuse = () => false;
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(await bus.names("Ingress")).toEqual(["shop"]);
});

test("a kind whose CRD comes and goes is reported and retried while the others go on", async ({ api }) => {
  const bus = await startBus();
  const { page, log } = await startForwarder(api, bus, '--kinds=[{"kind":"example.com/v1/Cactus"}]');
  const definition = (plural) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.example.com` },
    spec: {
      group: "example.com",
      scope: "Cluster",
      names: { kind: "Cactus", plural },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    },
  });
  const cactus = (plural, name) =>
    eventually(() => api.kube.create({ apiVersion: "example.com/v1", kind: "Cactus", plural }, { metadata: { name } }));
  await expect(log).toMention("is its CRD installed?");
  await expect(page("/readyz")).toAnswer(200);
  await api.apply(definition("cacti"));
  await cactus("cacti", "first");
  await expect(bus.names("Cactus")).toBecome(["first"]);

  await api.delete(definition("cacti"));
  await expect(page("/metrics")).toMention(/watch_up\{kind="example.com\/v1\/Cactus".* 0/);
  await api.apply(ingress("shop", web), definition("cactuses"));
  await cactus("cactuses", "second");
  await expect(bus.names("Ingress")).toBecome(["shop"]);
  await expect(bus.names("Cactus")).toBecome(["first", "first", "second"]);
});

test("Secrets are refused at start", async () => {
  await built();
  const { code, stdout } = await run(process.execPath, [
    "dist/forwarder.mjs",
    "--cluster=prod",
    "--bus=main",
    '--kinds=[{"kind":"v1/Secret"}]',
  ]);
  expect([code, JSON.parse(stdout).message]).toEqual([1, expect.stringContaining("nothing about Secrets may leave")]);
});
