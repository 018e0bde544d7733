import { once } from "node:events";
import http from "node:http";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { ingress } from "../support/builders.ts";
import { cliJson } from "../support/cli.ts";
import { httpRoute } from "../support/gateway-objects.ts";
import { run } from "../support/programs.ts";
import { screenshot } from "./browser.ts";
import { startDashboard, test, textOf } from "./fixtures.ts";
import { manyRoutes } from "./sample-fleet.ts";

const card = (page, name) => page.getByRole("region", { name, exact: true });
const shown = (page) => textOf(page.locator("main"));
const rows = (page) => page.locator("tbody tr");
const click = (page, name, role = "link") => page.getByRole(role, { name, exact: true }).first().click();
const shows = (text, pattern) => expect.poll(() => text.then(String)).toMatch(pattern);

describe("the server", () => {
  async function ask({ origin }, path, headers = {}, method = "GET") {
    const [response] = await once(
      http.request(`${origin}${path}`, { method, headers, agent: false }).end(),
      "response",
    );
    return { status: response.resume().statusCode, headers: response.headers };
  }

  test("needs the token, its own Host and Origin, and a method that reads", async ({ dashboard }) => {
    const { port } = new URL(dashboard.origin);
    const authorization = `Bearer ${dashboard.token}`;
    const status = async (headers, method) => (await ask(dashboard, "/api/fleet", headers, method)).status;
    expect(await status({ authorization })).toBe(200);
    expect(await status({ authorization, host: `localhost:${port}`, origin: `http://localhost:${port}` })).toBe(200);
    expect(await status({})).toBe(401);
    expect(await status({ authorization: `${authorization}x` })).toBe(401);
    expect(await status({ authorization, host: `other.example.com:${port}` })).toBe(403);
    expect(await status({ authorization, origin: "http://127.0.0.1:8080" })).toBe(403);
    expect(await status({ authorization, origin: "null" })).toBe(403);
    expect(await status({ authorization }, "POST")).toBe(405);
    expect((await ask(dashboard, "/api/constructor", { authorization })).status).toBe(404);
    expect((await ask(dashboard, "/api/status", { authorization })).status).toBe(400);
  });

  test("binds loopback, has a strict policy, and names a port that is taken", async ({ dashboard, stack }) => {
    const { port } = new URL(dashboard.origin);
    const { stdout } = await run("cat", ["/proc/net/tcp", "/proc/net/tcp6"]);
    const hex = Number(port).toString(16).toUpperCase().padStart(4, "0");
    expect(stdout.match(new RegExp(`\\w+(?=:${hex} 0+:0000 0A)`, "g"))).toEqual(["0100007F"]);
    const policy = (await ask(dashboard, "/")).headers["content-security-policy"];
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*require-trusted-types-for/);
    expect(policy).not.toMatch(/unsafe|\*|http|data:/);
    const stderr = expect.stringContaining(`Port ${port} on 127.0.0.1 is already in use`);
    expect(await stack.clusters[0].cli(["dashboard", "--port", port])).toMatchObject({ code: 2, stderr });
  });

  test("shows a browser without the token nothing, until it gets one", async ({ blank: page, dashboard }) => {
    await page.goto("/certificates?cluster=local");
    await shows(shown(page), "This browser needs the token");
    await page.goto(`/certificates?cluster=local#token=${dashboard.token}`);
    await shows(shown(page), "admin.example.com");
  });
});

