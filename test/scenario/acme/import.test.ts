import { createPrivateKey } from "node:crypto";
import { cpSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { accountName } from "../../../infra/sidecar/acme/records.ts";
import { secrets } from "../../../shared/kube/objects.ts";
import { startPebble } from "../../support/acme/pebble.ts";
import { freshDomain, startRandomBalancer } from "../../support/acme/world.ts";
import { eventually, expect, freePort, ingress, request, secret, service, test } from "../../support/index.ts";
import { startProgram, temporaryDirectory, tool } from "../../support/programs.ts";

/** Has a stock Caddy obtain a certificate by itself. Returns its storage, and the CA, which then validates at the cluster. */
async function storedByCaddy(cluster, host: string, onTestFinished) {
  const [dir, ports] = [temporaryDirectory(), { http: await freePort(), https: await freePort() }];
  let target = ports.http;
  const balancer = await startRandomBalancer(() => [{ port: target }]);
  const ca = await startPebble(balancer.port);
  onTestFinished(() => Promise.all([ca.stop(), balancer.close()]));
  const challenges = { "tls-alpn": { disabled: true }, http: { alternate_port: ports.http } };
  const issuer = {
    module: "acme",
    ca: ca.directory,
    email: "Ops+edge@example.com",
    trusted_roots_pem_files: [join(dir, "roots")],
    challenges,
  };
  const server = {
    listen: [`127.0.0.1:${ports.https}`],
    tls_connection_policies: [{}],
    automatic_https: { disable: true },
  };
  const tls = { certificates: { automate: [host] }, automation: { policies: [{ issuers: [issuer] }] } };
  writeFileSync(join(dir, "roots"), ca.options.acmeTrustedRoots);
  writeFileSync(
    join(dir, "config.json"),
    JSON.stringify({ admin: { disabled: true }, apps: { tls, http: { servers: { server } } } }),
  );
  const answer = request(ports, `https://${host}/`, { ca: ca.root });
  const env = { XDG_DATA_HOME: dir, XDG_CONFIG_HOME: dir };
  const caddy = await startProgram("caddy", [tool("caddy"), "run", "--config", join(dir, "config.json")], answer.read, {
    env,
  });
  const { serialNumber } = (await answer).certificate;
  await caddy.stop("SIGKILL");
  target = cluster.http;
  const storage = join(dir, "caddy");
  const files = globSync(["acme/**/*.{key,json}", "certificates/**/*.{crt,key,json}"], { cwd: storage });
  const options = { ...ca.options, email: "Ops+edge@example.com" };
  return {
    ca,
    options,
    storage,
    serialNumber,
    files: new Map(files.map((file) => [file, readFileSync(join(storage, file))])),
  };
}

const places = {
  "the first release's volume"(cluster, { storage }, onTestFinished) {
    const volume = cluster.processes.get("caddy").spec.env.XDG_DATA_HOME;
    const folders = ["acme", "certificates"].map((name) => [join(storage, name), join(volume, "caddy", name)]);
    for (const [from, to] of folders) cpSync(from, to, { recursive: true });
    onTestFinished(() => folders.forEach(([, to]) => void rmSync(to, { recursive: true })));
    return {};
  },
  async "caddyserver/ingress's Secrets"(cluster, { files }) {
    const where = { namespace: "caddy-system", labels: { manager: "caddy" } };
    const nameOf = (file: string) => `caddy.ingress--${file.replace(/[^\da-zA-Z-]+/g, ".")}`;
    await cluster.apply([...files].map(([file, value]) => secret(nameOf(file), { value }, where)));
    return { acmeImportFrom: "caddy-system" };
  },
};

test.for(Object.keys(places))(
  "a certificate and the account are imported from %s, with no new order",
  async (place, { cluster, onTestFinished }) => {
    const [kept, added] = [freshDomain(), freshDomain()];
    const stored = await storedByCaddy(cluster, kept, onTestFinished);
    const { ca } = stored;
    await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { hosts: [kept, added] }));
    await cluster.setOptions({ ...stored.options, ...(await places[place](cluster, stored, onTestFinished)) });
    await cluster.settled();
    const get = (host: string) => cluster.get(`https://${host}/`, { ca: ca.root });
    expect((await get(kept)).certificate.serialNumber).toBe(stored.serialNumber);

    await eventually(() => get(added));
    expect(ca.orders().map(({ host }) => host)).toEqual([kept, added]);
    expect(ca.calls.filter(({ step, status }) => step === "account" && status === 201)).toHaveLength(1);
    const { data } = await cluster.kube.get(secrets, { namespace: cluster.namespace, name: accountName(ca.directory) });
    const [, key] = [...stored.files].find(([file]) => /^acme.*key$/.test(file));
    expect(createPrivateKey(atob(data.key)).equals(createPrivateKey(key))).toBe(true);
  },
);
