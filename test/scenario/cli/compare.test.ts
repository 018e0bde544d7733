// `migrate --compare` between Debian's nginx and Caddy, both in front of one backend.
import { once } from "node:events";
import net from "node:net";
import { join } from "node:path";
import { bareCli, folderWith, yamlOf } from "../../support/cli.ts";
import { certificate, expect, service, testAuthority, tlsSecret } from "../../support/index.ts";
import { migration, nginx } from "../../support/migrate.ts";
import { startNginx } from "../../support/nginx.ts";
import { freePort } from "../../support/programs.ts";
import { specific, test } from "../../support/routes.ts";

test("it prints what differs in status, redirect, headers and certificate, and nothing else", async ({
  routes,
  onTestFinished,
}) => {
  const seen = [];
  const web = service("web", {
    backend: (request, response) => {
      seen.push(`${request.method} ${request.url}`);
      response.writeHead(200, {
        "content-type": "text/plain",
        "x-path": request.url,
        "x-took": seen.length,
        "set-cookie": `id=${seen.length}`,
      });
      // The body of this one never ends.
      if (request.url === "/stream") response.write("data\n");
      else response.end();
    },
  });
  const alike = [
    nginx("shop", { "rewrite-target": "/$2" }, { "/api(/|$)(.*)": specific("web") }, { tls: "shop" }),
    nginx("wild", {}, { "/stream": "web" }, { host: "*.wild.example.com" }),
  ];
  const unlike = [
    nginx("office", {}, { "/admin": "web", "/framed": "web" }),
    nginx("moved", { "permanent-redirect": "http://moved.example.com/new" }),
  ];
  const { options } = (await migration(alike)).printed;
  await routes.serve([web, tlsSecret("shop", "shop.example.com"), ...alike, ...unlike], options);

  const { cert, key } = certificate(["shop.example.com", "moved.example.com"]);
  const folder = folderWith({
    cert,
    key,
    ca: testAuthority().cert,
    "alike.yaml": yamlOf(...alike),
    "unlike.yaml": yamlOf(...unlike),
  });
  const tlsPort = await freePort();
  const old = await startNginx((address) => {
    const pass = `proxy_buffering off; proxy_pass http://${web.spec.clusterIP};`;
    const listen = `listen ${address}; listen 127.0.0.1:${tlsPort} ssl;`;
    return `ssl_certificate ${folder}/cert; ssl_certificate_key ${folder}/key;
      map $scheme $hsts { https "max-age=31536000; includeSubDomains"; }
      add_header Strict-Transport-Security $hsts always;
      server { ${listen} server_name shop.example.com;
        if ($scheme = http) { return 308 https://$host$request_uri; }
        location ~* ^/api(/|$)(.*) { rewrite ^/api(/|$)(.*) /$2 break; ${pass} } }
      server { ${listen} server_name *.wild.example.com; location /stream { ${pass} } }
      server { ${listen} server_name office.example.com;
        location /admin { return 403; }
        location /framed { more_set_headers "X-Frame-Options: DENY"; ${pass} } }
      server { ${listen} server_name moved.example.com; return 301 http://moved.example.com/old; }`;
  });
  onTestFinished(old.stop);

  const addresses = [`127.0.0.1:${old.port}:${tlsPort}`, `127.0.0.1:${routes.http}:${routes.https}`];
  const compare = (...args) =>
    bareCli(["migrate", "--compare", ...args], { cwd: folder, env: { NODE_EXTRA_CA_CERTS: join(folder, "ca") } });
  const [same, different, text] = await Promise.all([
    compare(...addresses, "alike.yaml"),
    compare(...addresses, "unlike.yaml", "--json"),
    compare(`http://127.0.0.1:${old.port}`, addresses[1], "unlike.yaml", "--ignore-header", "X-Frame-Options"),
  ]);
  expect([same.stdout, same.code]).toEqual(["4 requests: 4 alike, 0 with a difference, 0 unanswered.\n", 0]);

  const { requests, totals } = JSON.parse(different.stdout);
  const redirect = { field: "redirect", old: "http://moved.example.com/old", new: "http://moved.example.com/new" };
  const [status, header] = [
    { field: "status", old: "403", new: "200" },
    { field: "x-frame-options", old: "DENY", new: null },
  ];
  expect(Object.fromEntries(requests.map(({ url, differences }) => [url, differences]))).toEqual({
    "http://moved.example.com/": [redirect],
    "https://moved.example.com/": [redirect, { field: "certificate", old: "trusted", new: "for another name" }],
    "http://office.example.com/admin": [status],
    "https://office.example.com/admin": [status],
    "http://office.example.com/framed": [header],
    "https://office.example.com/framed": [header],
  });
  expect([totals.different, different.code, text.code]).toEqual([6, 1, 1]);
  expect(text.stdout).toMatch(
    /office.example.com\/admin \(default\/office\)\n +status +403 -> 200\n\n3 requests: 1 alike, 2 with/,
  );
  expect(new Set(seen)).toEqual(new Set(["GET /a", "GET /stream", "GET /admin", "GET /framed"]));
});

test("a load balancer that is silent, or not there, exits with 3", async ({ routes, onTestFinished }) => {
  const silent = net.createServer((socket) => socket.on("error", () => {}).resume());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => silent.close());
  await routes.serve([service("web"), nginx("a")]);
  const against = (...args) =>
    bareCli(["migrate", "-", "--timeout=1", "--compare", ...args], { input: yamlOf(nginx("a")) });
  const [waited, refused, alone] = await Promise.all([
    against(`127.0.0.1:${silent.address().port}`, `127.0.0.1:${routes.http}`),
    against(`127.0.0.1:${await freePort()}`, `127.0.0.1:${routes.http}`),
    against("127.0.0.1"),
  ]);
  expect(waited).toMatchObject({ code: 3, stderr: expect.stringMatching(/old load balancer.*nothing in 1 s/) });
  expect(refused).toMatchObject({ code: 3, stderr: expect.stringContaining("ECONNREFUSED") });
  expect(alone).toMatchObject({ code: 2, stderr: expect.stringContaining("two addresses") });
});