describe("the views", () => {
  test("the printed address shows the fleet, with what is wrong first", async ({ blank: page, dashboard, stack }) => {
    await page.goto(dashboard.url);
    const { clusters } = await cliJson(stack.clusters[0], ["status"]);
    for (const { cluster, published } of clusters) {
      const digest = published.digest.slice(0, 12);
      await shows(
        textOf(card(page, cluster)),
        new RegExp(`healthy Config ${digest} .* forecaddie-0 .* Resync \\d+ \\w+ ago`),
      );
    }
    expect(page.url()).toBe(`${dashboard.origin}/`);
    await shows(shown(page), /Updated \d+ s ago Healthy clusters 3 of 3/);
    const first = textOf(page.getByRole("region").first());
    await shows(first, /^Needs attention .*1 certificate close to expiry/);
    await shows(first, "Cluster local-3 is drained forecaddie cluster undrain local-3 --stage local");
    await shows(textOf(card(page, "Problems in objects")), /default\/blog .*local-3 ServiceNotFound/);
  });

  test("routes are searched and filtered, and the address keeps that", async ({ page }) => {
    await page.goto("/routes");
    await shows(shown(page), "10 routes");
    await shows(textOf(rows(page).first()), /^blog.example.com\/ .*failing local-3/);
    await page.getByRole("searchbox").fill("  https://SHOP.example.com/cart ");
    await page.getByLabel("Filter by cluster").selectOption("local-2");
    await page.reload();
    await shows(
      textOf(rows(page)),
      /^shop.example.com\/cart Prefix ok local-2 default\/shop Ingress cart:80 2\/2 ready 7\d days left$/,
    );
    await page.getByLabel("Filter by kind").selectOption("HTTPRoute");
    await shows(shown(page), "No route matches");
    await page.getByRole("searchbox").fill("");
    await shows(
      textOf(rows(page)),
      /HTTPRoute on default\/edge:80 orders:80 90% 4\/4 ready orders-next:80 10% 1\/1 ready/,
    );
  });

  test("a route's page draws its way, and gives its problems with their remedies", async ({ page }) => {
    await page.goto("/routes");
    await click(page, "admin.example.com/console");
    await page.reload();
    const way = textOf(page.getByRole("list", { name: "The way of a request" }));
    await shows(
      way,
      /^DNS synced A 127.0.0.1 .*Certificate 5 days left Secret default\/admin .*Guards .*10.0.0.0\/8.* Filters .+ Pods default\/web:80 3\/3 ready$/,
    );
    await shows(textOf(card(page, "Problems")), "The certificate has 5 days left. Renew it in Secret default/admin.");
    await page.goBack();
    await click(page, "blog.example.com/");
    await shows(textOf(card(page, "Problems")), /ServiceNotFound ?Service "wordpress" does not exist/);
    await shows(shown(page), "kubectl describe ingress blog --namespace default");
    await page.goto("/routes/one?cluster=local&id=gone");
    await shows(shown(page), "local does not serve this route");
  });

  test("the box explains a URL, with its method and headers", async ({ page }) => {
    await page.goto("/explain");
    const ask = async (url) => {
      await page.getByLabel("URL").fill(url);
      await page.getByLabel("URL").press("Enter");
    };
    await ask(" https://ann:secret@Shop.example.com/cart/1");
    await shows(textOf(card(page, "local-2")), /served Ingress default\/shop .*cart:80 2\/2 ready.*"\/cart" is longer/);
    expect(page.url()).not.toContain("secret");
    await ask("api.example.com/orders");
    await shows(
      shown(page),
      /Gateway default\/edge.* default\/orders:80 90%.*No rule names this host in local, local-3/,
    );
    await page.getByLabel("Method").selectOption("POST");
    await page.getByText("Headers", { exact: true }).click();
    await page.getByLabel("Headers").fill("X-Beta: 1\n");
    await click(page, "Explain", "button");
    await shows(shown(page), /Backend default\/orders-next:80 1\/1 ready/);
    await ask("nobody.example.com");
    await shows(shown(page), "404: no rule matches");
    await ask("ftp://shop.example.com");
    await shows(shown(page), "The URL is invalid It must be an http or https URL");
  });

  test("certificates are listed by expiry", async ({ page }) => {
    await page.goto("/certificates");
    await shows(textOf(rows(page)), /^admin.example.com 5 days left .*( shop.example.com 73 days left .*){3}$/);
  });

  test("DNS shows the names, and federation's weights and drains", async ({ page }) => {
    await page.goto("/dns");
    await shows(
      textOf(card(page, "Federation")),
      /local hub ready .*cluster drain local .*local-3 ready drained .*cluster undrain local-3/,
    );
    await shows(
      textOf(card(page, "Federated hosts")),
      /shop.example.com .*served local 75% weight 75, at 127.0.0.1 local-2 25% weight 25, at 127.0.0.2$/,
    );
    await shows(textOf(card(page, "Names")), /blog.example.com synced local-3 example.com A 127.0.0.3/);
  });

  test("history gives each config's cause and diff, and its command rolls back", async ({ page, stack }) => {
    const [cluster] = stack.clusters;
    const added = ingress("news", { "/": "web" });
    await cluster.apply(added);
    await cluster.settled();
    await page.goto("/history?cluster=local");
    const configs = card(page, "Published configs").getByRole("link");
    await shows(textOf(configs.first()), /current .*Ingress default\/news/);
    await shows(textOf(rows(page)), /^\+ news.example.com/);
    await configs.nth(1).click();
    const command = textOf(page.locator(".command"));
    await shows(command, /^forecaddie rollback --to \w{12} --cluster local --stage local$/);
    expect(await cluster.cli((await command).split(" ").slice(1))).toMatchObject({ code: 0 });
    await click(page, "Fleet");
    await shows(
      textOf(card(page, "Needs attention")),
      /local ?The config was pinned by a rollback.* forecaddie resume --cluster local/,
    );
    await cluster.delete(added);
    expect(await cluster.cli(["resume", "--cluster", "local"])).toMatchObject({ code: 0 });
    await cluster.settled();
  });

  test("the doctor's chain has each link's time, and the last probe's", async ({ page, stack }) => {
    const { links } = await cliJson(stack.clusters[0], ["doctor", "--cluster", "local"]);
    const { ms } = links.find(({ link }) => link === "forwarder");
    await page.goto("/doctor");
    await shows(textOf(card(page, "Stack")), /every link works credentials : ok .* \d+ ms stack .* federation : ok/);
    await shows(
      textOf(card(page, "local")),
      new RegExp(
        `every link works cluster access : ok .* ms config .* in ${ms} ms \\(\\d+ s ago\\) ${ms.toLocaleString("en")} ms sidecars : ok`,
      ),
    );
    await shows(
      textOf(card(page, "local-2")),
      /not probed .*forwarder : skipped no recent probe is known .*address : ok/,
    );
  });
});

