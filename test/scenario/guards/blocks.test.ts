import { unescaped } from "../../../infra/cli/migrate/keys/block-lists.ts";
import { entriesOf } from "../../../shared/options/patterns.ts";
import { ingressNginx } from "../../support/cli.ts";
import { expect, ingress, service, tlsSecret } from "../../support/index.ts";
import { migration } from "../../support/migrate.ts";
import { startNginx } from "../../support/nginx.ts";
import { test, withNginx } from "../../support/routes.ts";

test.for([1, 2])(
  "in format %i, blocks hold on every host, by the client's true address",
  async (format, { routes }) => {
    await routes.serve(
      [
        ...[service("web"), tlsSecret("secure", "secure.example.com"), ingress("shop", { "/": "web" })],
        ingress("secure", { "/": "web" }, { tls: "secure" }),
        withNginx("own", { "allowlist-source-range": "0.0.0.0/0, ::/0", "denylist-source-range": "10.0.0.0/8" }),
      ],
      {
        ...{ configFormats: [format], trustedProxies: "127.0.0.8", blockCidrs: "192.0.2.0/24, 127.0.0.9" },
        ...{ blockUserAgents: "~*scanner", blockReferers: "https://spam.test/{env.HOME}" },
      },
    );
    const from = (localAddress: string, claimed: string) => ({ localAddress, headers: { "x-forwarded-for": claimed } });
    const refused = [
      from("127.0.0.9", "198.51.100.1"),
      from("127.0.0.8", "198.51.100.1, 192.0.2.7"),
      from("127.0.0.8", "::ffff:192.0.2.7"),
      { headers: { "user-agent": ["curl", "A Scanner"] } },
      { headers: { referer: "https://spam.test/{env.HOME}" } },
    ];
    for (const url of ["shop.example.com/", "own.example.com/", "secure.example.com/", "unknown.test/"]) {
      expect(await Promise.all(refused.map((client) => routes.status(url, client))), url).toEqual(
        refused.map(() => 403),
      );
    }
    expect(await routes.status("own.example.com/", from("127.0.0.8", "::ffff:10.0.0.7"))).toBe(403);
    for (const client of [{}, from("127.0.0.1", "192.0.2.7"), from("127.0.0.8", "192.0.2.7, 198.51.100.1")]) {
      expect(await routes.outcome("shop.example.com/", client)).toBe("web");
    }
  },
);

test("with migrate's values for use-forwarded-headers, no client passes for the load balancer", async ({ routes }) => {
  const { trustedProxies } = (await migration(ingressNginx({ "use-forwarded-headers": "true" }))).printed.options;
  const office = withNginx("office", { "allowlist-source-range": "127.0.0.0/8, 192.0.2.0/24" });
  await routes.serve([service("web"), office], { trustedProxies });
  const statusFor = (client) => routes.status("office.example.com/", { headers: { "x-forwarded-for": client } });
  expect([await statusFor("192.0.2.7"), await statusFor("198.51.100.1")]).toEqual([200, 403]);
});

const LISTS = [
  String.raw`Wget, ~*bot\b, ~^Java/\d, "Go client (1.1)", "~*^a{2}b", ~x\\.y, \~odd, ~^$`,
  `"", ~(?i)one, ~Two|Three`,
];
const AGENTS = [
  ...[undefined, "", "Wget", "wGET", "Wget/1.2", "GoogleBOT/2", "bottle", "Java/17", "java/17", "go client (1.1)"],
  ...["Go client (1x1)", "AAB", "ab", "x.y", "x-y", "~odd", "odd", "ONE", "two", "a Three"],
];

test("a list of patterns blocks the same clients as in nginx", async ({ routes, onTestFinished }) => {
  const maps = LISTS.map((list, index) => `map $http_user_agent $list${index} { ${list.replaceAll(", ", " 1; ")} 1; }`);
  const places = LISTS.map((_, index) => `location /${index} { if ($list${index}) { return 403; } return 200; }`);
  const nginx = await startNginx(
    (address) => `${maps.join("\n")} server { listen ${address}; server_name shop.example.com; ${places.join(" ")} }`,
  );
  onTestFinished(nginx.stop);

  const objects = [service("web"), ingress("shop", { "/": "web" })];
  for (const [index, list] of LISTS.entries()) {
    await routes.serve(objects, { blockUserAgents: entriesOf(list).map(unescaped) });
    const blockedBy = async (target) => {
      const ask = (agent) =>
        target.get(`shop.example.com/${index}`, { headers: agent === undefined ? {} : { "user-agent": agent } });
      const answers = await Promise.all(AGENTS.map(ask));
      return AGENTS.filter((_, at) => answers[at].status === 403);
    };
    const expected = await blockedBy(nginx);
    expect(expected.length).toBeGreaterThan(3);
    expect(await blockedBy(routes)).toEqual(expected);
  }
});
