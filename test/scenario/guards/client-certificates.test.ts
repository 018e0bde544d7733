import { pemBodies } from "../../../infra/sidecar/tls/pem.ts";
import { render } from "../../../shared/caddy/render.ts";
import { revocationList, withOpenssl } from "../../support/certificates.ts";
import { certificate, expect, secret, service, tlsSecret } from "../../support/index.ts";
import { publishedForm } from "../../support/installer.ts";
import { modelOf, test, withNginx } from "../../support/routes.ts";

const authority = (name: string, issuer = null, more = {}) => certificate(name, { ca: true, issuer, ...more });
const root = authority("Root");
const first = authority("CA 1", root);
const second = authority("CA 2", first);
const third = authority("CA 3", second);
const sibling = authority("CA 4", root);

/** A client of the first authority, who shows all of them. */
function clientOf(chain, more = {}) {
  const own = certificate("client", { client: true, issuer: chain[0], ...more });
  return { ...own, cert: [own, ...chain].map(({ cert }) => cert).join("") };
}

const BY_DEPTH = [[root], [first], [second, first], [third, second, first]].map((chain) => clientOf(chain));

/** Serves one host with this Secret and these annotations, and gives each client's status. */
async function statuses(routes, data, clients, annotations = {}, options = {}) {
  await routes.serve(
    [
      service("web"),
      tlsSecret("shop", "shop.example.com"),
      secret("ca", data),
      withNginx("shop", { "auth-tls-secret": "ca", ...annotations }, undefined, { tls: "shop" }),
    ],
    options,
  );
  const statusOf = ({ cert, key }) => routes.status("https://shop.example.com/", { cert, key }).catch(() => "refused");
  return Promise.all(clients.map(statusOf));
}

const depth = (most) => ({ "auth-tls-verify-depth": String(most) });

test("a chain may have as many intermediates as the depth says, whoever supplies them", async ({ routes }) => {
  for (const bundle of [[root], [root, first], [third, root, second, first]]) {
    const data = { "ca.crt": bundle.map(({ cert }) => cert).join("") };
    expect(await statuses(routes, data, BY_DEPTH)).toEqual([200, 200, 200, 200]);
    expect(await statuses(routes, data, BY_DEPTH, depth(0))).toEqual([200, "refused", "refused", "refused"]);
    expect(await statuses(routes, data, BY_DEPTH, depth(1))).toEqual([200, 200, "refused", "refused"]);
    expect(await statuses(routes, data, BY_DEPTH, depth(3))).toEqual([200, 200, 200, 200]);
  }
  const data = { "ca.crt": root.cert };
  expect(await statuses(routes, data, BY_DEPTH, depth("one"))).toEqual([200, "refused", "refused", "refused"]);
});

test("a depth neither lifts an authority's own limit, nor makes an authority of a certificate", async ({ routes }) => {
  const selfSigned = (extensions: string) => {
    const config = `[req]\ndistinguished_name = none\n[none]\n[own]\n${extensions}`;
    const cert = withOpenssl({ config, key: root.key }, (openssl) => {
      // With no extensions, OpenSSL before 3.2 makes a version 1 certificate. Later releases must be asked for one.
      const version1 = /^OpenSSL (1|3\.[01])\./.test(openssl("version")) ? [] : ["-x509v1"];
      const flags = extensions ? ["-extensions", "own"] : version1;
      return openssl("req -x509 -config config -key key -subj /CN=Own", ...flags);
    });
    return { key: root.key, cert };
  };
  for (const [extensions, expected] of [
    ["basicConstraints = CA:true", [200, 200, 200]],
    ["", [200, 200, 200]],
    ["basicConstraints = CA:true,pathlen:0", [200, 200, "refused"]],
    ["basicConstraints = CA:false", [200, "refused", "refused"]],
  ]) {
    const own = selfSigned(extensions);
    const clients = [own, clientOf([own]), clientOf([authority("Below", own)])];
    expect(await statuses(routes, { "ca.crt": own.cert }, clients, depth(2)), extensions).toEqual(expected);
  }
});

test("a revoked client is refused, and others get in", async ({ routes }) => {
  const [ann, bob] = [clientOf([root]), clientOf([root])];
  const many = Array.from({ length: 10_000 }, (_, n) => ({ serial: (0x100000 + n).toString(16).toUpperCase() }));
  const list = revocationList(root, [...many, ann]);
  const crlf = `Issued by Root\r\n${list.replaceAll("\n", "\r\n")}`;
  const joined = Buffer.concat(pemBodies(revocationList(first, []) + list, /CRL/).map(({ body }) => body));
  expect(await statuses(routes, { "ca.crt": root.cert + list }, [ann, bob])).toEqual([400, 200]);
  for (const crl of [list, crlf, joined]) {
    expect(await statuses(routes, { "ca.crt": root.cert, "ca.crl": crl }, [ann, bob], depth(1))).toEqual([400, 200]);
  }
  const optional = { "auth-tls-verify-client": "optional" };
  expect(await statuses(routes, { "ca.crt": root.cert, "ca.crl": list }, [ann, {}], optional)).toEqual([400, 200]);
  for (const crl of ["", revocationList(root, [])]) {
    expect(await statuses(routes, { "ca.crt": root.cert, "ca.crl": crl }, BY_DEPTH)).toEqual([200, 200, 200, 200]);
  }
});