describe("the page", () => {
  test("fits a phone, is light and dark, and wakes only inspect", async ({ page, stack }) => {
    await stack.cloud.idle();
    const before = (await stack.cloud.invocations()).length;
    await page.goto("/routes");
    const route = await page.getByRole("link", { name: "admin.example.com/console" }).getAttribute("href");
    const views = [
      "/",
      "/routes",
      route,
      "/explain?url=api.example.com/orders",
      "/certificates",
      "/dns",
      "/history",
      "/doctor",
    ];
    const ground = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    const grounds = {};
    for (const view of views) {
      await page.goto(view);
      await expect.poll(async () => (await page.getByRole("status").count()) === 0 && shown(page)).toMatch(/Updated/);
      for (const [name, width, colorScheme] of [
        ["light", 1280, "light"],
        ["dark", 1280, "dark"],
        ["phone", 360, "light"],
      ]) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        grounds[colorScheme] = await ground();
        expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBeLessThanOrEqual(width);
        const file = `${(await page.title()).split(" ")[0].toLowerCase()}-${name}.png`;
        if (process.env.SCREENSHOTS) await screenshot(page, join(process.env.SCREENSHOTS, file));
      }
    }
    expect(grounds.dark).not.toBe(grounds.light);
    await click(page, "Switch between light and dark", "button");
    await page.reload();
    expect(await ground()).toBe(grounds.dark);
    const woken = (await stack.cloud.invocations()).slice(before).filter((it) => !it.async);
    expect(new Set(woken.map((it) => it.function))).toEqual(new Set(["inspect"]));
  });

  test("works by keyboard", async ({ page }) => {
    await page.goto("/");
    for (const key of ["Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await shows(textOf(page.locator(":focus")), /^Routes$/);
    await shows(shown(page), "10 routes");
    await page.keyboard.press("/");
    await page.keyboard.type("admin.example.com/");
    await shows(shown(page), "1 of 10 routes");
    for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
    await shows(shown(page), /^Route .*Guards/);
  });

  test("refreshes by itself, and asks nothing while it is hidden", async ({ page, stack }) => {
    const setHidden = (hidden) =>
      page.evaluate((value) => {
        // A headless tab is always visible.
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, hidden);
    await page.clock.install();
    await page.goto("/routes?cluster=local&q=fresh");
    await shows(shown(page), "No route matches");
    const fresh = ingress("fresh", { "/": "web" });
    await stack.clusters[0].apply(fresh);
    await page.clock.fastForward(31_000);
    await shows(textOf(rows(page)), "fresh.example.com");

    await setHidden(true);
    const asked = [];
    page.on("request", (request) => asked.push(request.url()));
    await stack.clusters[0].delete(fresh);
    await page.clock.fastForward(5 * 60_000);
    await shows(shown(page), "Updated 5 min ago");
    expect(asked).toEqual([]);
    await setHidden(false);
    await shows(shown(page), /Updated \d+ s ago .*No route matches/);
  });

  test("keeps users' text as text", async ({ page, stack }) => {
    const markup = "<img src=/icon.svg id=injected>";
    const matches = [{ headers: [{ name: "x-note", value: markup }] }];
    const route = httpRoute("markup", "edge", [{ matches, backendRefs: [{ name: "orders", port: 80 }] }]);
    await stack.clusters[1].apply(route);
    await page.goto("/routes?cluster=local-2&q=markup");
    await shows(textOf(rows(page)), markup);
    await page.goto(`/history?${new URLSearchParams({ cluster: markup })}`);
    await shows(shown(page), `${markup} cannot be read`);
    expect(await page.locator("#injected").count()).toBe(0);
    await stack.clusters[1].delete(route);
  });

  test("marks a cluster that does not answer, and shows the rest meanwhile", async ({
    page,
    stack,
    onTestFinished,
  }) => {
    const server = stack.clusters[1].process("apiserver");
    server.freeze();
    onTestFinished(server.thaw);
    await page.goto("/routes");
    await shows(shown(page), /Still reading local-2… .*admin.example.com/);
    await click(page, "Fleet");
    await shows(textOf(card(page, "local-2")), "unreachable");
    await shows(textOf(page.locator(".clusters")), /^local-2 unreachable .*local-3 .*Config/);
    await click(page, "Routes");
    await shows(shown(page), /local-2 cannot be read .*admin.example.com/);
    server.thaw();
    await click(page, "Refresh", "button");
    await shows(shown(page), "api.example.com");
  });

  test("needs only a kubeconfig with --local, and says when its command is gone", async ({ blank: page, stack }) => {
    const other = await startDashboard(["--kubeconfig", stack.clusters[2].kubeconfig]);
    try {
      await page.goto(other.url);
      await shows(shown(page), /Healthy clusters 1 of 1.*Resync unknown/);
    } finally {
      await other.stop();
    }
    await click(page, "Refresh", "button");
    await shows(shown(page), /The dashboard's command does not answer .*What is shown was read \d+ s ago.*Config/);
  });

  // This comes last, because it leaves its routes in the fleet.
  test("searches 20,000 routes, and draws only a page of them", async ({ page, stack }) => {
    const cluster = stack.clusters[2];
    // The view reads the objects themselves, so Caddy need not spend the test's time on loading them.
    await cluster.process("forwarder").stop();
    await cluster.apply(manyRoutes());
    await page.goto("/routes");
    await shows(textOf(page.locator(".pager")), "1–50 of 20,010");
    expect(await rows(page).count()).toBe(50);
    await click(page, "Next");
    await shows(textOf(page.locator(".pager")), "51–100 of 20,010");
    await page.getByLabel("Filter by namespace").selectOption("team-19");
    await shows(textOf(page.locator(".pager")), "1–50 of 1,000");
    await page.getByRole("searchbox").pressSequentially("site-99. part-9");
    await shows(
      textOf(rows(page)),
      /^site-99.team-19.test\/part-9 Prefix ok local-3 team-19\/sites Ingress app:80 1\/1 ready$/,
    );
  });
});
