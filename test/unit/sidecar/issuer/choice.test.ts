import { expect, test } from "vitest";
import { chooseChallenges } from "../../../../infra/sidecar/issuer/choice.ts";
import { pointingOf } from "../../../../infra/sidecar/issuer/pointing.ts";
import { startResolver } from "../../../support/acme/resolver.ts";
import { freePort, startBackend } from "../../../support/index.ts";

test.for([
  [{}, ["http-01", "dns-01"]],
  [{ isShared: true }, ["dns-01", "http-01"]],
  [{ failed: "http-01" }, ["dns-01", "http-01"]],
  [{ failed: "dns-01", pointing: { seen: "inside" } }, ["http-01", "dns-01"]],
  [{ pointing: { seen: "unknown" } }, ["dns-01", "http-01"]],
  [{ pointing: { seen: "unknown" }, hasZone: false }, ["http-01"]],
  [{ forced: "http-01", isShared: true }, ["http-01"]],
  [{ forced: "http-01", host: "*.a.test" }, ["dns-01"]],
  [{ forced: "dns-01", hasZone: false }, expect.stringContaining("none of the Route 53 zones")],
])("%j", ([circumstances, expected]) => {
  expect(chooseChallenges({ host: "a.test", hasZone: true, pointing: { seen: "here" }, ...circumstances })).toEqual(
    expected,
  );
});

test("only another server's clear answer counts as pointing elsewhere", async ({ onTestFinished }) => {
  const [resolver, port] = [await startResolver(), await freePort()];
  const answers = {
    ours: [200],
    other: [200],
    missing: [404],
    moved: [301, { location: "/" }],
    blocked: [403],
    failing: [502],
  };
  const handler = ({ headers }, response) => {
    const [name] = headers.host.split(".");
    response.writeHead(...answers[name]).end(name === "ours" ? "token" : "Welcome");
  };
  const server = await startBackend({ address: "127.0.0.1", port, handler });
  onTestFinished(() => Promise.all([resolver.close(), server.close()]));
  resolver.addresses.set("nameless.test", []).set("silent.test", ["127.0.0.3"]);
  const seen = async (name: string) =>
    (await pointingOf(`${name}.test`, "token", { resolvers: [resolver.address], httpPort: port })).seen;
  expect(await Promise.all([...Object.keys(answers), "nameless", "silent"].map(seen))).toEqual([
    "inside",
    ...Array(3).fill("elsewhere"),
    ...Array(4).fill("unknown"),
  ]);
});