test("a list revokes its own authority's numbers alone", async ({ routes }) => {
  // Serial numbers of three lengths put the issuer's name at each of base64's three offsets.
  for (const serial of ["07", "0707", "070707"]) {
    const clients = [first, sibling].map((issuer) => clientOf([issuer], { serial }));
    const data = { "ca.crt": root.cert, "ca.crl": revocationList(root, []) + revocationList(first, [{ serial }]) };
    expect(await statuses(routes, data, clients), serial).toEqual([400, 200]);
  }
});

test("the clients of a revoked intermediate are refused", async ({ routes }) => {
  const clients = [...BY_DEPTH, clientOf([sibling])];
  const [all, crl] = [[root, first, second, sibling].map(({ cert }) => cert).join(""), revocationList(root, [first])];
  const refused = ["refused", "refused", "refused"];
  expect(await statuses(routes, { "ca.crt": all, "ca.crl": crl }, clients)).toEqual([200, ...refused, 200]);
  // An intermediate that is not in ca.crt cannot be told from the revoked one.
  expect(await statuses(routes, { "ca.crt": root.cert, "ca.crl": crl }, clients)).toEqual([200, ...refused, "refused"]);
  for (const bundle of [all, root.cert]) {
    const deeper = { "ca.crt": bundle, "ca.crl": revocationList(first, [second]) };
    expect(await statuses(routes, deeper, clients)).toEqual([200, 200, "refused", "refused", 200]);
  }
});

test("a list that cannot be read closes the routes", async ({ routes }) => {
  const cutShort = revocationList(first, []) + revocationList(root, [BY_DEPTH[0]]).replace(/-----END.*/, "");
  for (const crl of [cutShort, "revoked: ann", root.cert, pemBodies(root.cert, /CERT/)[0].body]) {
    expect(await statuses(routes, { "ca.crt": root.cert, "ca.crl": crl }, [BY_DEPTH[0]])).toEqual([503]);
  }
});

test("a deleted host's authority admits nobody to its wildcard's routes, while the reload waits", async ({
  routes,
}) => {
  const other = authority("Other");
  const asking = (name, host) => withNginx(name, { "auth-tls-secret": name }, undefined, { host, tls: "any" });
  const [shop, wild] = [asking("shop", "shop.example.com"), asking("wild", "*.example.com")];
  const secrets = [secret("shop", { "ca.crt": root.cert }), secret("wild", { "ca.crt": other.cert })];
  const rest = [service("web"), tlsSecret("any", "*.example.com"), ...secrets];
  const options = { reloadsPerMinute: 1 };
  const visit = ({ cert, key }) => routes.status("https://shop.example.com/", { cert, key });
  await routes.serve([...rest, wild], options);
  expect(await visit(clientOf([other]))).toBe(200);
  // This reload uses up the namespace's allowance.
  const { document } = await routes.serve([...rest, wild, shop], options);
  expect(await visit(BY_DEPTH[0])).toBe(200);

  const without = modelOf([...rest, wild], options);
  await routes.installer.install({ ...publishedForm(render(without.model, without.options)), document });
  expect(await visit(BY_DEPTH[0])).toBe(421);
});

test("a revocation takes effect with no function, and a bad list is reported", async ({ cluster }) => {
  const [ann] = BY_DEPTH;
  await cluster.apply(
    service("web"),
    tlsSecret("shop", "shop.example.com"),
    secret("ca", { "ca.crt": root.cert }),
    withNginx("shop", { "auth-tls-secret": "ca", ...depth(1) }, undefined, { tls: "shop" }),
  );
  const visit = ({ cert, key }) => cluster.get("https://shop.example.com/", { cert, key });
  await expect(visit(ann)).toAnswer(200);
  await expect(visit(BY_DEPTH[3])).rejects.toThrow(/alert|ECONNRESET|EPIPE|socket hang up/);
  cluster.process("cloud").freeze();
  await cluster.apply(secret("ca", { "ca.crt": root.cert, "ca.crl": revocationList(root, [ann]) }));
  await expect(visit(ann)).toAnswer(400);
  await cluster.apply(secret("ca", { "ca.crt": root.cert, "ca.crl": "soon" }));
  await expect(cluster.warnings("shop")).toMention("has a ca.crl that is not a revocation list");
});
