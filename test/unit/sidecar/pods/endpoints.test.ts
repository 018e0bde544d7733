import fc from "fast-check";
import { expect, test } from "vitest";
import { compactSlice, portNamed, usablePods } from "../../../../infra/sidecar/pods/endpoints.ts";
import { LISTED_PODS, SLOTS, stateName } from "../../../../shared/protocol/pods.ts";
import { slice } from "../../../support/builders.ts";

const CLUSTER_IP = "10.96.0.1:80";
const HEADLESS = "web.default.svc:8080";
const usable = (slices, address = CLUSTER_IP, portName = "http") =>
  usablePods(slices.map(compactSlice), portNamed(portName), address);

test("ready pods are used, or else those still serving, however they are split over slices", () => {
  const endpoint = fc.record({
    ready: fc.boolean(),
    serving: fc.boolean(),
    terminating: fc.boolean(),
    slice: fc.nat(2),
  });
  const property = fc.property(fc.array(endpoint), (list) => {
    const all = list.map((one, index) => ({ ...one, address: `10.0.0.${index}` }));
    const slices = [0, 1, 2].map((index) =>
      slice(
        "web",
        all.filter((one) => one.slice === index),
      ),
    );
    const ready = all.filter((one) => one.ready);
    const expected = ready.length > 0 ? ready : all.filter((one) => one.terminating && one.serving);
    expect(usable([...slices, slices[0]]).addresses).toEqual(expected.map(({ address }) => address).sort());
  });
  fc.assert(property, { seed: 41 });
});

test("a hand-written slice needs no conditions and no port name", () => {
  const written = {
    addressType: "IPv4",
    ports: [{ port: 5432 }],
    endpoints: [{ addresses: ["10.0.0.1", "10.0.0.2"] }],
  };
  expect(usable([written], CLUSTER_IP, "")).toEqual({ port: 5432, addresses: ["10.0.0.1"] });
  expect(usable([{ addressType: "IPv4", ports: null, endpoints: null }]).addresses).toEqual([]);
});

test("only the named TCP port counts", () => {
  const ports = [
    { name: "http", port: 53, protocol: "UDP" },
    { name: "admin", port: 9000 },
  ];
  const slices = [{ ...slice("web", ["10.0.0.1"]), ports }];
  expect([usable(slices).addresses, usable(slices, CLUSTER_IP, "admin").port]).toEqual([[], 9000]);
});

test("the Service's own family is preferred", () => {
  const slices = [slice("web", ["10.0.0.1"]), slice("web", ["fd00::1"])];
  expect([usable(slices).addresses, usable(slices, "[fd01::1]:80").addresses]).toEqual([["10.0.0.1"], ["fd00::1"]]);
});

test("the Service's address is dialled where slices give no one port or no addresses", () => {
  const disagreeing = [slice("web", ["10.0.0.1"], { port: 1 }), slice("web", ["10.0.0.2", "10.0.0.3"], { port: 2 })];
  const open = { ...slice("web", ["10.0.0.1"]), ports: [{ name: "http" }] };
  const named = slice("web", ["db.example.com"], { addressType: "FQDN" });
  for (const slices of [[], disagreeing, [open], [named]]) expect(usable(slices)).toBeUndefined();
  expect(usable(disagreeing, HEADLESS)).toEqual({ port: 2, addresses: ["10.0.0.2", "10.0.0.3"] });
  expect(usable([], HEADLESS).addresses).toEqual([]);
});

test("a state always fits in a file's name, and its pods fill the slots evenly", () => {
  const property = fc.property(
    fc.array(fc.oneof(fc.ipV4(), fc.ipV6()), { minLength: 1, maxLength: 9 }),
    (addresses) => {
      const name = stateName("0123456789abcdef", { addresses, port: 65535 });
      expect(name.length).toBeLessThanOrEqual(255);
      if (name.startsWith("few"))
        expect([name.split(",").length - 3, SLOTS % addresses.length]).toEqual([addresses.length, 0]);
      if (addresses.length > LISTED_PODS) expect(name).toMatch(/^many/);
    },
  );
  fc.assert(property, { seed: 42 });
});
